// Replays and discards, with their progress.

import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { describeFilter } from "./filters.js";
import { count, duration, perSecond, plural, words } from "./format.js";
import { href } from "./router.js";
import { badge, button, emptyState, heading, meter, notice } from "./widgets.js";

/** @typedef {import("./view.js").View} View */

const JOBS_MAX = 50;
const LINGER_MS = 10_000;
const LINGER_AFTER_FAILURE_MS = 300_000;

/** @param {Job} job */
const isActive = ({ state }) => state === "counting" || state === "running";

/** @param {Job} job @returns {Tone} */
function toneOf(job) {
  if (job.failed || job.skipped || job.problem) return "warn";
  return isActive(job) ? "accent" : job.state === "done" ? "good" : "neutral";
}

/** @param {View} view @param {Job} job */
function jobRow(view, job) {
  const cancel = () =>
    view.act(async () => {
      /** @type {Job} */
      const ended = await call("POST", `jobs/${encodeURIComponent(job.id)}/cancel`, { body: {} });
      if (ended.state === "done") throw new Error(`The ${job.action} had already finished.`);
      const gone = `${count(ended.done)} done and ${count(ended.on_way)} on the way`;
      return `The ${job.action} is cancelled, with ${gone}. The rest stay dead letters.`;
    });
  const progress = [
    `${count(job.done)} of ${count(job.total)}`,
    job.skipped > 0 && `${count(job.skipped)} resolved by someone else, or dead again`,
    job.failed > 0 && `${count(job.failed)} failed`,
    job.target && `to ${job.target}`,
    job.rate_per_s && `at ${perSecond(job.rate_per_s)}`,
    isActive(job) && job.eta_ms && `${duration(job.eta_ms)} left`,
  ];
  const bar = {
    role: "progressbar",
    "aria-label": words(job.action),
    "aria-valuenow": job.done,
    "aria-valuemax": job.total,
  };
  return h(
    "li",
    { class: "job", "data-id": job.id },
    h(
      "div",
      "split",
      h(
        "div",
        "chips",
        h("strong", {}, words(job.action)),
        badge(words(job.state), toneOf(job)),
        describeFilter(job.filter, "Every dead letter", job.about),
      ),
      view.canChange && isActive(job) && button("Cancel", cancel, { kind: "small" }),
    ),
    h("div", bar, meter((job.done + job.skipped + job.failed) / job.total, toneOf(job))),
    h(
      "div",
      "split minor",
      h("span", {}, progress.filter(Boolean).join(" · ")),
      h("span", {}, `by ${job.by}, `, view.time(job.created_at_ms)),
    ),
    job.problem && notice("warn", job.problem),
  );
}

/** The jobs that run or have just ended. @param {View} view */
export function recentJobs(view) {
  const element = h("ul", { class: "card jobs", "aria-label": "Recent jobs" });
  /** @param {Job} job */
  const isRecent = (job) =>
    view.live.now() - (job.finished_at_ms ?? Infinity) <
    (toneOf(job) === "warn" ? LINGER_AFTER_FAILURE_MS : LINGER_MS);
  view.poll({
    everyMs: 1000,
    load: (signal) => call("GET", "jobs", { signal }),
    show(/** @type {Page<Job>} */ { items }) {
      const ended = items.filter((job) => !isActive(job) && isRecent(job)).slice(0, 2);
      const shown = items.filter((job) => isActive(job) || ended.includes(job));
      patch(
        element,
        shown.map((job) => jobRow(view, job)),
      );
    },
    fail: () => patch(element),
  });
  return element;
}

/** @param {View} view */
export function jobsView(view) {
  const list = view.region("jobs", { everyMs: 1000 }, (/** @type {Page<Job>} */ { items }) => {
    if (items.length) {
      const more = items.length - JOBS_MAX;
      return [
        h(
          "ul",
          "jobs",
          items.slice(0, JOBS_MAX).map((job) => jobRow(view, job)),
        ),
        more > 0 && h("footer", "muted", `And ${plural(more, "older job")}.`),
      ];
    }
    const link = h("a", { class: "button", href: href("dead") }, "Go to the dead letters");
    return emptyState(
      "list",
      "No jobs yet",
      "Each replay or discard shows its progress here.",
      link,
    );
  });
  return [heading("Jobs", "Replays and discards, newest first"), h("section", "card", list)];
}
