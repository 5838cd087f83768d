/** A span for each attempt, where the application has OpenTelemetry. */

import type { TextMapGetter } from "@opentelemetry/api";

import { describe, isOfKind } from "./errors.ts";
import type { Call } from "./machine.ts";
import type { RawRecord } from "./records.ts";
import { textHeader } from "./wire.ts";

/** Runs attempt, which gives what the handler threw, and passes that on. */
export type Trace = (
  record: RawRecord,
  call: Call,
  attempt: () => Promise<unknown>,
) => Promise<unknown>;

const HEADERS: TextMapGetter<RawRecord> = {
  keys: (record) => record.headers.map(([name]) => name.toString().toLowerCase()),
  get: (record, name) => textHeader(record, name.toLowerCase()),
};

export async function tracing(group: string): Promise<Trace> {
  let api;
  try {
    api = await import("@opentelemetry/api");
  } catch (error) {
    if (isOfKind(error, "ERR_MODULE_NOT_FOUND")) return (_record, _call, attempt) => attempt();
    throw error;
  }
  const { propagation, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } = api;
  const tracer = trace.getTracer("retryd");

  return (record, { delivery, state }, attempt) => {
    const failedAtMs = state?.failures.at(-1)?.atMs;
    const waitedMs = failedAtMs === undefined ? 0 : Date.now() - Number(failedAtMs);
    const attributes = {
      "messaging.system": "kafka",
      "messaging.operation.type": "process",
      "messaging.destination.name": delivery.topic,
      "messaging.consumer.group.name": group,
      "retryd.id": delivery.id,
      "retryd.attempt": delivery.attempt,
      "retryd.replays": delivery.replays,
      "retryd.waited_ms": Math.max(0, waitedMs),
    };
    const parent = propagation.extract(ROOT_CONTEXT, record, HEADERS);
    const options = { kind: SpanKind.CONSUMER, attributes };
    return tracer.startActiveSpan(`process ${delivery.topic}`, options, parent, async (span) => {
      const error = await attempt();
      if (error !== undefined) {
        span.setAttribute("error.type", describe(error).type);
        span.setStatus({ code: SpanStatusCode.ERROR });
      }
      span.end();
      return error;
    });
  };
}
