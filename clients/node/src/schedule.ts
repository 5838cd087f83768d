/** The records that schedule a delivery, and that cancel one. */

import { create } from "@bufbuild/protobuf";

import { checkName } from "./names.ts";
import { RetryWrapperSchema } from "./pb/retry_pb.ts";
import { type Header, header, type Produced } from "./records.ts";
import { serialize, setPayload, wrapperKey } from "./wire.ts";

const MAX_ID_BYTES = 512;

type Bytes = Uint8Array | string | null;

/** What is to be delivered. Text is sent as UTF-8. */
export interface Scheduled {
  key?: Bytes;
  value: Bytes;
  headers?: Iterable<readonly [name: string, value: Bytes]>;
}

export function scheduling(
  tier: string,
  topic: string,
  record: Scheduled,
  at: Date,
  id?: string,
): Produced {
  checkName("the topic", topic);
  if (!(at instanceof Date) || Number.isNaN(at.getTime())) {
    throw new TypeError("at must be a valid Date");
  }
  if ((record as Partial<Scheduled>).value === undefined) {
    throw new TypeError("the record needs a value, which may be null");
  }
  const headers = [...(record.headers ?? [])].map(([name, value]): Header => [
    Buffer.from(name),
    bytesOf(value),
  ]);
  const original = { topic, key: bytesOf(record.key), value: bytesOf(record.value), headers };
  const key = id === undefined ? wrapperKey(original.key) : idBytes(id);
  const nowMs = Date.now();
  const wrapper = create(RetryWrapperSchema, {
    original: { topic, timestampMs: BigInt(nowMs) },
    delayMs: BigInt(Math.max(0, at.getTime() - nowMs)),
    scheduleId: id,
  });
  setPayload(wrapper, original);
  return { topic: tier, key, value: serialize(wrapper), headers: [], timestampMs: nowMs };
}

export function cancelling(tier: string, id: string): Produced {
  const key = idBytes(id);
  return { topic: tier, key, value: null, headers: [header("retryd-cancel", key)] };
}

/** Buffer.from would turn an array of anything into zeros. */
function bytesOf(part: unknown): Buffer | null {
  if (part == null) return null;
  if (typeof part === "string" || part instanceof Uint8Array) return Buffer.from(part);
  throw new TypeError("a key, a value or a header's value must be text, bytes or null");
}

function idBytes(id: string): Buffer {
  const bytes = Buffer.from(id);
  const isText = bytes.toString() === id && !/\0|^[\t-\r "']|[\t-\r "']$/.test(id);
  if (!isText || !bytes.length || bytes.length > MAX_ID_BYTES) {
    throw new RangeError(
      `an id is 1 to ${MAX_ID_BYTES} bytes of UTF-8, with no NUL, and no space or quote at either end`,
    );
  }
  return bytes;
}
