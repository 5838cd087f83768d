/** Supplies the readers that are not full, with one request at a time for each leader. */

import { type ConnectionPool, FetchIsolationLevels } from "@platformatic/kafka";

import { nameOf } from "../records.ts";
import { Bell } from "../waiting.ts";
import { BACKOFF_MS, type Cluster, codeOf, errorOf, inPart } from "./cluster.ts";
import { isPassing, isUndecodable } from "./cluster.ts";
import { byTopic } from "./generation.ts";
import { EARLIEST, FETCH_BYTES, type Reader } from "./reader.ts";

const MAX_RESPONSE_BYTES = 8 * FETCH_BYTES;
const LONG_WAIT_MS = 500;
const SHORT_WAIT_MS = 50; // While a reader is left out, which may soon want more.
const REST_MS = 500;
const QUIET_FAILURES = 3; // A leader that moves is no news.
const COMMITTED = FetchIsolationLevels.READ_COMMITTED;
const NO_SESSION = [0, -1] as const;
const FIRST_VERSION_WITH_IDS = 13;
const UNDECODABLE = "its next records are damaged, or older than message format v2.";

export interface FetchListener {
  /** A reader has records, or has moved. */
  onNews(): void;
  /** The partition has lost its end, and the reader has moved back to the cut. */
  onCut(reader: Reader): void;
  /** The fetcher tries again by itself. */
  onError(reader: Reader, error: unknown): void;
}

export class Fetcher {
  /** Ring it when a reader is no longer full. */
  readonly bell = new Bell();
  readonly #cluster: Cluster;
  readonly #pool: ConnectionPool;
  /** Those that were served longest ago come first, since only the first may exceed the limits. */
  readonly #readers: Set<Reader>;
  readonly #listener: FetchListener;
  readonly #busyLeaders = new Set<number>();
  #isStale = false;
  #isClosed = false;

  constructor(cluster: Cluster, readers: readonly Reader[], listener: FetchListener) {
    this.#cluster = cluster;
    this.#pool = cluster.openPool();
    this.#readers = new Set(readers);
    this.#listener = listener;
  }

