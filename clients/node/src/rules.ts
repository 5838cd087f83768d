/** One group's decisions: whether to skip a record, and what to publish when one has failed. */

import { clone } from "@bufbuild/protobuf";

import { dependencyOf, describe, type ErrorKind, isOfKind } from "./errors.ts";
import { NeverRetry, RetryAfter } from "./errors.ts";
import { checkName, checkText, type Tier, type TierOptions, tiersOf } from "./names.ts";
import { type Order, RetryWrapperSchema } from "./pb/retry_pb.ts";
import { checkDelay, checkPolicy, type Policy, TIERED } from "./policy.ts";
import { type Delivery, header, type Outgoing, type RawRecord } from "./records.ts";
import * as wire from "./wire.ts";
import type { Wrapper } from "./wire.ts";

const PATIENCE_MS = 24 * 3_600_000;
const MAX_RECEIPT_BYTES = 512;
const FIRST_OUTAGE_DELAY_MS = 1000;
const MAX_OUTAGE_DELAY_MS = 30_000;

export interface RetrierOptions extends TierOptions {
  /** The consumer group. */
  group: string;
  /** The default is TIERED. */
  policy?: Policy;
  /** The default is PREFIX-dlq. */
  deadLetterTopic?: string;
  /** The default is x-request-id. Without that header, traceparent stands in. */
  requestIdHeader?: string;
  /** These are dead letters at once. */
  neverRetry?: Iterable<ErrorKind>;
  /** These count as Unavailable, also as another error's cause. A pair names the dependency. */
  unavailable?: Iterable<ErrorKind | readonly [ErrorKind, string]>;
  /** A record that is unavailable for this long takes its options. The default is a day. */
  patienceMs?: number;
}

export class Rules {
  readonly group: string;
  readonly policy: Required<Policy>;
  readonly #tiers: [Tier, ...Tier[]];
  readonly #ownSuffix: string;
  readonly #deadLetterTopic: string;
  readonly #requestIdHeader: string;
  readonly #neverRetry: ErrorKind[];
  readonly #unavailable: (readonly [ErrorKind, string])[];
  readonly #patienceMs: bigint;

