// The cycle of a record as a diagram. Every figure and every dot comes from the service's counters.

import { h, patch } from "./dom.js";
import { count, perSecond } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./router.js";
import { badge, card, clipped, meter } from "./widgets.js";
import { wires } from "./wires.js";

/** @typedef {import("./live.js").Live} Live */
/** @typedef {(status: Status) => number} Counter */

const TOPICS_MAX = 4;
const TIERS_MAX = 6;

/**
 * @template {{topic: string}} Item
 * @typedef {object} Stop one topic, or all that have no room of their own
 * @property {string} id
 * @property {string} label
 * @property {string} [topic]
 * @property {(status: Status) => Item[]} items
 */

/**
 * @template {{topic: string}} Item
 * @param {string[]} topics
 * @param {number} max
 * @param {(status: Status) => Item[]} list
 * @returns {Stop<Item>[]}
 */
function stops(topics, max, list) {
  const own = topics.length > max ? topics.slice(0, max - 1) : topics;
  /** @type {Stop<Item>[]} */
  const result = own.map((topic) => ({
    id: topic,
    label: topic,
    topic,
    items: (status) => list(status).filter((item) => item.topic === topic),
  }));
  if (own.length < topics.length || !topics.length) {
    result.push({
      id: "",
      label: topics.length ? `${count(topics.length - own.length)} more topics` : "Your topics",
      items: (status) => list(status).filter((item) => !own.includes(item.topic)),
    });
  }
  return result;
}

/**
 * @template {{topic: string}} Item
 * @param {Stop<Item>} stop
 * @param {(item: Item) => number} value
 * @returns {Counter}
 */
const sum = (stop, value) => (status) =>
  stop.items(status).reduce((total, item) => total + value(item), 0);

/** The busiest topics first. @param {Status} status */
function sourcesOf(status) {
  /** @param {Status} status */
  const bySource = ({ targets }) => targets.map((route) => ({ ...route, topic: route.source }));
  const busiest = bySource(status).sort((a, b) => b.received + b.waiting - a.received - a.waiting);
  const topics = [...new Set(busiest.map(({ topic }) => topic))].filter(Boolean);
  return stops(topics, TOPICS_MAX, bySource).sort(
    (a, b) => Number(!a.id) - Number(!b.id) || a.id.localeCompare(b.id),
  );
}

/** @param {Status} status */
function tiersOf(status) {
  return stops(
    status.tiers.map(({ topic }) => topic),
    TIERS_MAX,
    ({ tiers }) => tiers,
  );
}

/** @param {ReturnType<typeof sourcesOf>[number]} source @param {Status} status */
function sourceNode(source, status) {
  const targets = source.items(status);
  const address = href("waiting", source.topic ? { topic: source.topic } : {});
  return h(
    "a",
    { class: "node", href: address, "data-id": `source ${source.id}` },
    clipped(source.label, "strong"),
    h(
      "span",
      "minor",
      targets.length
        ? `${count(sum(source, (t) => t.waiting)(status))} waiting `
        : "No failure yet",
      targets.some(({ paused }) => paused)
        ? badge("Paused", "warn")
        : targets.some(({ overdue }) => overdue) && badge("Overdue", "bad"),
    ),
  );
}

/** @param {ReturnType<typeof tiersOf>[number]} tier @param {Status} status */
function tierNode(tier, status) {
  const waiting = sum(tier, (item) => item.waiting)(status);
  return h(
    "div",
    { class: "node tier", "data-id": `tier ${tier.id}` },
    clipped(tier.label, "mono"),
    h("strong", {}, count(waiting)),
    meter(waiting / status.totals.waiting, "accent"),
  );
}

/** @param {string} id @param {Tone} tone @param {import("./icons.js").IconName} name @param {string} title @param {number} rate @param {string} what */
function hubNode(id, tone, name, title, rate, what) {
  return h(
    "div",
    { class: `node hub ${id} ${rate > 0 ? tone : "neutral"}`, "data-id": id },
    h("span", "hub-title", icon(name), title),
    h("strong", {}, perSecond(rate)),
    h("span", "minor", what),
  );
}

/** @param {Live} live @param {Status} status */
function nodes(live, status) {
  const failing = live.rate(({ totals }) => totals.received + totals.dead);
  const releasing = live.rate(({ totals }) => totals.released);
  return [
    h(
      "div",
      "sources",
      h("h3", {}, "Source topics"),
      sourcesOf(status).map((source) => sourceNode(source, status)),
    ),
    hubNode("consumers", "warn", "alert", "Consumers", failing, "failing"),
    h(
      "div",
      "tiers",
      h("h3", {}, "Waiting in the delay tiers"),
      tiersOf(status).map((tier) => tierNode(tier, status)),
    ),
    hubNode("release", "good", "replay", "retryd", releasing, "sent back when due"),
    h(
      "a",
      {
        class: `node grave ${status.totals.dead_letters ? "bad" : ""}`,
        href: href("dead"),
        "data-id": "dead",
      },
      h(
        "span",
        {},
        h("span", "strong", "Dead letters"),
        clipped(status.dead_letter_topic, "minor"),
      ),
      h("strong", {}, count(status.totals.dead_letters)),
    ),
  ];
}

/** @param {Live} live @param {Status} status @returns {import("./wires.js").Wire[]} */
function links(live, status) {
  /** @param {string} from @param {string} to @param {Tone} tone @param {Counter} counter */
  const link = (from, to, tone, counter) => ({
    from,
    to,
    tone,
    isReturn: from === "release",
    isBusy: live.rate(counter) > 0,
    records: live.growth(counter),
  });
  return [
    ...sourcesOf(status).flatMap((source) => [
      link(
        `source ${source.id}`,
        "consumers",
        "warn",
        sum(source, (t) => t.received + t.dead),
      ),
      link(
        "release",
        `source ${source.id}`,
        "good",
        sum(source, (t) => t.released),
      ),
    ]),
    ...tiersOf(status).flatMap((tier) => [
      link(
        "consumers",
        `tier ${tier.id}`,
        "warn",
        sum(tier, (t) => t.received),
      ),
      link(
        `tier ${tier.id}`,
        "release",
        "good",
        sum(tier, (t) => t.released),
      ),
    ]),
    link("consumers", "dead", "bad", ({ totals }) => totals.dead),
  ];
}

/** @param {import("./view.js").View} view */
export function flow({ live, signal }) {
  const grid = h("div", "flow-grid");
  const { element, show } = wires(grid, signal);
  live.watch(signal, (status) => {
    patch(grid, nodes(live, status));
    show(links(live, status));
  });
  const legend = [
    h("span", "legend warn", "Failed"),
    h("span", "legend good", "Released"),
    h("span", "legend bad", "Given up"),
  ];
  return card("Flow", legend, h("div", "flow", element, grid));
}
