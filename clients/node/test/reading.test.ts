/** The fetcher and the pairing of partitions, with injected errors. */

import { deepEqual, equal, match, ok } from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { SetupError } from "../src/errors.ts";
import { Forbidden } from "../src/kafka/admin.ts";
import { Cluster } from "../src/kafka/cluster.ts";
import { Fetcher } from "../src/kafka/fetcher.ts";
import { EARLIEST, Reader } from "../src/kafka/reader.ts";
import { Outbox } from "../src/outbox.ts";
import { keepMatching } from "../src/setup.ts";

function batch(offset, epoch, magic = 2) {
  const records = [{ offsetDelta: 0, timestampDelta: 0n, key: null, value: null, headers: [] }];
  const head = { firstOffset: BigInt(offset), lastOffsetDelta: 0, firstTimestamp: 0n };
  return { ...head, magic, attributes: 0, partitionLeaderEpoch: epoch, records };
}

/** answer(asked) gives a partition's part of an answer. The readers start at 0. */
function fetching(t, count, answer) {
  const cluster = new Cluster({ bootstrapBrokers: ["127.0.0.1:1"] });
  t.mock.method(cluster, "version", async () => 12);
  t.mock.method(cluster, "refresh", async () => new Map());
  t.mock.method(cluster, "request", async (...args) => {
    await sleep(1);
    const [{ topicId, partitions }] = args.at(-3);
    const parts = partitions.map((each) => ({ partitionIndex: each.partition, ...answer(each) }));
    return { responses: [{ topicId, partitions: parts }] };
  });
  const readers = Array.from(
    { length: count },
    (_, n) => new Reader({ topic: "t", partition: n }, 0),
  );
  const told = [];
  const fetcher = new Fetcher(cluster, readers, {
    onNews() {},
    onCut: (reader) => told.push(reader.position),
    onError: (reader) => told.push(reader.partition),
  });
  t.after(() => fetcher.close());
  void fetcher.start();
  return { readers, told, until: (condition) => fetcher.bell.until(condition, 60_000) };
}

test("a batch that cannot be decoded stops and names only its own partition", async (t) => {
  const { readers, told, until } = fetching(t, 4, ({ partition, fetchOffset }) => {
    if (partition === 1) throw new RangeError("out of bounds");
    return { records: [batch(fetchOffset, 0, partition === 2 ? 1 : 2)] };
  });
  ok(await until(() => readers[0].position > 3 && readers[3].position > 3));
  deepEqual(new Set(told), new Set([1, 2]));
  deepEqual([readers[1].position, readers[2].position], [0, 0]);
});

test("a reader moves back to a cut once it has dealt with what it had", async (t) => {
  let refusals = 0;
  const { readers, told, until } = fetching(t, 1, ({ fetchOffset, lastFetchedEpoch }) => {
    if (fetchOffset === 0n) return { records: [batch(0, 4), batch(1, 4)] };
    if (fetchOffset === 1n || lastFetchedEpoch !== 4) return {};
    refusals++;
    return { divergingEpoch: { epoch: 4, endOffset: 1n } };
  });
  const [reader] = readers;
  ok(await until(() => refusals > 0));
  deepEqual([reader.position, reader.wasReset], [2, false]);
  while (reader.head) reader.shift();
  ok(await until(() => reader.wasReset));
  deepEqual(told, [1]);
});

test("logs part no later than where an epoch starts that the leader lacks", () => {
  const reader = new Reader({ topic: "t", partition: 0 }, 0);
  reader.add({ records: [batch(0, 1), batch(1, 2), batch(2, 2)] });
  equal(reader.forkOf({ epoch: 1, endOffset: 9n }), 1);
  reader.reset(1);
  equal(reader.epoch, 1);
  reader.reset(EARLIEST);
  equal(reader.epoch, -1);
});

test("a commit stays below a wrapper from after the reader has moved back", () => {
  const outbox = new Outbox(() => new Promise(() => {}), {});
  for (const offset of [100, 50, 51]) outbox.add({ kind: "retried" }, "t", offset);
  equal(outbox.firstOffset("t"), 50);
  outbox.forget();
});

/** The source has 2 partitions. */
function matching(ownPartitions, addPartitions, seldom, until = new AbortController().signal) {
  const partitionCount = async (topic) => (topic === "own" ? ownPartitions : 2);
  const sources = new Map([["own", "source"]]);
  return keepMatching({ partitionCount, addPartitions }, sources, { seldom }, until);
}

test("only a missing right or a mismatch ends a consumer with a split pair", async () => {
  const [forbidden, ending] = [new Forbidden("no right"), new AbortController()];
  equal(await matching(1, () => Promise.reject(forbidden)), forbidden);
  match((await matching(3)).message, /they have 2 and 3/);

  const fail = () => Promise.reject(new SetupError("no controller"));
  equal(await matching(1, fail, (_, text) => ending.abort(text), ending.signal), undefined);
  equal(ending.signal.reason, "no controller");
});
