/** The checks at start-up, and what a group's own topic must be like. */

import { describe, SetupError } from "./errors.ts";
import { type Admin, Forbidden, GRACE_MS, NotAllowed, type Settings } from "./kafka/admin.ts";
import { checkName, isTopicName } from "./names.ts";
import type { Observer } from "./observe.ts";
import type { Rules } from "./rules.ts";
import { pause } from "./waiting.ts";

const HEADROOM_BYTES = 64 * 1024;
const KEEPING = { "cleanup.policy": "delete", "retention.bytes": "-1" };
const MIN_RETENTION_MS = 14n * 24n * 3_600_000n;
const MATCH_AGAIN_MS = 3000;

/** Each own topic's source. */
type Sources = ReadonlyMap<string, string>;

/** An own topic has more partitions than its source. */
class Mismatch extends SetupError {}

/** Returns all topics to subscribe to. */
export async function prepare(
  admin: Admin,
  rules: Rules,
  sources: readonly string[],
  observer: Observer,
): Promise<string[]> {
  const isDestination = rules.policy.destination === "own";
  const topics = new Set(sources);
  for (const source of sources) {
    const own = rules.ownTopic(source);
    if (isDestination) checkName("the group's own topic", own);
    const partitions = await admin.partitionCount(source, GRACE_MS);
    if (!partitions) throw new SetupError(`the topic ${source} does not exist`);
    if (!isDestination) {
      await refuseCompacted(admin, source, observer);
      if (!(await maySee(admin, own, observer))) continue;
    }
    topics.add(own);
    if (!(await admin.partitionCount(own))) {
      if (!isDestination) continue;
      const wanted = await admin.settings(source);
      const vital = { ...KEEPING, ...lackingRetention(wanted, {}) };
      const create = (headroomBytes: number) =>
        admin.create(own, partitions, { ...vital, ...lackingRoom(wanted, {}, headroomBytes) });
      await create(HEADROOM_BYTES).catch((error: unknown) => {
        if (!(error instanceof NotAllowed)) throw error;
        return create(0); // A managed service may cap the size at the source's.
      });
    }
    // Also a new one, so as to fail now and not at the next start.
    await mend(admin, source, own, observer);
  }
  return [...topics];
}

/** For key order, gives each own topic as many partitions as its source has. */
export async function matchPartitions(admin: Admin, sources: Sources): Promise<void> {
  for (const [own, source] of sources) {
    const found = await admin.partitionCount(own); // First, since another member may be adding.
    const wanted = await admin.partitionCount(source);
    if (found && found < wanted) {
      await admin.addPartitions(own, wanted);
    } else if (wanted && wanted < found) {
      throw new Mismatch(
        `key order pairs the partitions of ${source} with those of ${own}, ` +
          `but they have ${wanted} and ${found}: add partitions to ${source}`,
      );
    }
  }
}

/** Repeats matchPartitions() until it succeeds. Returns an error that only a person can mend. */
export async function keepMatching(
  admin: Admin,
  sources: Sources,
  observer: Observer,
  until: AbortSignal,
): Promise<SetupError | undefined> {
  do {
    try {
      await matchPartitions(admin, sources);
      break;
    } catch (error) {
      if (error instanceof Forbidden || error instanceof Mismatch) return error;
      if (!until.aborted) observer.seldom("match", describe(error).message);
    }
  } while (await pause(MATCH_AGAIN_MS, until));
  return undefined;
}

async function refuseCompacted(admin: Admin, source: string, observer: Observer): Promise<void> {
  try {
    if (!(await admin.settings(source))["cleanup.policy"]?.includes("compact")) return;
  } catch (error) {
    if (!(error instanceof Forbidden)) throw error;
    observer.log("warn", `assuming that ${source} is not compacted: ${error.message}`);
    return;
  }
  throw new SetupError(
    `${source} is compacted, so a late retry would overwrite a newer value: ` +
      'redeliver to the group\'s own topic, with destination: "own"',
  );
}

async function maySee(admin: Admin, own: string, observer: Observer): Promise<boolean> {
  if (!isTopicName(own)) return false;
  try {
    await admin.partitionCount(own);
    return true;
  } catch (error) {
    if (!(error instanceof Forbidden)) throw error;
    observer.log("info", `not reading the group's own topic: ${error.message}`);
    return false;
  }
}

async function mend(admin: Admin, source: string, own: string, observer: Observer): Promise<void> {
  const wanted = await admin.settings(source);
  const found = await admin.settings(own);
  await admin.change(own, lackingRetention(wanted, found));
  const unreported = Object.entries(KEEPING).filter(([name]) => !(name in found));
  await admin.change(own, Object.fromEntries(unreported)).catch((error: unknown) => {
    observer.log("warn", `the broker leaves settings unreported: ${describe(error).message}`);
  });
  if (own === source) return;
  await admin.change(own, lackingRoom(wanted, found, HEADROOM_BYTES)).catch((error: unknown) => {
    const text = "a retry of the largest records would be a dead letter";
    observer.log("warn", `${text}: ${describe(error).message}`);
    return admin.change(own, lackingRoom(wanted, found, 0)).catch(() => undefined);
  });
}

/** A retention of -1 is for ever. Some write 2^63 - 1 for that, which no number holds. */
function lackingRetention(source: Settings, own: Settings): Settings {
  const wrong = Object.entries(KEEPING).filter(([name, value]) => (own[name] ?? value) !== value);
  const changes = Object.fromEntries(wrong);
  const sourceMs = BigInt(source["retention.ms"] ?? 0);
  const ownMs = BigInt(own["retention.ms"] ?? 0);
  const wantedMs = sourceMs < 0 ? -1n : sourceMs > MIN_RETENTION_MS ? sourceMs : MIN_RETENTION_MS;
  if (ownMs >= 0 && (wantedMs < 0 || ownMs < wantedMs)) changes["retention.ms"] = String(wantedMs);
  return changes;
}

function lackingRoom(source: Settings, own: Settings, headroomBytes: number): Settings {
  const name = "max.message.bytes";
  const sizeBytes = source[name] ? Math.min(Number(source[name]) + headroomBytes, 2 ** 31 - 1) : 0;
  return Number(own[name] ?? 0) < sizeBytes ? { [name]: String(sizeBytes) } : {};
}
