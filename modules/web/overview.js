// The first view: the flow, and charts of what the counters do.

import { call, messageOf } from "./api.js";
import { chart } from "./chart.js";
import { demoPanel } from "./demo.js";
import { h } from "./dom.js";
import { flow } from "./flow.js";
import { compact, count, duration, perSecond, plural, timeOfDay } from "./format.js";
import { HISTORY_MS } from "./live.js";

/** @typedef {import("./view.js").View} View */

const MINUTE_MS = 60_000;

/** @param {View} view @param {string} title @param {Tone} tone @param {keyof Counters} counter */
function rateChart({ live, signal }, title, tone, counter) {
  const { element, show } = chart(title, tone, "area");
  live.watch(signal, ({ now_ms, totals }) => {
    const knownMs = now_ms - (live.history[0]?.atMs ?? now_ms);
    const spanMs = Math.min(HISTORY_MS, Math.max(1, Math.ceil(knownMs / MINUTE_MS)) * MINUTE_MS);
    const latest = live.history.at(-1);
    show({
      points: live.history.map((sample) => ({
        x: 1 - (now_ms - sample.atMs) / spanMs,
        y: sample[counter],
        isAfterGap: sample.isAfterGap,
        label: `${perSecond(sample[counter])} at ${timeOfDay(sample.atMs)}`,
      })),
      ticks: [`${duration(spanMs)} ago`, duration(spanMs / 2), "now"],
      headline: latest ? perSecond(latest[counter]) : "–",
      note: `${compact(totals[counter])} since the start`,
    });
  });
  return element;
}

/** @param {View} view */
function latenessChart({ live, signal }) {
  const { element, show } = chart("Lateness of releases", "good", "bars");
  live.watch(signal, ({ lateness: { bounds_ms: bounds, counts, sum_ms } }) => {
    const total = counts.reduce((sum, value) => sum + value, 0);
    /** @param {number} index */
    const range = (index) =>
      index < bounds.length
        ? `within ${duration(bounds[index] ?? 0)}`
        : `over ${duration(bounds.at(-1) ?? 0)}`;
    let seen = 0;
    const percentile = counts.findIndex((value) => (seen += value) >= 0.99 * total);
    const slowest = percentile < bounds.length ? "99%" : "More than 1%";
    show({
      points: counts.map((y, index) => ({
        x: (index + 0.5) / counts.length,
        y,
        label: `${count(y)} ${range(index)}`,
      })),
      ticks: counts.map((_, index) => (index % 2 ? "" : duration(bounds[index] ?? 0))),
      headline: total ? `${slowest} ${range(percentile)}` : "No releases yet",
      note: total ? `mean ${duration(sum_ms / total)} since the start` : "",
    });
  });
  return element;
}

/** @param {View} view */
function upcomingChart(view) {
  const { element, show } = chart("Due in the next hour", "accent", "bars");
  view.poll({
    everyMs: 5000,
    load: (signal) => call("GET", "pending/upcoming", { signal }),
    show: (/** @type {Upcoming} */ { from_ms, step_ms, counts, overdue, later }) =>
      show({
        points: counts.map((y, index) => ({
          x: (index + 0.5) / counts.length,
          y,
          label: `${count(y)} from ${timeOfDay(from_ms + index * step_ms)}`,
        })),
        ticks: [0, 1, 2, 3, 4].map((quarter) =>
          quarter ? duration((quarter * counts.length * step_ms) / 4) : "now",
        ),
        headline: plural(
          counts.reduce((sum, value) => sum + value, 0),
          "record",
        ),
        note: `${count(overdue)} overdue, ${count(later)} later`,
      }),
    fail: (error) => show({ points: [], ticks: [], headline: "–", note: messageOf(error) }),
  });
  return element;
}

/** @param {View} view */
export function overview(view) {
  return [
    h("h1", { class: "unseen", tabindex: -1 }, "Overview"),
    view.session.is_demo && demoPanel(view),
    flow(view),
    h(
      "div",
      "charts",
      rateChart(view, "Failures to retry", "warn", "received"),
      rateChart(view, "Releases", "good", "released"),
      rateChart(view, "New dead letters", "bad", "dead"),
      upcomingChart(view),
      latenessChart(view),
    ),
  ];
}
