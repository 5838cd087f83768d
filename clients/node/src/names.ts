/** The names of topics. */

import { checkDelay } from "./policy.ts";

const NAME = /^(?!\.\.?$)[\w.-]{1,249}$/;
const TIER_NAMES = [
  [60_000, "00h01m"],
  [300_000, "00h05m"],
  [1_800_000, "00h30m"],
  [3_600_000, "01h00m"],
] as const;

export type Tier = readonly [delayMs: number, topic: string];

export interface TierOptions {
  /** What retryd's topics start with. The default is "retry". */
  prefix?: string;
  /** In place of the four that are named after the prefix. */
  tiers?: Iterable<Tier>;
}

export function isTopicName(topic: unknown): boolean {
  return typeof topic === "string" && NAME.test(topic);
}

export function checkName(what: string, topic: string): void {
  if (!isTopicName(topic)) {
    throw new RangeError(
      `${what} ${JSON.stringify(topic)} is not a name that Kafka accepts: ` +
        "1 to 249 ASCII letters, digits, dots, underscores and hyphens",
    );
  }
}

export function checkText(what: string, text: unknown): void {
  if (typeof text !== "string" || !text) throw new TypeError(`${what} must be text, and not empty`);
}

/** The shortest comes first. */
export function tiersOf({ prefix = "retry", tiers }: TierOptions): [Tier, ...Tier[]] {
  checkText("prefix", prefix);
  const all = [...(tiers ?? TIER_NAMES.map(([ms, name]): Tier => [ms, `${prefix}-act-${name}`]))];
  for (const [delayMs, topic] of all) {
    checkDelay("a tier's delay", delayMs);
    checkName("the tier topic", topic);
  }
  const [shortest, ...others] = all.sort(([a], [b]) => a - b);
  if (!shortest) throw new RangeError("tiers must name at least one topic");
  return [shortest, ...others];
}

export function sourceList(topics: readonly string[]): string[] {
  if (!(topics instanceof Array) || !topics.length) {
    throw new TypeError("topics must be an array of at least one name");
  }
  for (const topic of topics) checkName("the topic", topic);
  return [...new Set(topics)];
}
