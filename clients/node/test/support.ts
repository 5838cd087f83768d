/** The forms of the shared vectors, and records for other tests. */

import { readFileSync } from "node:fs";

import { NeverRetry, RetryAfter, Unavailable } from "../src/index.ts";

export const QUIET = { info() {}, warn() {}, error() {} };

export function load(path) {
  return JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));
}

export function raw(text) {
  return text === null ? null : Buffer.from(text, "base64");
}

export function headersOf({ headers }) {
  return headers.map(({ name, value }) => [raw(name), raw(value)]);
}

export function policyOf({ delays_ms, destination }) {
  return { delaysMs: delays_ms, destination };
}

export function errorOf(given) {
  if (!given) return undefined;
  const [Base, ...args] = {
    retry: [Error],
    never: [NeverRetry],
    after: [RetryAfter, given.after_ms],
    unavailable: [Unavailable, given.dependency],
  }[given.verdict];
  const Kind = Object.defineProperty(class extends Base {}, "name", { value: given.type });
  return Object.assign(new Kind(...args), { message: raw(given.message)?.toString() ?? "" });
}

/** As @platformatic/kafka has it. */
export function consumedOf(record) {
  return {
    topic: record.topic,
    partition: record.partition,
    offset: BigInt(record.offset),
    timestamp: BigInt(record.timestamp_ms),
    key: raw(record.key) ?? undefined,
    value: raw(record.value) ?? undefined,
    headerEntries: headersOf(record),
  };
}

export function consumed(fields = {}) {
  const place = { topic: "orders", partition: 3, offset: 42n, timestamp: 1000n };
  return { ...place, value: Buffer.from("payment"), headerEntries: [], ...fields };
}

/** What a step of the vectors publishes, in the form of shown(). */
export function expected({ receipt, publish }) {
  return [
    receipt && [receipt.topic, receipt.partition, null, null, headersOf(receipt)],
    publish && [
      publish.topic,
      undefined,
      raw(publish.key),
      raw(publish.wrapper),
      headersOf(publish),
    ],
  ].filter(Boolean);
}

export function shown(sent) {
  return sent
    .filter(Boolean)
    .map((out) => [out.topic, out.partition, out.key, out.value, out.headers]);
}
