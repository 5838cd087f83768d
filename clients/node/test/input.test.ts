/** What applications throw and configure. */

import { deepEqual, equal, match, ok, rejects, throws } from "node:assert/strict";
import { test } from "node:test";

import { fromBinary } from "@bufbuild/protobuf";

import { failureOf } from "../src/errors.ts";
import {
  Consumer,
  NeverRetry,
  Publisher,
  Retrier,
  RetryAfter,
  Scheduler,
  Unavailable,
} from "../src/index.ts";
import { Cluster } from "../src/kafka/cluster.ts";
import { RetryWrapperSchema } from "../src/pb/retry_pb.ts";
import { consumed, load } from "./support.ts";

class Timeout extends Error {}
const kafka = { bootstrapBrokers: ["127.0.0.1:1"] }; // Nothing here connects.
const refused = Object.assign(new Error("no way"), { code: "ECONNREFUSED" });
const retrier = new Retrier({
  group: "billing",
  unavailable: ["ECONNREFUSED", [Timeout, "db"]],
  neverRetry: [SyntaxError, "EINVAL"],
});

function wrap(error, message = consumed()) {
  const { kind, value } = retrier.wrap(message, error);
  const wrapper = fromBinary(RetryWrapperSchema, value);
  return { kind, ...wrapper.failures[0], ...wrapper };
}

test("the outermost match among the causes names the dependency", () => {
  const circle = new Error();
  circle.cause = new Error("", { cause: circle });
  for (const [error, kind, dependency] of [
    [new TypeError("fetch failed", { cause: new AggregateError([refused]) }), "unavailable", ""],
    [
      new Error("", { cause: new Timeout("", { cause: new Unavailable("x") }) }),
      "unavailable",
      "db",
    ],
    [new Unavailable("mail", { cause: new Timeout() }), "unavailable", "mail"],
    [new SyntaxError("", { cause: refused }), "unavailable", ""],
    [new NeverRetry("", { cause: refused }), "dead"],
    [new RetryAfter(5, { cause: refused }), "retried"],
    [new SyntaxError(), "dead"],
    [{ code: "EINVAL" }, "dead"],
    [circle, "retried"],
  ]) {
    const wrapper = wrap(error);
    deepEqual([wrapper.kind, wrapper.outage?.dependency], [kind, dependency]);
  }
});

test("anything that is thrown is described, and none passes for a success", () => {
  const broken = Object.defineProperty(new Timeout(), "message", { get: () => broken.no.such });
  for (const [error, ...wanted] of [
    [new Timeout("slow \ud800"), "Timeout", "slow \ufffd"],
    [new Unavailable("db"), "Unavailable", "db is unavailable"],
    [new Unavailable("db", { cause: new Timeout("slow") }), "Timeout", "slow"],
    [new NeverRetry("no account", { cause: new RangeError("7") }), "RangeError", "no account"],
    [new DOMException("late", "TimeoutError"), "TimeoutError", "late"],
    [broken, "Timeout", ""],
    ["text", "String", "text"],
    [0, "Number", "0"],
    [null, "", "null"],
    [Object.create(null), "", ""],
    [undefined, "Error", "the handler threw undefined"],
    [Promise.resolve(), "Error", "the handler threw a promise"],
  ]) {
    const { type, message } = wrap(failureOf(error));
    deepEqual([type, message], wanted);
  }
});

test("retry after takes any number, and is never early", () => {
  const delays = [-5, 0.2, NaN, Infinity].map((ms) => wrap(new RetryAfter(ms)).delayMs);
  deepEqual(delays, [0n, 1n, 60_000n, 2n ** 53n - 1n]);
});

test("a header's name that is not UTF-8 is kept", () => {
  const name = Buffer.from([0xff, 0x00]);
  const { original } = wrap(new Error(), consumed({ headerEntries: [[name, undefined]] }));
  deepEqual([Buffer.from(original.headers[0].name), original.headers[0].value], [name, undefined]);
});

test("a deserialized message is refused", () => {
  throws(() => retrier.read(consumed({ value: "text" })), /no deserializer/);
});

test("a wrong setting is refused by its name", () => {
  const good = { kafka, group: "g", topics: ["t"], handler() {} };
  for (const [wrong, words] of [
    [{ group: undefined }, /group must be text/],
    [{ topics: "orders" }, /topics must be an array/],
    [{ topics: ["a b"] }, /"a b" is not a name/],
    [{ *handler() {} }, /cannot yield/],
    [{ policy: [100] }, /a policy is/],
    [{ policy: { delaysMs: [0.5] } }, /whole milliseconds/],
    [{ policy: { delaysMs: Array(1001).fill(1) } }, /0 to 1000 delays/],
    [{ ordered: true, policy: { delaysMs: [], destination: "original" } }, /own topic/],
    [{ ordered: true, topics: ["t.g.retry"] }, /takes sources/],
    [{ onDead: "drop" }, /"block" or "skip"/],
    [{ unavailable: "ECONNREFUSED" }, /must be an array/],
    [{ unavailable: [() => true] }, /classes and codes/],
    [{ neverRetry: [undefined] }, /classes and codes/],
    [{ patienceMs: -1 }, /patienceMs/],
    [{ sessionTimeoutMs: "45000" }, /sessionTimeoutMs/],
    [{ tiers: [] }, /at least one/],
  ]) {
    throws(() => new Consumer({ ...good, ...wrong }), words);
  }
  throws(() => new Unavailable(refused), /takes a name/);
});

test("brokers may be listed with commas, and must be addresses", () => {
  const { options } = new Cluster({ bootstrapBrokers: [" a:1, b:2,\r\n", "[::1]:3"] });
  deepEqual(options.bootstrapBrokers, ["a:1", "b:2", "[::1]:3"]);
  for (const bootstrapBrokers of ["a:1", [], [undefined], ["a:x"], ["a:70000"], ["SSL://a:1"]]) {
    throws(() => new Cluster({ bootstrapBrokers }), /HOST:PORT/);
  }
});

test("a schedule that would alter its record is refused", async () => {
  const scheduler = new Scheduler({ kafka });
  await rejects(scheduler.schedule("t", { value: [{}] }, new Date()), /text, bytes or null/);
  await rejects(scheduler.schedule("t", "text", new Date()), /needs a value/);
  await rejects(scheduler.schedule("t", { value: "" }, new Date(NaN)), /valid Date/);
  await rejects(scheduler.cancel("\ud800"), /an id is/);
});

test("a closed publisher confirms nothing", async () => {
  const publisher = new Publisher({ kafka });
  await publisher.close();
  await rejects(publisher.flush(), /closed/);
  throws(() => publisher.send(retrier.wrap(consumed(), new Error())), /closed/);
});

test("the manifest for git URLs agrees with the package's, and the lock file names no host", () => {
  const [root, own] = [load("../../../package.json"), load("../package.json")];
  const same = [
    "name",
    "version",
    "engines",
    "dependencies",
    "peerDependencies",
    "peerDependenciesMeta",
  ];
  for (const key of same) deepEqual(root[key], own[key]);
  for (const [name, version] of Object.entries(root.devDependencies)) {
    equal(version, own.devDependencies[name]);
  }
  for (const [path, entry] of Object.entries(load("../package-lock.json").packages)) {
    ok(!entry.resolved, path);
    if (path) match(entry.integrity, /^sha512-/);
  }
});
