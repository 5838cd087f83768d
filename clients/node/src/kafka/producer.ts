/** An idempotent producer with acks=all. Each partition has one batch under way at a time. */

import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { type ConnectionPool, type MessageRecord, murmur2, NumericMap } from "@platformatic/kafka";

import { nameOf, type Partition, type Produced } from "../records.ts";
import { type Cluster, codeOf, errorOf, explain, isPassing, TIMEOUT_MS } from "./cluster.ts";
import { type Codec, Codecs } from "./codecs.ts";

const ALL_REPLICAS = -1;
const BROKER_TIMEOUT_MS = 20_000;
const LOOKUP_MAX_AGE_MS = 10_000;
const MISSING_TOPIC_MS = 2000;
const LINGER_MS = 2; // A request costs far more than a record.
const LINGER_BELOW_RECORDS = 32;
const MAX_BATCH_BYTES = 512 * 1024;
const MAX_BATCH_RECORDS = 1000;
const TOO_LARGE = ["MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"];
const SEQUENCE_LOST = ["UNKNOWN_PRODUCER_ID", "OUT_OF_ORDER_SEQUENCE_NUMBER"];

interface Item {
  readonly record: Produced;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

type Identity = Promise<{ producerId: bigint; producerEpoch: number }>;

interface Queue extends Partition {
  readonly items: Item[];
  isRunning: boolean;
  identity?: Identity;
  sequence: number;
}

export class Producer {
  readonly #cluster: Cluster;
  readonly #pool: ConnectionPool;
  readonly #codecs: Codecs;
  readonly #queues = new Map<string, Queue>();
  readonly #lookups = new Map<string, { done: Promise<void>; expiresMs: number }>();
  #identity: Identity | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#pool = cluster.openPool();
    this.#codecs = new Codecs(cluster.options.compression);
  }

  /** Is fulfilled by the acknowledgement. A partition's records leave in the calls' order. */
  async send(record: Produced): Promise<void> {
    try {
      await this.#lookUp(record.topic);
      const place = { topic: record.topic, partition: this.#partition(record) };
      const queue = this.#queues.get(nameOf(place)) ?? {
        ...place,
        items: [],
        isRunning: false,
        sequence: 0,
      };
      this.#queues.set(nameOf(place), queue);
      await new Promise<void>((resolve, reject) => {
        queue.items.push({ record, resolve, reject });
        if (!queue.isRunning) void this.#drain(queue);
      });
    } catch (cause) {
      throw new Error(`cannot publish to ${record.topic}: ${explain(cause)}`, { cause });
    }
  }

