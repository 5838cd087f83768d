/** A record as it was read, what a handler learns about it, and what is published for it. */

export type Header = readonly [name: Buffer, value: Buffer | null];

export interface Partition {
  readonly topic: string;
  readonly partition: number;
}

interface Place extends Partition {
  readonly offset: number;
  readonly timestampMs: number;
}

/** A record's exact bytes. Its timestamp is -1 if it has none. */
export interface RawRecord extends Place {
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly Header[];
}

/** The handler's copy of a record. One from the own topic says where it stood on the source. */
export interface Message extends Place {
  key: Buffer | null;
  value: Buffer | null;
  headers: [name: string, value: Buffer | null][];
}

/** One delivery of a record. Its place and timestamp are the original's, or -1 if unknown. */
export interface Delivery extends Place {
  readonly id: string;
  readonly attempt: number;
  readonly replays: number;
  readonly requestId: string;
}

/** The record is done once this has returned, or its promise is fulfilled. */
export type Handler = (message: Message, delivery: Delivery) => unknown;

/** What an own loop has read. A message of @platformatic/kafka with no deserializers is one. */
export interface Consumed extends Partition {
  readonly offset: bigint | number;
  readonly timestamp: bigint | number;
  readonly key?: Buffer | null;
  readonly value?: Buffer | null;
  readonly headerEntries: Iterable<readonly [Buffer | string, Buffer | null | undefined]>;
}

export interface Produced {
  readonly topic: string;
  /** Without one, the key's murmur2 hash decides. */
  readonly partition?: number;
  readonly timestampMs?: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly Header[];
}

/** Commit past a failed record only once its wrapper is acknowledged. No receipt is awaited. */
export interface Outgoing extends Produced {
  readonly kind: "retried" | "unavailable" | "followed" | "dead" | "receipt";
  readonly delivery: Delivery;
}

export function nameOf({ topic, partition }: Partition): string {
  return `${topic} [${partition}]`;
}

export function header(name: string, value: Buffer | string): Header {
  return [Buffer.from(name), Buffer.from(value)];
}

export function rawOf(message: Consumed): RawRecord {
  const bytes = (part: unknown): Buffer | null => {
    if (part == null || Buffer.isBuffer(part)) return part ?? null;
    throw new TypeError("retryd needs the message as it was read, with no deserializer");
  };
  return {
    topic: message.topic,
    partition: message.partition,
    offset: Number(message.offset),
    timestampMs: Math.max(Number(message.timestamp), -1),
    key: bytes(message.key),
    value: bytes(message.value),
    headers: [...message.headerEntries].map(([name, value]) => [Buffer.from(name), bytes(value)]),
  };
}

/** A copy, so that a handler that writes to its buffers cannot alter the retry. */
export function messageOf(record: RawRecord, delivery: Delivery, source?: string): Message {
  const copy = (bytes: Buffer | null): Buffer | null => bytes && Buffer.from(bytes);
  const unknown = { partition: -1, offset: -1 };
  const place = source === undefined ? record : delivery.topic === source ? delivery : unknown;
  return {
    topic: source ?? record.topic,
    partition: place.partition,
    offset: place.offset,
    timestampMs: record.timestampMs,
    key: copy(record.key),
    value: copy(record.value),
    headers: record.headers.map(([name, value]) => [name.toString(), copy(value)]),
  };
}
