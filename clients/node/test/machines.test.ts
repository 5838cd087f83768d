/** The vectors of outages, key order and schedules that every client library shares. */

import { deepEqual, equal, throws } from "node:assert/strict";
import { test } from "node:test";

import { Retrier } from "../src/index.ts";
import { Machine } from "../src/machine.ts";
import { Observer } from "../src/observe.ts";
import { Pace } from "../src/pace.ts";
import { rawOf } from "../src/records.ts";
import { Rules } from "../src/rules.ts";
import { cancelling, scheduling } from "../src/schedule.ts";
import { capacity, Chase, keyHash, Table } from "../src/table.ts";
import {
  consumedOf,
  errorOf,
  expected,
  headersOf,
  load,
  policyOf,
  QUIET,
  raw,
  shown,
} from "./support.ts";

const vectors = load("../../machines.json");

function optionsOf(history) {
  return { group: "billing", policy: policyOf(history.policy), patienceMs: history.patience_ms };
}

test("hashes and capacities", () => {
  for (const { key, hash } of vectors.hashes) equal(keyHash(raw(key)), hash);
  for (const { room, keys } of vectors.capacities) equal(capacity(room), keys);
});

for (const { name, text, offset, table: wanted, is_written } of vectors.tables) {
  test(`table: ${name}`, () => {
    const table = Table.parse(text, offset);
    const { epoch, next, own } = table;
    const keys = [...table.keys].map(([hash, { done, tail }]) => [hash, done, tail]);
    const sorted = (rows) => rows.toSorted(([a], [b]) => a - b);
    if (!wanted) equal(epoch, undefined);
    else deepEqual({ epoch, next, own, keys }, { ...wanted, keys: sorted(wanted.keys) });
    if (wanted && is_written) equal(table.text(), text);
  });
}

test("a distance that does not fit is a jump", () => {
  const table = new Table();
  table.restart(1, 10);
  equal(table.isJump(2 ** 40, 0), false);
  table.restart(1, 10);
  table.keys.set(7, { done: 9, tail: 10 });
  deepEqual([table.isJump(2 ** 36 + 7, 0), table.isJump(2 ** 36 + 8, 0)], [false, true]);
});

test("the source waits a moment for a busy key that is nearly free", () => {
  const [table, chase] = [new Table(), new Chase()];
  table.keys.set(1, { done: 9, tail: 19 }).set(2, { done: 9, tail: 19 });
  equal(chase.shouldWait(table, 1, 20, 5000), false);
  equal(chase.shouldWait(table, 1, 21, 5010), false);
  table.keys.set(1, { done: 20, tail: 21 });
  equal(chase.shouldWait(table, 1, 22, 5499), true);
  equal(chase.shouldWait(table, 2, 22, 5499), false);
  equal(chase.shouldWait(table, 1, 22, 5500), false);
});

for (const { name, events } of vectors.paces) {
  test(`pace: ${name}`, () => {
    const pace = new Pace();
    for (const { event, at_ms, wait_ms } of events) {
      if (event === "call") pace.start(at_ms);
      else if (event === "other") pace.rise(at_ms);
      else if (event === "ask") equal(pace.waitMs(at_ms), wait_ms);
      else pace.fall(at_ms, event === "unavailable");
    }
  });
}

for (const history of vectors.histories) {
  test(`history: ${history.name}`, (t) => {
    const [sent, epochs, { commit }] = [[], [...history.epochs], history];
    const [rules, observer] = [new Rules(optionsOf(history)), new Observer({ logger: QUIET })];
    const machine = new Machine(rules, history.on_dead, (out) => sent.push(out), observer);
    const table = history.ordered ? Table.parse(commit?.text ?? "", commit?.offset) : undefined;

    function take(step) {
      const record = rawOf(consumedOf(step.record));
      if (table && record.topic === "orders") {
        equal(table.isJump(record.offset, step.log_start), step.is_jump);
        if (step.is_jump) table.restart(epochs.shift(), record.offset);
        if (machine.lacksRoom(record, table, capacity(history.room))) return "wait";
      }
      const before = table?.text();
      const call = machine.begin(record, table);
      if (!call) return "none";
      deepEqual([table?.text(), sent], [before, []], "a commit may be made during the call");
      call.end(errorOf(step.error));
      return "call";
    }

    const clock = t.mock.method(Date, "now");
    for (const step of history.steps) {
      clock.mock.mockImplementation(() => step.now_ms);
      equal(take(step), step.action);
      deepEqual(shown(sent.splice(0)), expected(step));
      equal(table?.text() ?? null, step.table);
    }
  });

  if (history.ordered) continue;
  test(`the pieces for an own loop send the same: ${history.name}`, (t) => {
    const retrier = new Retrier(optionsOf(history));
    const clock = t.mock.method(Date, "now");
    for (const step of history.steps) {
      clock.mock.mockImplementation(() => step.now_ms);
      const [message, error] = [consumedOf(step.record), errorOf(step.error)];
      equal(Boolean(retrier.read(message)), step.action === "call");
      const sent = [retrier.receipt(message, error), error && retrier.wrap(message, error)];
      deepEqual(shown(sent), expected(step));
    }
  });
}

for (const each of vectors.schedules) {
  test(`schedule: ${each.name}`, (t) => {
    t.mock.method(Date, "now", () => each.now_ms);
    const [tier, id, { record }] = ["retry-act-00h01m", each.id ?? undefined, each];
    if (each.call === "schedule") {
      const given = { key: raw(record.key), value: raw(record.value), headers: headersOf(record) };
      const sent = scheduling(tier, record.topic, given, new Date(each.at_ms), id);
      deepEqual([shown([sent]), sent.timestampMs], [expected(each), each.now_ms]);
    } else if (each.publish) {
      deepEqual(shown([cancelling(tier, id)]), expected(each));
    } else {
      throws(() => cancelling(tier, id), /an id is/);
    }
  });
}
