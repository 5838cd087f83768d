/** Reading the state of a redelivered record and filling in a wrapper. No I/O and no settings. */

import { crc32 } from "node:zlib";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";

import { clean } from "./errors.ts";
import * as pb from "./pb/retry_pb.ts";
import { type Delivery, type Header, header, type Produced, type RawRecord } from "./records.ts";

const MAX_FAILURES = 10;
const MAX_KEY_BYTES = 16 * 1024;
const MAX_REQUEST_ID_BYTES = 256;
const MAX_COUNT = 2 ** 32 - 1;
const STATE = Buffer.from("retryd-state");
export const RECEIPT = Buffer.from("retryd-receipt");

export type Wrapper = pb.RetryWrapper;
export type Reason = "EXHAUSTED" | "NOT_RETRYABLE";

export function lastHeader(record: RawRecord, wanted: Buffer): Buffer | null | undefined {
  return record.headers.findLast(([name]) => name.equals(wanted))?.[1];
}

/** The last value that is not empty. wanted is in lower case, and the name may be in any. */
export function textHeader(record: RawRecord, wanted: string): string | undefined {
  const matches = ([name, value]: Header): boolean =>
    Boolean(value?.length) && name.toString().toLowerCase() === wanted;
  return record.headers.findLast(matches)?.[1]?.toString();
}

/** The record's state, unless it is unreadable or was copied from another record. */
export function honouredState(record: RawRecord): Wrapper | undefined {
  const text = lastHeader(record, STATE)?.toString("latin1");
  if (!text) return undefined;
  const bytes = Buffer.from(text, "base64");
  if (bytes.toString("base64") !== text) return undefined; // The decoder passes over any rubbish.
  let state;
  try {
    state = fromBinary(pb.RetryWrapperSchema, bytes);
  } catch {
    return undefined;
  }
  if ((state.targetTopic || state.original?.topic) !== record.topic) return undefined;
  // zlib starts afresh when it is given an empty buffer that has no memory behind it.
  const parts = [record.key, record.value];
  const checksum = parts.reduce((sum, part) => (part?.length ? crc32(part, sum) : sum), 0);
  return state.payloadCrc32 === checksum ? state : undefined;
}

export function requestId(record: RawRecord, headerName: string): string {
  const found = textHeader(record, headerName) ?? textHeader(record, "traceparent");
  return found ? clean(found, MAX_REQUEST_ID_BYTES) : "";
}

export function deliveryOf({ id, attempt, replays, requestId, original }: Wrapper): Delivery {
  return {
    id,
    attempt,
    replays,
    requestId,
    topic: original?.topic ?? "",
    partition: original?.partition ?? -1,
    offset: Number(original?.offset ?? -1),
    timestampMs: Number(original?.timestampMs ?? -1),
  };
}

export function freshWrapper(delivery: Delivery, group: string): Wrapper {
  const { id, requestId, topic, partition, offset, timestampMs } = delivery;
  const stamp = timestampMs < 0 ? undefined : BigInt(timestampMs);
  const original = { topic, partition, offset: BigInt(offset), timestampMs: stamp };
  return create(pb.RetryWrapperSchema, { original, id, group, requestId });
}

export function serialize(wrapper: Wrapper): Buffer {
  const bytes = toBinary(pb.RetryWrapperSchema, wrapper);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** The key travels twice, and a retry topic has only 64 KiB to spare. */
export function wrapperKey(key: Buffer | null): Buffer | null {
  return key && key.length <= MAX_KEY_BYTES ? key : null;
}

/** A copy that follows another offset, or none. */
export function moved(order: pb.Order, after?: bigint): pb.Order {
  return { ...order, after };
}

export function oneMore(count: number): number {
  return Math.min(count + 1, MAX_COUNT);
}

/** Turns a state into a wrapper. */
export function setPayload(wrapper: Wrapper, { key, value, headers }: Produced): void {
  wrapper.payloadCrc32 = undefined;
  wrapper.deadReason = pb.DeadReason.UNSPECIFIED;
  const original = (wrapper.original ??= create(pb.RecordSchema));
  original.key = key ?? undefined;
  original.value = value ?? undefined;
  original.headers = headers
    .filter(([name]) => !name.toString("latin1").startsWith("retryd-"))
    .map(([name, bytes]) => create(pb.HeaderSchema, { name, value: bytes ?? undefined }));
}

/** Counts a failure in the outage's row, or ends the row if patience has run out. */
export function addOutage(
  wrapper: Wrapper,
  nowMs: bigint,
  dependency: string,
  patienceMs: bigint,
): void {
  const outage = (wrapper.outage ??= create(pb.OutageSchema, { sinceMs: nowMs }));
  const earlier = outage.dependency === dependency ? outage.failures : 0;
  outage.failures = nowMs < outage.sinceMs + patienceMs ? oneMore(earlier) : 0;
  outage.dependency = dependency;
  outage.patienceMs = patienceMs;
}

export function addFailure(wrapper: Wrapper, atMs: bigint, type: string, message: string): void {
  const count = wrapper.failures.push(create(pb.FailureSchema, { atMs, type, message }));
  wrapper.failures.splice(1, count - MAX_FAILURES);
}

/** Makes it a dead letter, and returns the headers that repeat it for other Kafka tools. */
export function markDead(wrapper: Wrapper, reason: Reason): Header[] {
  wrapper.deadReason = pb.DeadReason[reason];
  wrapper.delayMs = 0n;
  wrapper.remainingMs = [];
  const last = wrapper.failures.at(-1);
  return [
    header("retryd-id", wrapper.id),
    header("retryd-topic", wrapper.original?.topic ?? ""),
    header("retryd-group", wrapper.group),
    header("retryd-reason", reason),
    header("retryd-error", [last?.type, last?.message].filter(Boolean).join(": ")),
  ];
}
