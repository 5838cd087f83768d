// The members of retryd's consumer group, and the partitions that each holds.

import { h, patch } from "./dom.js";
import { compact, count, duration, plural, size } from "./format.js";
import { icon } from "./icons.js";
import { card, clipped, emptyState, figure, heading, meter, notice } from "./widgets.js";

const PARTITIONS_MAX = 128;

/** @param {Status} status @param {Session} session */
function totalFigures(status, { topics, groups }) {
  const { totals, store, problems, now_ms, started_at_ms, version, instance } = status;
  const isTight = problems.some(({ code }) => code.startsWith("store_"));
  const fill = store.used_bytes / (store.used_bytes + store.room_bytes);
  /** @param {string} text */
  const note = (text) => h("span", "minor", text);
  return [
    figure("Waiting", count(totals.waiting), note(`${count(totals.overdue)} overdue`)),
    // A team is not told these, which cannot be counted by topic or group.
    !(topics || groups) && [
      figure("Unread", count(totals.unread), note("still to fetch from Kafka")),
      figure("Store", size(store.used_bytes), [
        note(`room for ${size(store.room_bytes)} more`),
        meter(fill, isTight ? "bad" : "accent"),
      ]),
    ],
    figure("Up for", duration(now_ms - started_at_ms), note(`${instance}, version ${version}`)),
  ];
}

/** @param {Partition} partition @param {Status | undefined} status */
function partitionChip({ topic, partition }, status) {
  const own = status?.partitions.find((p) => p.topic === topic && p.partition === partition);
  const title = own && `${count(own.waiting)} waiting, ${count(own.unread)} unread`;
  return h(
    "li",
    { class: `partition ${own?.waiting ? "accent" : "neutral"}`, title },
    `#${partition}`,
    own && h("strong", {}, compact(own.waiting)),
  );
}

/** @param {Instance} instance @param {Status | undefined} status @param {string} idle the words for no partition */
function instanceCard({ id, name, host, partitions }, status, idle) {
  const byTopic = [...Map.groupBy(partitions, ({ topic }) => topic)].sort(([a], [b]) =>
    a.localeCompare(b),
  );
  const rows = byTopic.map(([topic, held]) => {
    const shown = held.toSorted((a, b) => a.partition - b.partition).slice(0, PARTITIONS_MAX);
    return h(
      "div",
      "holding",
      clipped(topic, "mono"),
      h(
        "ul",
        "chips",
        shown.map((partition) => partitionChip(partition, status)),
        held.length > shown.length &&
          h("li", "minor", `and ${count(held.length - shown.length)} more`),
      ),
    );
  });
  const note = "with the records that wait in each";
  return h(
    "section",
    { class: "card instance", "data-id": id, "aria-label": name },
    h("header", {}, h("h2", "inline", icon("server"), clipped(name)), clipped(host, "minor mono")),
    h("div", "body", rows.length ? rows : h("p", "muted", idle)),
    rows.length > 0 && h("footer", "minor", `${plural(partitions.length, "partition")}; ${note}`),
  );
}

/** @param {import("./view.js").View} view */
export function instancesView(view) {
  const figures = h("div", "figures");
  const summary = h("span");
  view.live.watch(view.signal, (status) => {
    patch(figures, totalFigures(status, view.session));
    patch(summary, `The members of the consumer group ${status.group} share the waiting records`);
  });
  const fail = (/** @type {unknown} */ error) => h("div", "card", view.failure(error));
  const list = view.region(
    "instances",
    { everyMs: 3000, fail },
    (/** @type {Instances} */ { items, is_rebalancing, problem }) => {
      if (!items.length) {
        return h(
          "div",
          "card",
          emptyState("server", "The group has no members", "It may be forming now."),
        );
      }
      const sorted = items.toSorted((a, b) => (a.name + a.id).localeCompare(b.name + b.id));
      const idle = is_rebalancing
        ? "It waits for its share."
        : "It holds no partition, and stands by.";
      const cards = sorted.map((instance) => instanceCard(instance, view.live.status, idle));
      const why = view.session.is_demo ? "the demo runs no other." : problem;
      return h(
        "div",
        "stack",
        problem && notice("neutral", h("strong", {}, "Only this instance is listed"), why),
        is_rebalancing &&
          notice("neutral", h("strong", {}, "The group is rebalancing"), "some may be missing."),
        h("div", "instances", cards),
      );
    },
  );
  return [heading("Instances", summary), card("All instances", null, figures), list];
}
