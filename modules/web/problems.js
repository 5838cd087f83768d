// What is wrong, above every view.

import { h, patch } from "./dom.js";
import { plural, timeOfDay, words } from "./format.js";
import { currentRoute, href } from "./router.js";
import { notice } from "./widgets.js";

/** The headline, the tone and the section to look in. @type {Map<string, [string, Tone, string?]>} */
const PROBLEMS = new Map([
  ["not_ready", ["Not ready", "warn"]],
  ["broker_away", ["The broker is away", "bad"]],
  ["topic_unsafe", ["A topic can lose records", "bad"]],
  ["progress_unusable", ["A takeover would repeat records", "bad"]],
  ["partitions_missing", ["An instance does not answer", "bad", "instances"]],
  ["fleet_unusable", ["Instances cannot ask one another", "bad"]],
  ["store_full", ["The store is full", "bad", "instances"]],
  ["store_nearly_full", ["The store is nearly full", "warn", "instances"]],
  ["overdue", ["Overdue", "bad", "waiting"]],
  ["paused", ["Paused", "warn", "waiting"]],
  ["target_failing", ["A target is failing", "bad", "waiting"]],
  ["stuck_dead_letters", ["Dead letters are stuck", "bad", "waiting"]],
  ["dead_letters_unindexed", ["Some dead letters are not listed", "warn"]],
]);

/** @param {string} code @returns {[string, Tone, string?]} */
const describe = (code) => PROBLEMS.get(code) ?? [words(code), "warn"];

/** @param {import("./live.js").Live} live @returns {[string, Tone]} */
export function health({ status, error }) {
  if (error) return ["Offline", "bad"];
  if (!status) return ["Connecting", "neutral"];
  if (!status.problems.length) return ["Healthy", "good"];
  const isBad = status.problems.some(({ code }) => describe(code)[1] === "bad");
  return [plural(status.problems.length, "problem"), isBad ? "bad" : "warn"];
}

/** @param {import("./live.js").Live} live */
function notices({ status, error }) {
  if (error) {
    const age = status ? ` The figures are from ${timeOfDay(status.now_ms)}.` : "";
    return notice("bad", h("strong", {}, "No contact with retryd"), `${error}${age} Still trying.`);
  }
  return status?.problems.map(({ code, message }) => {
    const [title, tone, path] = describe(code);
    const link =
      path && path !== currentRoute().path && h("a", { href: href(path) }, `See ${path}`);
    return notice(tone, h("strong", {}, title), message, link);
  });
}

/** @param {import("./live.js").Live} live @param {AbortSignal} signal */
export function problems(live, signal) {
  const element = h("section", { class: "problems", "aria-label": "Problems" });
  live.onChange(signal, () => patch(element, notices(live)));
  return element;
}
