/** The scenario driver. test/support/driver.py describes its flags and its output. */

import { existsSync, writeSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

import * as retryd from "retryd";

const texts = ["brokers", "topic", "group", "prefix", "policy", "destination", "fail", "ask"];
texts.push("on-dead", "patience", "session-ms", "max-poll-ms");
const switches = ["latest", "halt", "ordered", "quiet", "schedule"];
const { values: flags } = parseArgs({
  options: Object.fromEntries([
    ...texts.map((name) => [name, { type: "string" }]),
    ...switches.map((name) => [name, { type: "boolean" }]),
  ]),
});
const kafka = { bootstrapBrokers: [flags.brokers] };
const met = new Set();

class Refused extends Error {}

function emit(event, fields = {}) {
  writeSync(1, `${JSON.stringify({ event, ...fields })}\n`);
}

function decode(bytes) {
  const value = bytes?.toString("latin1") ?? "";
  if (value.startsWith("undecodable")) throw new SyntaxError("boom");
  if (value.startsWith("unreachable") && !met.has(value)) {
    met.add(value);
    throw new Error("boom");
  }
  return value;
}

function failure(value, attempt) {
  if (value.startsWith("fatal")) return new retryd.NeverRetry("boom");
  if (value.startsWith("after:")) {
    return attempt ? undefined : new retryd.RetryAfter(Number(value.slice(6)), { message: "boom" });
  }
  const [, rule, argument] = /^(\w+):?(.*)/.exec(flags.fail ?? "never");
  const fails =
    rule === "always" ||
    (rule === "below" && attempt < Number(argument)) ||
    (rule === "file" && value.startsWith("db") && existsSync(argument));
  return fails ? new Error("boom") : undefined;
}

function handle(message, { id, attempt, replays, requestId, topic, offset, timestampMs }) {
  const value = decode(message.value);
  const error = failure(value, attempt);
  if (!flags.quiet) {
    emit("handled", {
      ...{ ok: !error, id, attempt, replays, topic, offset },
      ...{ request_id: requestId, timestamp_ms: timestampMs, record_topic: message.topic },
      key: message.key?.toString("base64") ?? null,
      value: message.value?.toString("base64") ?? null,
    });
  }
  if (flags.halt && value.startsWith("halt")) process.kill(process.pid, "SIGKILL");
  // A handler may write to what it is given, and its retry must not show that.
  for (const bytes of [message.key, message.value, ...message.headers.map(([, each]) => each)]) {
    bytes?.fill(0);
  }
  if (error) throw error;
}

function asking(address) {
  const [host, port] = address.split(":");
  const socket = connect({ host, port: Number(port), noDelay: true }).unref();
  const lines = createInterface(socket)[Symbol.asyncIterator]();
  return async (message, delivery) => {
    socket.write(`${delivery.attempt} ${delivery.replays} ${message.value}\n`);
    const { value: line } = await lines.next().catch(() => ({}));
    if (!line) process.exit(1);
    const [answer, ...name] = line.split(" ");
    if (answer === "unavailable") throw new retryd.Unavailable(name.join(" "), { message: "boom" });
    if (answer === "listed") throw new Error("boom", { cause: new Refused() });
    if (answer !== "ok") throw answer === "never" ? new retryd.NeverRetry("boom") : Error("boom");
  };
}

async function schedule() {
  const scheduler = new retryd.Scheduler({ kafka, prefix: flags.prefix });
  for await (const line of createInterface(process.stdin)) {
    const [command, ...words] = line.split(" ");
    const [id, atMs, ...value] = words;
    const [record, at] = [{ key: "k", value: value.join(" ") }, new Date(Number(atMs))];
    try {
      if (command === "cancel") await scheduler.cancel(words.join(" "));
      else await scheduler.schedule(flags.topic, record, at, id === "-" ? undefined : id);
      emit("done");
    } catch (error) {
      console.error(error.message);
      emit("refused");
    }
  }
  await scheduler.close();
}

async function consume() {
  const named = { tiered: retryd.TIERED, exponential: retryd.EXPONENTIAL };
  const { delaysMs } = named[flags.policy] ?? { delaysMs: flags.policy.split(",").map(Number) };
  const number = (name) => flags[name] && Number(flags[name]);
  const consumer = new retryd.Consumer({
    kafka,
    group: flags.group,
    topics: [flags.topic],
    handler: flags.ask ? asking(flags.ask) : handle,
    policy: { delaysMs, destination: flags.destination },
    prefix: flags.prefix,
    from: flags.latest ? "latest" : "earliest",
    ordered: flags.ordered,
    onDead: flags["on-dead"],
    neverRetry: [SyntaxError],
    unavailable: [Refused],
    patienceMs: number("patience"),
    sessionTimeoutMs: number("session-ms") ?? 6000,
    maxCallMs: number("max-poll-ms"),
    onAssign: (partitions) => partitions.length && emit("ready"),
    onEvent: ({ kind, reason }) => {
      if (kind === "held") emit(kind, { reason });
      else if (kind === "blocked" || (kind !== "handled" && !flags.quiet)) emit(kind);
    },
  });
  process.on("SIGTERM", () => consumer.stop());
  await consumer.run();
}

await (flags.schedule ? schedule() : consume());
