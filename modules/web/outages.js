// The dependencies that records wait for, above every view.

import { call, messageOf } from "./api.js";
import { toast } from "./dialog.js";
import { h } from "./dom.js";
import { count, duration, moment, plural, relative } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./router.js";
import { button, clipped, meter } from "./widgets.js";

/** @typedef {import("./live.js").Live} Live */

const DEPENDENCIES_AT_FIRST = 2;
const GROUPS_AT_FIRST = 3;
const PATIENCE_WARNING_MS = 3_600_000;

let showsAll = false;

/** @param {Outage} outage */
export const isDown = ({ state }) => state === "down";

/** One list for each dependency. One with no name is its group's alone. @param {Outage[]} outages */
export function byDependency(outages) {
  const lists = Map.groupBy(outages, ({ dependency, group }) =>
    dependency ? `named ${dependency}` : `of ${group}`,
  );
  return [...lists].sort(([, a], [, b]) => Number(b.some(isDown)) - Number(a.some(isDown)));
}

/** @param {Live} live @param {Outage} outage */
async function probe(live, { dependency, group }) {
  try {
    const body = dependency ? { dependency } : { dependency, group };
    /** @type {{probes: number}} */
    const { probes } = await call("POST", "outages/probe", { body });
    if (probes) toast(`Sent ${plural(probes, "probe")}.`, "good");
    else toast("No probe was sent: the records are paused, or on their way already.", "bad");
  } catch (error) {
    toast(messageOf(error), "bad");
  }
  live.refresh();
}

/** @param {Live} live @param {Outage} outage */
function progress(live, outage) {
  const { group, waiting, recovered, next_probe_ms, eta_ms, patience_ends_ms } = outage;
  if (!isDown(outage)) {
    const bar = {
      role: "progressbar",
      "aria-label": `Recovery of ${group}`,
      "aria-valuenow": recovered,
      "aria-valuemax": recovered + waiting,
    };
    const left = eta_ms ? `, about ${duration(Math.max(1000, eta_ms))} left` : "";
    return [
      h("span", {}, `${count(recovered)} through${left}`),
      h("span", bar, meter(recovered / (recovered + waiting), "good")),
    ];
  }
  const patienceMs = patience_ends_ms - live.now();
  const next =
    next_probe_ms === null
      ? "no probe can go now"
      : `next probe ${relative(Math.max(0, next_probe_ms - live.now()))}`;
  return [
    h("span", {}, next),
    patienceMs < PATIENCE_WARNING_MS &&
      h("strong", {}, `patience ${patienceMs > 0 ? "runs" : "ran"} out ${relative(patienceMs)}`),
  ];
}

/** @param {Live} live @param {Outage} outage */
function groupRow(live, outage) {
  const { group, waiting } = outage;
  return h(
    "li",
    { "data-id": group },
    h("a", { href: href("waiting", { group }) }, clipped(group || "every group")),
    h("span", {}, `${count(waiting)} waiting`),
    progress(live, outage),
  );
}

/** @param {Live} live @param {boolean} canChange @param {[string, Outage[]]} entry oldest first */
function dependencyCard(live, canChange, [id, outages]) {
  const down = outages.find(isDown);
  const [first] = outages;
  if (!first) return null;
  const name = first.dependency || `What ${first.group || "every group"} needs`;
  const shown = showsAll ? outages : outages.slice(0, GROUPS_AT_FIRST);
  const began = `began ${relative(Math.min(-1000, first.since_ms - live.now()))}`;
  return h(
    "section",
    { class: `outage ${down ? "bad" : "good"}`, "aria-label": `Outage: ${name}`, "data-id": id },
    icon(down ? "alert" : "check"),
    h(
      "div",
      "title",
      h("h2", {}, `${name} is ${down ? "unavailable" : "back"}`),
      h(
        "time",
        { class: "muted", title: moment(first.since_ms) },
        down ? began : `the outage ${began}`,
      ),
    ),
    canChange && down && button("Probe now", () => probe(live, down), { kind: "small" }),
    down && h("p", { class: "mono", title: down.error }, down.error),
    h(
      "ul",
      {},
      shown.map((outage) => groupRow(live, outage)),
    ),
  );
}

/** @param {Live} live @param {boolean} canChange */
export function outageCards(live, canChange) {
  const { items, has_more } = live.outages;
  const all = byDependency(items);
  const isLong =
    all.length > DEPENDENCIES_AT_FIRST || all.some(([, list]) => list.length > GROUPS_AT_FIRST);
  showsAll &&= isLong;
  function toggle() {
    showsAll = !showsAll;
    live.refresh();
  }
  const label = showsAll
    ? "Show fewer"
    : `Show ${has_more ? "the oldest" : "all"} ${plural(items.length, "outage")}`;
  return [
    (showsAll ? all : all.slice(0, DEPENDENCIES_AT_FIRST)).map((entry) =>
      dependencyCard(live, canChange, entry),
    ),
    isLong && h("div", { "data-id": "more" }, button(label, toggle, { kind: "small" })),
  ];
}
