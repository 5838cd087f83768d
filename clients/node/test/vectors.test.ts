/** The vectors that every client library shares. */

import { deepEqual, equal, throws } from "node:assert/strict";
import { test } from "node:test";

import { backoff, EXPONENTIAL, Retrier, TIERED } from "../src/index.ts";
import { consumedOf, errorOf, expected, load, policyOf, shown } from "./support.ts";

const vectors = load("../../vectors.json");

for (const { name, initial_ms, factor, cap_ms, count, delays_ms } of vectors.backoffs) {
  test(name, () => deepEqual(backoff(initial_ms, factor, cap_ms, count).delaysMs, delays_ms));
}

test("the named policies", () => {
  const { tiered, exponential } = vectors.policies;
  deepEqual([TIERED, EXPONENTIAL], [tiered, exponential].map(policyOf));
});

for (const each of vectors.cases) {
  test(each.name, (t) => {
    t.mock.method(Date, "now", () => each.now_ms);
    const retrier = new Retrier({
      group: each.group,
      policy: policyOf(each.policy),
      prefix: each.prefix,
      requestIdHeader: each.request_id_header,
      tiers: each.tiers?.map((tier) => [tier.delay_ms, tier.topic]),
    });
    const [message, error] = [consumedOf(each.record), errorOf(each.error)];
    if (each.skip) {
      equal(retrier.read(message), undefined);
      throws(() => retrier.wrap(message, error), /another group/);
      return;
    }
    const { request_id: requestId, timestamp_ms: timestampMs, ...same } = each.delivery;
    deepEqual(retrier.read(message), { ...same, requestId, timestampMs });
    const outgoing = retrier.wrap(message, error);
    deepEqual(shown([outgoing]), expected(each));
    equal(outgoing.kind === "dead", each.publish.topic.endsWith("-dlq"));
  });
}