  constructor(options: RetrierOptions) {
    const { group, requestIdHeader = "x-request-id", patienceMs = PATIENCE_MS } = options;
    checkText("group", group);
    checkText("requestIdHeader", requestIdHeader);
    checkDelay("patienceMs", patienceMs);
    this.group = group;
    this.policy = checkPolicy(options.policy ?? TIERED);
    this.#tiers = tiersOf(options);
    this.#ownSuffix = `.${group}.retry`;
    this.#deadLetterTopic = options.deadLetterTopic ?? `${options.prefix ?? "retry"}-dlq`;
    checkName("the dead-letter topic", this.#deadLetterTopic);
    this.#requestIdHeader = requestIdHeader.toLowerCase();
    this.#patienceMs = BigInt(patienceMs);
    this.#neverRetry = [NeverRetry, ...listOf("neverRetry", options.neverRetry)];
    this.#unavailable = listOf("unavailable", options.unavailable).map((entry) =>
      entry instanceof Array ? entry : [entry, ""],
    );
    for (const kind of this.#neverRetry) checkKind("neverRetry", kind);
    for (const [kind, name] of this.#unavailable) {
      checkKind("unavailable", kind);
      if (name !== "") checkText("a dependency's name", name);
    }
  }

  ownTopic(topic: string): string {
    return this.isOwnTopic(topic) ? topic : topic + this.#ownSuffix;
  }

  isOwnTopic(topic: string): boolean {
    return topic.endsWith(this.#ownSuffix);
  }

  dependency(error: unknown): string | undefined {
    return dependencyOf(error, this.#unavailable);
  }

  /** Undefined for another group's record. */
  delivery(record: RawRecord, state?: Wrapper): Delivery | undefined {
    if (!state) return this.#firstDelivery(record);
    return !state.group || state.group === this.group ? wire.deliveryOf(state) : undefined;
  }

  /** error is undefined after a success, and when there was no call. */
  receipt(record: RawRecord, state: Wrapper, error: unknown, done?: number): Outgoing | undefined {
    const asked = wire.lastHeader(record, wire.RECEIPT);
    if (!asked || asked.length > MAX_RECEIPT_BYTES) return undefined;
    const [, topic = "", number] = /^([\w.-]+):(\d+):/.exec(asked.toString("latin1")) ?? [];
    const partition = Number(number);
    if (partition >= 2 ** 31 || !this.#tiers.some(([, tier]) => tier === topic)) return undefined;

    const headers = [header("retryd-receipt", asked)];
    if (state.outage && error !== undefined && this.dependency(error) === state.outage.dependency) {
      headers.push(header("retryd-unavailable", state.outage.dependency));
    }
    if (done !== undefined) headers.push(header("retryd-done", String(done)));
    const delivery = wire.deliveryOf(state);
    return { kind: "receipt", topic, partition, key: null, value: null, headers, delivery };
  }

  wrap(
    record: RawRecord,
    state: Wrapper | undefined,
    error: unknown,
    order?: Order,
    skipsDead = false,
  ): Outgoing {
    const wrapper = this.#wrapper(record, state, order);
    const delivery = wire.deliveryOf(wrapper);
    const nowMs = BigInt(Date.now());
    const { type, message } = describe(error);
    wire.addFailure(wrapper, nowMs, type, message);
    if (wrapper.attempt === 0) this.#startPolicy(wrapper, record.topic);

    const dependency = this.dependency(error);
    if (dependency !== undefined) wire.addOutage(wrapper, nowMs, dependency, this.#patienceMs);
    else if (wrapper.outage) wrapper.outage.failures = 0;

    const reason = this.#takeDelay(wrapper, error, dependency !== undefined);
    if (!reason) {
      wrapper.attempt = wire.oneMore(wrapper.attempt);
      const kind = wrapper.outage?.failures ? "unavailable" : "retried";
      return this.#toTier(record, wrapper, delivery, kind);
    }
    if (skipsDead) wrapper.order = undefined;
    const headers = wire.markDead(wrapper, reason);
    const [key, value] = [wire.wrapperKey(record.key), wire.serialize(wrapper)];
    return { kind: "dead", topic: this.#deadLetterTopic, key, value, headers, delivery };
  }

  follow(record: RawRecord, state: Wrapper | undefined, order: Order, delayMs: number): Outgoing {
    const wrapper = this.#wrapper(record, state, order);
    wrapper.delayMs = BigInt(delayMs);
    if (wrapper.outage) wrapper.outage.failures = 0;
    return this.#toTier(record, wrapper, wire.deliveryOf(wrapper), "followed");
  }

  #firstDelivery(record: RawRecord): Delivery {
    const { topic, partition, offset, timestampMs } = record;
    const id = `${topic}:${partition}:${offset}:${timestampMs}:${this.group}`;
    const requestId = wire.requestId(record, this.#requestIdHeader);
    return { id, attempt: 0, replays: 0, requestId, topic, partition, offset, timestampMs };
  }

  #wrapper(record: RawRecord, state?: Wrapper, order?: Order): Wrapper {
    if (state?.group && state.group !== this.group) {
      const id = JSON.stringify(state.id);
      throw new RangeError(`${id} is another group's retry: skip what read() declines`);
    }
    const wrapper = state?.group
      ? clone(RetryWrapperSchema, state)
      : wire.freshWrapper(this.#firstDelivery(record), this.group);
    wire.setPayload(wrapper, record);
    wrapper.order = order;
    return wrapper;
  }

  #startPolicy(wrapper: Wrapper, readFrom: string): void {
    wrapper.outage = undefined;
    wrapper.remainingMs = this.policy.delaysMs.map(BigInt);
    if (this.policy.destination === "own") wrapper.targetTopic = this.ownTopic(readFrom);
    else wrapper.targetTopic = readFrom === wrapper.original?.topic ? "" : readFrom;
  }

  /** Sets the wrapper's delay, or returns why there is none. */
  #takeDelay(wrapper: Wrapper, error: unknown, isUnavailable: boolean): wire.Reason | undefined {
    if (wrapper.outage?.failures) {
      const doubledMs = FIRST_OUTAGE_DELAY_MS * 2 ** (wrapper.outage.failures - 1);
      wrapper.delayMs = BigInt(Math.min(doubledMs, MAX_OUTAGE_DELAY_MS));
      return undefined;
    }
    const asked = error instanceof RetryAfter ? error : undefined;
    if (!asked && !isUnavailable && this.#neverRetry.some((kind) => isOfKind(error, kind))) {
      return "NOT_RETRYABLE";
    }
    const optionMs = wrapper.remainingMs.shift();
    if (optionMs === undefined) return "EXHAUSTED";
    wrapper.delayMs = BigInt(asked?.delayMs ?? optionMs);
    return undefined;
  }

  #toTier(
    record: RawRecord,
    wrapper: Wrapper,
    delivery: Delivery,
    kind: Outgoing["kind"],
  ): Outgoing {
    let [, topic] = this.#tiers.findLast(([ms]) => ms <= wrapper.delayMs) ?? this.#tiers[0];
    let key = wire.wrapperKey(record.key);
    if (wrapper.order) {
      wrapper.targetTopic = this.ownTopic(record.topic);
      [, topic] = this.#tiers[0];
      key = Buffer.from(wrapper.order.keyHash.toString(16).padStart(12, "0"));
    }
    return { kind, topic, key, value: wire.serialize(wrapper), headers: [], delivery };
  }
}

function listOf<T>(what: string, given: Iterable<T> = []): T[] {
  if (typeof given !== "object") throw new TypeError(`${what} must be an array`);
  return [...given];
}

/** instanceof throws on a function that has no prototype. */
function checkKind(what: string, kind: unknown): void {
  if (typeof kind === "function" ? !kind.prototype : typeof kind !== "string") {
    throw new TypeError(`${what} takes error classes and codes, not ${String(kind)}`);
  }
}