  /** Is fulfilled after one try to find where each reader starts. It fetches until close(). */
  async start(): Promise<void> {
    const unplaced = this.#byLeader([...this.#readers].filter((reader) => reader.position < 0));
    await Promise.all([...unplaced].map(([leader, readers]) => this.#serve(leader, readers, 0)));
    void this.#run();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.bell.ring();
    await this.#cluster.closePool(this.#pool);
  }

  /** Asks which readers' topics have been made anew. */
  async findGone(): Promise<Reader[]> {
    await this.#refresh();
    this.#markGone();
    return [...this.#readers].filter((reader) => reader.isGone);
  }

  /** If it fails, what was known before stays. */
  async #refresh(): Promise<void> {
    const topics = byTopic([...this.#readers]).map(([topic]) => topic);
    await this.#cluster.refresh(topics).catch(() => undefined);
  }

  async #run(): Promise<void> {
    let refreshedMs = 0;
    while (!this.#isClosed) {
      const nowMs = performance.now();
      if (this.#isStale && nowMs - refreshedMs >= BACKOFF_MS) {
        [this.#isStale, refreshedMs] = [false, Infinity];
        void this.#refresh().then(() => (refreshedMs = performance.now()));
      }
      for (const [leader, readers] of this.#byLeader([...this.#readers])) {
        const wanting = readers.filter((reader) => !reader.isFull && reader.restsUntilMs <= nowMs);
        if (this.#busyLeaders.has(leader) || !wanting.length) continue;
        const waitMs = wanting.length < readers.length ? SHORT_WAIT_MS : LONG_WAIT_MS;
        void this.#serve(leader, wanting, waitMs);
      }
      await this.bell.wait(BACKOFF_MS);
    }
  }

  #markGone(): void {
    for (const reader of this.#readers) {
      const id = this.#cluster.topics.get(reader.topic)?.id;
      reader.topicId ??= id;
      reader.isGone = id !== undefined && id !== reader.topicId;
    }
  }

  #byLeader(readers: readonly Reader[]): Map<number, Reader[]> {
    this.#markGone();
    const live = readers.filter((reader) => !reader.isGone);
    return Map.groupBy(live, (reader) => this.#leadership(reader).leaderId);
  }

  #leadership({ topic, partition }: Reader): { leaderId: number; leaderEpoch: number } {
    const known = this.#cluster.topics.get(topic)?.partitions[partition];
    return known ?? { leaderId: -1, leaderEpoch: -1 };
  }

  async #serve(leader: number, readers: Reader[], waitMs: number): Promise<void> {
    const unplaced = readers.filter((reader) => reader.position < 0);
    const asked = unplaced.length ? unplaced : readers;
    this.#busyLeaders.add(leader);
    for (const reader of asked) reader.restsUntilMs = Infinity; // Even if its leader changes.
    try {
      await (unplaced.length ? this.#place(leader, asked) : this.#supply(leader, asked, waitMs));
    } catch (error) {
      for (const reader of asked) this.#fail(reader, error);
    }
    for (const reader of asked) if (reader.restsUntilMs === Infinity) reader.restsUntilMs = 0;
    this.#busyLeaders.delete(leader);
    this.bell.ring();
    this.#listener.onNews();
  }

  async #place(leader: number, readers: Reader[]): Promise<void> {
    const topics = byTopic(readers).map(([name, each]) => ({
      name,
      partitions: each.map((reader) => ({
        partitionIndex: reader.partition,
        currentLeaderEpoch: this.#leadership(reader).leaderEpoch,
        timestamp: BigInt(reader.position),
      })),
    }));
    const request = this.#cluster.request(this.#pool, leader, "ListOffsets", -1, COMMITTED, topics);
    const byName = new Map(readers.map((reader) => [reader.name, reader]));
    for (const { name: topic, partitions } of (await inPart(request)).topics) {
      for (const { partitionIndex: partition, errorCode, offset } of partitions) {
        const reader = byName.get(nameOf({ topic, partition }));
        if (!reader) continue;
        if (errorCode || offset < 0) this.#fail(reader, errorOf(errorCode || -1));
        else reader.position = Number(offset);
      }
    }
  }

  /** One batch that cannot be decoded fails a whole answer, which does not tell whose it is. */
  async #supply(leader: number, readers: Reader[], waitMs: number): Promise<void> {
    const alone = readers.filter((reader) => reader.isSuspect).map((reader) => [reader]);
    for (const asked of [...alone, readers.filter((reader) => !reader.isSuspect)]) {
      if (!asked.length) return;
      try {
        await this.#fetch(leader, asked, alone.length ? 0 : waitMs);
      } catch (error) {
        if (!isUndecodable(error)) throw error;
        for (const reader of asked) {
          reader.isSuspect = true;
          if (asked.length === 1) this.#fail(reader, new Error(UNDECODABLE, { cause: error }));
        }
      }
    }
  }

  async #fetch(leader: number, readers: Reader[], waitMs: number): Promise<void> {
    const hasIds = (await this.#cluster.version("Fetch")) >= FIRST_VERSION_WITH_IDS;
    const idOf = (reader: Reader): string => (hasIds ? (reader.topicId ?? "") : reader.topic);
    const topics = [...Map.groupBy(readers, idOf)].map(([topicId, each]) => ({
      topicId,
      partitions: each.map((reader) => ({
        partition: reader.partition,
        currentLeaderEpoch: this.#leadership(reader).leaderEpoch,
        fetchOffset: BigInt(reader.position),
        lastFetchedEpoch: reader.epoch,
        partitionMaxBytes: FETCH_BYTES,
      })),
    }));
    const limits = [waitMs, 1, MAX_RESPONSE_BYTES, COMMITTED, ...NO_SESSION] as const;
    const request = this.#cluster.request(this.#pool, leader, "Fetch", ...limits, topics, [], "");
    const answer = await inPart(request);
    if (answer.errorCode) throw errorOf(answer.errorCode);

    const byId = new Map(readers.map((reader) => [`${idOf(reader)} ${reader.partition}`, reader]));
    for (const { topicId, partitions } of answer.responses) {
      for (const fetched of partitions) {
        const reader = byId.get(`${topicId} ${fetched.partitionIndex}`);
        if (!reader) continue;
        if (fetched.errorCode) {
          this.#fail(reader, errorOf(fetched.errorCode));
          continue;
        }
        reader.failures = 0;
        reader.logStart = Number(fetched.logStartOffset);
        if (fetched.divergingEpoch && fetched.divergingEpoch.endOffset >= 0) {
          this.#moveBack(reader, reader.forkOf(fetched.divergingEpoch));
          continue;
        }
        reader.add(fetched);
        reader.isSuspect = false;
        if (fetched.records?.length && this.#readers.delete(reader)) this.#readers.add(reader);
      }
    }
  }

  /** What was fetched before comes first, and the leader will say it again. */
  #moveBack(reader: Reader, position: number): void {
    if (this.#isClosed) return;
    if (reader.head) {
      reader.restsUntilMs = performance.now() + REST_MS;
    } else {
      reader.reset(position);
      this.#listener.onCut(reader);
    }
  }

  #fail(reader: Reader, error: unknown): void {
    if (this.#isClosed) return;
    reader.restsUntilMs = performance.now() + REST_MS;
    if (codeOf(error) !== "OFFSET_OUT_OF_RANGE") {
      this.#isStale = true;
      if (isPassing(error) && ++reader.failures <= QUIET_FAILURES) return;
    } else if (reader.head) {
      return; // What was fetched before comes first.
    } else {
      reader.reset(EARLIEST);
      reader.restsUntilMs = 0;
    }
    this.#listener.onError(reader, error);
  }
}
