/**
 * What a consumer with key order commits: for each source partition and the own partition of the
 * same number, a copy of their table, once the wrappers from before that copy are acknowledged.
 */

import { randomBytes } from "node:crypto";

import { SetupError } from "./errors.ts";
import { codeOf } from "./kafka/cluster.ts";
import type { Commit, Generation } from "./kafka/generation.ts";
import { EARLIEST, Reader } from "./kafka/reader.ts";
import type { Machine } from "./machine.ts";
import type { Observer } from "./observe.ts";
import { COMMIT_INTERVAL_MS, type Progress } from "./offsets.ts";
import type { Outbox } from "./outbox.ts";
import { nameOf, type Partition } from "./records.ts";
import { capacity, Chase, keyHash, Table } from "./table.ts";

const MAX_ROOM_BYTES = 4096;
const MIN_ROOM_BYTES = 128;
const EPOCH_BYTES = 6;

/** How much metadata a commit may have. It outlasts a generation. */
export class Room {
  bytes = MAX_ROOM_BYTES;
  /** The broker has accepted that much. */
  isProven = false;

  halve(): void {
    this.bytes /= 2;
    this.isProven = false;
    if (this.bytes < MIN_ROOM_BYTES) {
      throw new SetupError(
        "the broker has no room for the table of blocked keys in a commit: " +
          `raise its offset.metadata.max.bytes to ${MAX_ROOM_BYTES}`,
      );
    }
  }
}

interface Copy {
  readonly text: string;
  readonly next: number;
  readonly own: number;
  /** How many wrappers the outbox had taken. */
  readonly wrappers: number;
}

interface Pair {
  readonly source: Reader;
  readonly own: Reader;
  readonly table: Table;
  readonly chase: Chase;
  /** This consumer has committed the table's epoch, so the source may go on. */
  isOpen: boolean;
  committed?: Copy;
  /** It waits for its wrappers, or for the coordinator. */
  copy?: Copy;
  blockedAt?: number;
}

export interface PairsContext {
  readonly machine: Machine;
  readonly outbox: Outbox;
  readonly observer: Observer;
  readonly room: Room;
  /** Each own topic's source. */
  readonly sources: ReadonlyMap<string, string>;
  readonly startOf: (topic: string) => number;
}

export class Pairs implements Progress {
  readonly readers: Reader[];
  /** Partitions whose other half is not here. They are not read. */
  readonly split: Partition[];
  readonly #generation: Generation;
  readonly #context: PairsContext;
  readonly #pairs: Pair[] = [];
  readonly #byReader = new Map<Reader, Pair>();
  #dueMs = 0;

