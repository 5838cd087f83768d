/** A member's time in a group from one rebalance to the next: its heartbeats and its commits. */

import type { offsetFetchV7 } from "@platformatic/kafka";

import { nameOf, type Partition } from "../records.ts";
import { pause } from "../waiting.ts";
import { BACKOFF_MS, codeOf, explain, type Topic } from "./cluster.ts";
import type { Group } from "./group.ts";

const MAX_HEARTBEAT_MS = 3000;
const WATCH_MS = 10_000;
const COMMIT_TIMEOUT_MS = 5000;
const LOST = ["UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION"];

type Member = readonly [group: string, generation: number, memberId: string, instanceId: null];

export interface Commit extends Partition {
  readonly offset: number;
  readonly metadata?: string;
}

/** Changes when a topic appears, grows or is made anew. */
export function shapeOf(names: readonly string[], topics: ReadonlyMap<string, Topic>): string {
  return names.map((name) => [topics.get(name)?.id, topics.get(name)?.partitions.length]).join();
}

export class Generation {
  readonly partitions: readonly Partition[];
  /** The partitions may have another owner, so nothing can be committed. */
  isLost = false;
  readonly #group: Group;
  readonly #member: Member;
  readonly #ending = new AbortController();
  readonly #closing = new AbortController();
  #confirmedMs = performance.now();

  constructor(
    group: Group,
    member: Member,
    partitions: readonly Partition[],
    watched: readonly string[],
    shape: string,
  ) {
    this.#group = group;
    this.#member = member;
    this.partitions = partitions;
    void this.#beat();
    void this.#watch(watched, shape);
  }

  /** Aborted when it is time to give the partitions up. The heartbeats go on until close(). */
  get ending(): AbortSignal {
    return this.#ending.signal;
  }

  /** False while the session may have run out, as after the event loop has stood still. */
  isConfirmed(nowMs: number): boolean {
    return nowMs - this.#confirmedMs < this.#group.timeouts.sessionMs;
  }

  end(): void {
    this.#ending.abort();
  }

  close(): void {
    this.end();
    this.#closing.abort();
  }

  /** Hands the partitions to the others at once. */
  async abandon(): Promise<void> {
    this.isLost = true;
    this.close();
    await this.#group.leave();
  }

  /** By the partitions' names. An offset is -1 if there is none. */
  async committed(): Promise<Map<string, Commit>> {
    const topics = byTopic(this.partitions).map(([name, places]) => ({
      name,
      partitionIndexes: places.map((place) => place.partition),
    }));
    const asked = { groupId: this.#group.id, memberId: null, memberEpoch: -1, topics };
    const answer = await this.#group.request("OffsetFetch", [asked], true);
    const found = answer.groups[0] ?? (answer as offsetFetchV7.OffsetFetchResponse);
    const commits = found.topics.flatMap(({ name, partitions }) =>
      partitions.map((each) => ({
        topic: name,
        partition: each.partitionIndex,
        offset: Number(each.committedOffset),
        metadata: each.metadata ?? "",
      })),
    );
    return new Map(commits.map((commit) => [nameOf(commit), commit]));
  }

  /** In one request. */
  async commit(commits: readonly Commit[]): Promise<void> {
    const topics = byTopic(commits).map(([name, places]) => ({
      name,
      partitions: places.map(({ partition, offset, metadata = "" }) => ({
        partitionIndex: partition,
        committedOffset: BigInt(offset),
        committedLeaderEpoch: -1,
        committedMetadata: metadata,
      })),
    }));
    try {
      await this.#group.cluster.persist(COMMIT_TIMEOUT_MS, () =>
        this.#group.request("OffsetCommit", ...this.#member, topics),
      );
    } catch (error) {
      this.#heed(error);
      throw error;
    }
  }

  async #beat(): Promise<void> {
    const intervalMs = Math.min(this.#group.timeouts.sessionMs / 3, MAX_HEARTBEAT_MS);
    for (let waitMs = intervalMs; !this.isLost && (await pause(waitMs, this.#closing.signal));) {
      const sentMs = performance.now();
      waitMs = intervalMs;
      try {
        await this.#group.request("Heartbeat", ...this.#member);
        this.#confirmedMs = sentMs;
      } catch (error) {
        if (this.#heed(error) || this.#closing.signal.aborted) continue;
        this.#group.observer.seldom("heartbeat", `cannot reach the group: ${explain(error)}`);
        waitMs = BACKOFF_MS;
      }
    }
  }

  /** Returns whether the error ends the generation. */
  #heed(error: unknown): boolean {
    const code = codeOf(error);
    this.isLost ||= LOST.includes(code);
    if (!this.isLost && code !== "REBALANCE_IN_PROGRESS") return false;
    this.end();
    return true;
  }

  async #watch(topics: readonly string[], shape: string): Promise<void> {
    while (await pause(WATCH_MS, this.ending)) {
      const found = await this.#group.cluster.refresh(topics).catch(() => undefined);
      if (found && shapeOf(topics, found) !== shape) this.end();
    }
  }
}

export function byTopic<T extends Partition>(places: readonly T[]): [string, T[]][] {
  return [...Map.groupBy(places, (place) => place.topic)];
}
