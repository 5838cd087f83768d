/** The producer and the outbox, with injected errors. */

import { deepEqual, equal, ok, rejects } from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";

import {
  createRecordsBatch,
  NetworkError,
  ProtocolError,
  Reader,
  readRecordsBatch,
} from "@platformatic/kafka";

import { Retrier } from "../src/index.ts";
import { Cluster } from "../src/kafka/cluster.ts";
import { Producer } from "../src/kafka/producer.ts";
import { Observer } from "../src/observe.ts";
import { MAX_WRAPPERS, Outbox } from "../src/outbox.ts";
import { consumed, QUIET } from "./support.ts";

const [NONE, GZIP, LZ4, ZSTD] = [0, 1, 3, 4];

/** answer(batch) gives the error for a batch, if any. Each batch is encoded and read again. */
function producing(t, answer) {
  const cluster = new Cluster({ bootstrapBrokers: ["127.0.0.1:1"] });
  const batches = [];
  let producerId = 0n;
  t.mock.method(cluster, "ask", async (name) => {
    if (name === "InitProducerId") return { producerId: ++producerId, producerEpoch: 0 };
    const partitions = [{ partitionIndex: 0, leaderId: 1 }];
    return { brokers: [], topics: [{ name: "tier", topicId: "id", errorCode: 0, partitions }] };
  });
  t.mock.method(cluster, "request", async (_pool, _leader, _name, acks, _ms, messages, options) => {
    equal(acks, -1);
    const read = readRecordsBatch(Reader.from(createRecordsBatch(messages, options).buffer));
    const values = read.records.map(({ value }) => value).join("");
    const batch = [values, Number(read.producerId), read.firstSequence, read.attributes];
    const error = answer(batch, batches.push(batch));
    if (error) throw typeof error === "string" ? new ProtocolError(error) : error;
  });
  const producer = new Producer(cluster);
  const send = (text) =>
    producer.send({ topic: "tier", key: null, value: Buffer.from(text), headers: [] });
  return { batches, send };
}

test("a batch whose answer is lost goes again under the same numbers", async (t) => {
  const { batches, send } = producing(t, (_, count) => count === 1 && new NetworkError("gone"));
  await Promise.all([send("a"), send("b")]);
  await send("c");
  deepEqual(batches, [
    ["ab", 1, 0, LZ4],
    ["ab", 1, 0, LZ4],
    ["c", 1, 2, LZ4],
  ]);
});

test("no batch has the numbers of a failed one that may have been written", async (t) => {
  const errors = [
    new NetworkError("gone"),
    "TOPIC_AUTHORIZATION_FAILED",
    null,
    "UNKNOWN_PRODUCER_ID",
  ];
  const { batches, send } = producing(t, () => errors.shift());
  await rejects(send("a"), /cannot publish to tier: .*TOPIC_AUTHORIZATION_FAILED/);
  await send("b");
  await send("c");
  deepEqual(batches.slice(2), [
    ["b", 2, 0, LZ4],
    ["c", 2, 1, LZ4],
    ["c", 3, 0, LZ4],
  ]);
});

test("only a record that is too large alone and under zstd fails", async (t) => {
  const isTooLarge = ([values, , , codec]) =>
    /X/.test(values) || (/Y/.test(values) && codec !== ZSTD);
  const { batches, send } = producing(t, (batch) => isTooLarge(batch) && "MESSAGE_TOO_LARGE");
  const outcomes = await Promise.allSettled([..."aXYb"].map(send));
  deepEqual(
    outcomes.map(({ status }) => status),
    ["fulfilled", "rejected", "fulfilled", "fulfilled"],
  );
  deepEqual(
    batches.filter((batch) => !isTooLarge(batch)),
    [
      ["a", 1, 0, LZ4],
      ["Y", 1, 1, ZSTD],
      ["b", 1, 2, LZ4],
    ],
  );
});

test("a codec that the broker refuses is used no more", async (t) => {
  const { batches, send } = producing(t, ([values, , , codec]) => {
    if (codec === LZ4 || codec === ZSTD) return "UNSUPPORTED_FOR_MESSAGE_FORMAT";
    return values === "X" && codec === NONE && "MESSAGE_TOO_LARGE";
  });
  await send("a");
  await send("X");
  deepEqual(
    batches.map(([, , , codec]) => codec),
    [LZ4, NONE, NONE, ZSTD, GZIP],
  );
});

function outboxOf(onEvent) {
  const calls = [];
  const publish = () => calls[calls.push(Promise.withResolvers()) - 1].promise;
  const outbox = new Outbox(publish, new Observer({ onEvent, logger: QUIET }));
  return { calls, outbox, wrapper: new Retrier({ group: "g" }).wrap(consumed(), new Error()) };
}

test("a refused wrapper holds its partition alone until it is acknowledged", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const events = [];
  const { calls, outbox, wrapper } = outboxOf(async ({ kind }) => {
    events.push(kind);
    throw new Error("broken metrics");
  });
  for (const offset of [5, 6]) outbox.add(wrapper, "p0", offset);
  outbox.add({ ...wrapper, kind: "receipt" }, "p1", 9);
  calls[0].reject(new Error("no"));
  calls[1].resolve();
  calls[2].reject(new Error("no"));
  await nextTurn();
  deepEqual([outbox.isHeld("p0"), outbox.isHeld("p1"), outbox.firstOffset("p0")], [true, false, 5]);
  deepEqual([outbox.hasAcknowledged("p0", 0), outbox.hasAcknowledged("p0", 1)], [true, false]);

  t.mock.timers.tick(100);
  calls[3].resolve();
  await nextTurn();
  deepEqual([outbox.isHeld("p0"), outbox.count, calls.length], [false, 0, 4]);
  deepEqual(events, ["held", "retried", "retried"]);
});

test("the outbox has a limit, and a late answer does not count for the next owner", async () => {
  const { calls, outbox, wrapper } = outboxOf();
  for (let offset = 0; offset < MAX_WRAPPERS; offset++) outbox.add(wrapper, "p0", offset);
  ok(outbox.isFull());
  outbox.forget();
  outbox.add(wrapper, "p0", 0);
  calls[0].resolve();
  await nextTurn();
  deepEqual([outbox.isFull(), outbox.count, outbox.firstOffset("p0")], [false, 1, 0]);
});