  constructor(generation: Generation, commits: ReadonlyMap<string, Commit>, context: PairsContext) {
    this.#generation = generation;
    this.#context = context;
    for (const ownCommit of commits.values()) {
      const topic = context.sources.get(ownCommit.topic) ?? "";
      const commit = commits.get(nameOf({ topic, partition: ownCommit.partition }));
      if (!commit) continue;
      const table = Table.parse(commit.metadata ?? "", commit.offset);
      table.own = Math.min(ownCommit.offset, table.epoch === undefined ? Infinity : table.own);
      const source = new Reader(commit, commit.offset < 0 ? context.startOf(topic) : commit.offset);
      const own = new Reader(ownCommit, table.own < 0 ? EARLIEST : table.own);
      const pair = { source, own, table, chase: new Chase(), isOpen: false };
      this.#pairs.push(pair);
      this.#byReader.set(source, pair).set(own, pair);
    }
    this.readers = [...this.#byReader.keys()];
    const names = new Set(this.readers.map((reader) => reader.name));
    this.split = generation.partitions.filter((place) => !names.has(nameOf(place)));
  }

  review(): void {
    for (const pair of this.#pairs) this.#review(pair);
  }

  /** Starts a new table if the record is a jump. */
  mayStart(reader: Reader): boolean {
    const [pair, record] = [this.#byReader.get(reader), reader.head];
    if (!pair || !record) return false;
    const { table } = pair;
    const { machine, observer, room } = this.#context;
    this.#review(pair);
    if (table.isJump(record.offset, reader.logStart)) this.#restart(pair);
    if (!pair.isOpen) return false;
    if (!table.keys.size || !record.key) return true;
    if (!machine.lacksRoom(record, table, capacity(room.bytes))) {
      return !pair.chase.shouldWait(table, keyHash(record.key), record.offset, performance.now());
    }
    if (pair.blockedAt !== record.offset) {
      pair.blockedAt = record.offset;
      const reason = `${reader.name} has ${table.keys.size} blocked keys`;
      observer.seldom("blocked", `${reason}, and waits until one comes free`);
      observer.report({ kind: "blocked", reason });
    }
    return false;
  }

  begin(reader: Reader): Table | undefined {
    return this.#byReader.get(reader)?.table;
  }

  async commit(isLast: boolean): Promise<void> {
    const { outbox, room } = this.#context;
    const isDue = isLast || performance.now() >= this.#dueMs;
    if (isDue) this.#dueMs = performance.now() + COMMIT_INTERVAL_MS;
    const ready = new Map<Pair, Copy>();
    for (const pair of this.#pairs) {
      if (isLast && this.#isAcknowledged(pair, outbox.added)) pair.copy = undefined;
      if (isDue || !pair.isOpen) pair.copy ??= this.#copyIfChanged(pair);
      if (pair.source.isGone || pair.own.isGone) continue;
      if (pair.copy && this.#isAcknowledged(pair, pair.copy.wrappers)) ready.set(pair, pair.copy);
    }
    if (!ready.size) return;

    for (const [pair] of ready) pair.committed = undefined; // A request that fails may take effect.
    while (!(await this.#request(ready))) room.halve();
    room.isProven = true;
    for (const [pair, copy] of ready) {
      if (pair.copy !== copy) continue; // It has jumped meanwhile.
      [pair.isOpen, pair.committed, pair.copy] = [true, copy, undefined];
    }
  }

  #review(pair: Pair): void {
    const { source, table } = pair;
    if (source.next >= 0 && (source.wasReset || table.epoch === undefined)) this.#restart(pair);
  }

  #restart(pair: Pair): void {
    const { source, table } = pair;
    if (table.epoch !== undefined) {
      const jump = `${source.name} has jumped from offset ${table.next} to ${source.next}`;
      this.#context.observer.log("warn", `${jump}: its ${table.keys.size} blocked keys are let go`);
    }
    table.restart(randomBytes(EPOCH_BYTES).readUIntBE(0, EPOCH_BYTES), source.next);
    [source.wasReset, pair.isOpen, pair.copy] = [false, false, undefined];
  }

  #copyIfChanged({ table, committed, isOpen }: Pair): Copy | undefined {
    const { next, own } = table;
    if (isOpen && next === committed?.next && own === committed.own) return undefined;
    const text = table.text();
    return text ? { text, next, own, wrappers: this.#context.outbox.added } : undefined;
  }

  #isAcknowledged({ source, own }: Pair, wrappers: number): boolean {
    return [source, own].every(({ name }) => this.#context.outbox.hasAcknowledged(name, wrappers));
  }

  /** Returns false if the broker has not that much room. */
  async #request(copies: ReadonlyMap<Pair, Copy>): Promise<boolean> {
    const { room } = this.#context;
    const commits = [...copies].flatMap(([{ source, own }, copy]): Commit[] => {
      const { topic, partition } = source;
      const metadata = copy.text.padEnd(room.isProven ? 0 : room.bytes - 1, ".");
      const table = { topic, partition, offset: copy.next, metadata };
      return copy.own < 0 ? [table] : [table, { topic: own.topic, partition, offset: copy.own }];
    });
    try {
      await this.#generation.commit(commits);
      return true;
    } catch (error) {
      if (codeOf(error) === "OFFSET_METADATA_TOO_LARGE") return false;
      throw error;
    }
  }
}
