import { deepEqual, equal } from "node:assert/strict";
import { test } from "node:test";

import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";

import { Retrier } from "../src/index.ts";
import { rawOf } from "../src/records.ts";
import { tracing } from "../src/tracing.ts";
import { consumed } from "./support.ts";

test("an attempt is a span in the record's trace, without the error's message", async (t) => {
  const traced = await tracing("billing"); // The provider may come later.
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  t.mock.method(Date, "now", () => 5000);
  const [traceId, parentId] = ["ab".repeat(16), "cd".repeat(8)];
  const headerEntries = [["TraceParent", Buffer.from(`00-${traceId}-${parentId}-01`)]];
  const message = consumed({ topic: "orders.billing.retry", headerEntries });
  const delivery = { ...new Retrier({ group: "billing" }).read(consumed()), attempt: 2 };
  const call = { delivery, state: { failures: [{ atMs: 1n }, { atMs: 3500n }] } };
  const error = new RangeError("card 4111");

  let active;
  const attempt = async () => {
    active = trace.getActiveSpan();
    return error;
  };
  equal(await traced(rawOf(message), call, attempt), error);

  const [span] = exporter.getFinishedSpans();
  deepEqual(active.spanContext(), span.spanContext());
  deepEqual([span.spanContext().traceId, span.parentSpanContext.spanId], [traceId, parentId]);
  deepEqual([span.name, span.kind, span.events], ["process orders", SpanKind.CONSUMER, []]);
  deepEqual(span.status, { code: SpanStatusCode.ERROR });
  deepEqual(span.attributes, {
    "messaging.system": "kafka",
    "messaging.operation.type": "process",
    "messaging.destination.name": "orders",
    "messaging.consumer.group.name": "billing",
    "retryd.id": "orders:3:42:1000:billing",
    "retryd.attempt": 2,
    "retryd.replays": 0,
    "retryd.waited_ms": 1500,
    "error.type": "RangeError",
  });
});
