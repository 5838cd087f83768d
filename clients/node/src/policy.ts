/** Retry policies: how long to wait before each retry, and where it is delivered. */

const MAX_OPTIONS = 1000;
export const MAX_DELAY_MS = Number.MAX_SAFE_INTEGER;

export type Destination = "own" | "original";

/** One retry for each delay. */
export interface Policy {
  readonly delaysMs: readonly number[];
  /** The group's "own" TOPIC.GROUP.retry, which is the default, or the "original" topic. */
  readonly destination?: Destination;
}

export function checkDelay(what: string, delayMs: number): void {
  if (!Number.isSafeInteger(delayMs) || delayMs < 0) {
    throw new RangeError(`${what} must be whole milliseconds from 0 to 2^53 - 1, not ${delayMs}`);
  }
}

export function checkChoice(what: string, given: string, choices: readonly string[]): void {
  if (!choices.includes(given)) {
    throw new RangeError(`${what} must be "${choices.join('" or "')}", not "${given}"`);
  }
}

function checkCount(count: number): void {
  if (!Number.isInteger(count) || count < 0 || count > MAX_OPTIONS) {
    throw new RangeError(`a policy has 0 to ${MAX_OPTIONS} delays, not ${count}`);
  }
}

/** Returns a copy with its defaults. */
export function checkPolicy({ delaysMs, destination = "own" }: Policy): Required<Policy> {
  if (!(delaysMs instanceof Array)) throw new TypeError("a policy is { delaysMs: [...] }");
  checkCount(delaysMs.length);
  for (const delayMs of delaysMs) checkDelay("a delay", delayMs);
  checkChoice("destination", destination, ["own", "original"]);
  return Object.freeze({ delaysMs: Object.freeze([...delaysMs]), destination });
}

/** count delays, each factor times the one before, none above capMs. */
export function backoff(initialMs: number, factor: number, capMs: number, count: number): Policy {
  checkDelay("initialMs", initialMs);
  checkDelay("capMs", capMs);
  checkCount(count);
  if (!Number.isFinite(factor) || factor < 1) {
    throw new RangeError(`factor must be finite and at least 1, not ${factor}`);
  }
  const delaysMs = [];
  for (let delayMs = initialMs; delaysMs.length < count; delayMs *= factor) {
    delaysMs.push(Math.min(Math.floor(delayMs), capMs));
  }
  return checkPolicy({ delaysMs });
}

export const TIERED: Policy = checkPolicy({ delaysMs: [60_000, 300_000, 1_800_000, 3_600_000] });
export const EXPONENTIAL = backoff(500, 2, 30_000, 8);
