/** The records of one partition that are fetched and not yet dealt with. */

import { type fetchV17, IS_CONTROL, IS_TRANSACTIONAL } from "@platformatic/kafka";

import { nameOf, type Partition, type RawRecord } from "../records.ts";

/** Positions that the broker has yet to turn into offsets, as ListOffsets names them. */
export const [LATEST, EARLIEST] = [-1, -2];
export const FETCH_BYTES = 1024 * 1024;
const RECORD_OVERHEAD_BYTES = 200;
const HAS_APPEND_TIME = 1 << 3;
const ABORT = 0;
const FORMAT = 2;
const NO_NAME = Buffer.alloc(0);

type Fetched = Pick<fetchV17.FetchResponsePartition, "records" | "abortedTransactions">;

export class Reader implements Partition {
  readonly topic: string;
  readonly partition: number;
  readonly name: string;
  /** Where the next fetch starts. */
  position: number;
  /** As the latest fetch gave it. */
  logStart = -1;
  /** The position was not on the partition, and has moved back. */
  wasReset = false;
  /** Tells the topic from a later one of the same name. */
  topicId: string | undefined;
  isGone = false;
  /** No request for it starts before this time. */
  restsUntilMs = 0;
  /** Of its requests, in a row. */
  failures = 0;
  /** An answer with its records could not be decoded, so it is fetched alone. */
  isSuspect = false;
  /** The leaders' epochs among what was fetched, each with its first offset. */
  #epochs: { epoch: number; start: number }[] = [];
  #records: RawRecord[] = [];
  #index = 0;
  #bytes = 0;

  constructor({ topic, partition }: Partition, position: number) {
    this.topic = topic;
    this.partition = partition;
    this.name = nameOf(this);
    this.position = position;
  }

  /** It stays the head during its call. */
  get head(): RawRecord | undefined {
    return this.#records[this.#index];
  }

  /** All before this offset is dealt with. It is negative until the start is known. */
  get next(): number {
    return this.head?.offset ?? this.position;
  }

  get isFull(): boolean {
    return this.#bytes >= FETCH_BYTES;
  }

  /** That of the last batch, by which a leader tells whether its log is the one that was read. */
  get epoch(): number {
    return this.#epochs.at(-1)?.epoch ?? -1;
  }

  /** Only without a head. */
  reset(position: number): void {
    [this.position, this.wasReset] = [position, true];
    this.#epochs = this.#epochs.filter(({ start }) => start < position);
  }

  /** Where what was read parts from the leader's log, in which this epoch ends at this offset. */
  forkOf({ epoch, endOffset }: fetchV17.FetchResponsePartitionEpochEndOffset): number {
    const later = this.#epochs.find((each) => each.epoch > epoch);
    return Math.min(Number(endOffset), later?.start ?? this.position);
  }

  shift(): void {
    const head = this.head;
    if (head) this.#bytes -= sizeOf(head);
    if (++this.#index >= this.#records.length) [this.#records, this.#index] = [[], 0];
  }

  /** Takes the records of a fetch under read_committed, except those of aborted transactions. */
  add({ records: batches, abortedTransactions }: Fetched): void {
    if (!batches?.length) return;
    const { topic, partition } = this;
    const aborts = (abortedTransactions ?? []).toSorted((a, b) =>
      Number(a.firstOffset - b.firstOffset),
    );
    const aborting = new Set<bigint>();
    [this.#records, this.#index] = [this.#records.slice(this.#index), 0];

    for (const batch of batches) {
      // The client decodes any format as if it were v2, and does not always fail.
      if (batch.magic !== FORMAT) throw new Error(`a batch has message format v${batch.magic}`);
      const first = Number(batch.firstOffset);
      const epoch = batch.partitionLeaderEpoch;
      if (epoch > this.epoch) this.#epochs.push({ epoch, start: first });
      const last = first + batch.lastOffsetDelta;
      while (aborts[0] && aborts[0].firstOffset <= last) {
        aborting.add(aborts[0].producerId);
        aborts.shift();
      }
      if (batch.attributes & IS_CONTROL) {
        if (batch.records[0]?.key?.readInt16BE(2) === ABORT) aborting.delete(batch.producerId);
      } else if (!(batch.attributes & IS_TRANSACTIONAL && aborting.has(batch.producerId))) {
        for (const { offsetDelta, timestampDelta, key, value, headers } of batch.records) {
          if (first + offsetDelta < this.position) continue;
          const stamp =
            batch.attributes & HAS_APPEND_TIME
              ? batch.maxTimestamp
              : batch.firstTimestamp + timestampDelta;
          const record: RawRecord = {
            topic,
            partition,
            offset: first + offsetDelta,
            timestampMs: Math.max(Number(stamp), -1),
            key,
            value,
            headers: headers.map(([name, bytes]) => [name ?? NO_NAME, bytes]),
          };
          this.#records.push(record);
          this.#bytes += sizeOf(record);
        }
      }
      this.position = Math.max(this.position, last + 1);
    }
  }
}

function sizeOf({ key, value, headers }: RawRecord): number {
  const sizeBytes = RECORD_OVERHEAD_BYTES + (key?.length ?? 0) + (value?.length ?? 0);
  return headers.reduce((sum, [, bytes]) => sum + (bytes?.length ?? 0), sizeBytes);
}