  /** All calls await the same promise, which keeps them in order. */
  #lookUp(topic: string): Promise<void> {
    const known = this.#lookups.get(topic);
    if (known && performance.now() < known.expiresMs) return known.done;
    const cluster = this.#cluster;
    const done = cluster.persist(MISSING_TOPIC_MS, async () => {
      const found = await cluster.persist(TIMEOUT_MS, () => cluster.refresh([topic]));
      const errorCode = found.get(topic)?.errorCode;
      if (errorCode) throw errorOf(errorCode);
    });
    const lookup = { done, expiresMs: Infinity };
    done.then(
      () => (lookup.expiresMs = performance.now() + LOOKUP_MAX_AGE_MS),
      () => (lookup.expiresMs = 0),
    );
    this.#lookups.set(topic, lookup);
    return done;
  }

  #partition({ topic, partition, key }: Produced): number {
    const { partitions = [], errorCode = 0 } = this.#cluster.topics.get(topic) ?? {};
    if ((partition ?? 0) >= partitions.length) {
      if (!errorCode) throw new RangeError("it has no such partition");
      this.#lookups.delete(topic);
      throw errorOf(errorCode);
    }
    if (partition !== undefined) return partition;
    if (key) return (murmur2(key) & 0x7fffffff) % partitions.length;
    const led = [...partitions.keys()].filter((number) => partitions[number]?.leaderId !== -1);
    return led[randomInt(led.length || 1)] ?? 0;
  }

  async #drain(queue: Queue): Promise<void> {
    queue.isRunning = true;
    while (queue.items.length) {
      if (queue.items.length < LINGER_BELOW_RECORDS) await sleep(LINGER_MS);
      let bytes = 0;
      const end = queue.items.findIndex(({ record }, index) => {
        bytes += (record.key?.length ?? 0) + (record.value?.length ?? 0);
        return index > 0 && (bytes > MAX_BATCH_BYTES || index === MAX_BATCH_RECORDS);
      });
      await this.#deliver(queue, queue.items.splice(0, end < 0 ? Infinity : end), false);
    }
    queue.isRunning = false;
  }

  /** Settles each item. */
  async #deliver(queue: Queue, batch: Item[], isStrongest: boolean): Promise<void> {
    const codec = this.#codecs.choose(isStrongest);
    try {
      await this.#write(queue, batch, codec);
      for (const item of batch) item.resolve();
    } catch (error) {
      const code = codeOf(error);
      if (this.#codecs.blame(codec, code)) {
        await this.#deliver(queue, batch, isStrongest);
      } else if (TOO_LARGE.includes(code) && batch.length > 1) {
        await this.#deliver(queue, batch.splice(0, batch.length >> 1), false);
        await this.#deliver(queue, batch, false);
      } else if (TOO_LARGE.includes(code) && !isStrongest) {
        await this.#deliver(queue, batch, true);
      } else {
        // After so long a wait, those behind it need not each wait as long.
        const behind = isPassing(error) ? queue.items.splice(0) : [];
        for (const item of [...batch, ...behind]) item.reject(error);
      }
    }
  }

  async #write(queue: Queue, batch: Item[], compression: Codec): Promise<void> {
    const { topic, partition } = queue;
    const cluster = this.#cluster;
    const nowMs = Date.now();
    // The client's types leave out null, which it writes as such. Its Map keeps a repeated name,
    // since each is a buffer of its own.
    const messages = batch.map(({ record: { key, value, headers, timestampMs = nowMs } }) => {
      const timestamp = BigInt(timestampMs);
      return {
        topic,
        partition,
        key,
        value,
        timestamp,
        headers: new Map(headers),
      } as MessageRecord;
    });
    let attempts = 0;
    const attempt = async (): Promise<void> => {
      if (attempts++) await cluster.refresh([topic]);
      const identity = await this.#identify(queue);
      const options = { ...identity, compression, sequences: new NumericMap() };
      options.sequences.set(`${topic}:${partition}`, queue.sequence);
      const leader = cluster.topics.get(topic)?.partitions[partition]?.leaderId ?? -1;
      const request = [ALL_REPLICAS, BROKER_TIMEOUT_MS, messages, options] as const;
      await cluster.request(this.#pool, leader, "Produce", ...request);
    };

    try {
      await cluster.persist(TIMEOUT_MS, () =>
        attempt().catch((error: unknown) => {
          if (!SEQUENCE_LOST.includes(codeOf(error))) throw error;
          this.#renounce(queue);
          return attempt();
        }),
      );
      queue.sequence = (queue.sequence + batch.length) % 2 ** 31;
    } catch (error) {
      // If it may have been written, the broker could take the next batch for a repeat of it.
      const code = codeOf(error);
      const isRefused = attempts === 1 && !["", "UNKNOWN_SERVER_ERROR"].includes(code);
      if (!isRefused || isPassing(error)) this.#renounce(queue);
      throw error;
    }
  }

  /** A partition keeps an identity until it renounces it, and counts from 0 under the next. */
  async #identify(queue: Queue): Identity {
    queue.identity ??= this.#identity ??= this.#cluster.ask("InitProducerId", null, 0, -1n, -1);
    try {
      return await queue.identity;
    } catch (error) {
      this.#renounce(queue);
      throw error;
    }
  }

  #renounce(queue: Queue): void {
    if (this.#identity === queue.identity) this.#identity = undefined;
    queue.identity = undefined;
    queue.sequence = 0;
  }
}
