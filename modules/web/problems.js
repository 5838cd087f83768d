// What is wrong, above every view and the gravest first.

import { h, patch } from "./dom.js";
import { plural, timeOfDay, words } from "./format.js";
import { byDependency, isDown, outageCards } from "./outages.js";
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

/** @typedef {import("./live.js").Live} Live */

/** The keys that stay blocked until someone acts. @param {Live} live */
const stuckKeys = ({ blocked }) =>
  blocked.items.filter(({ blocker }) => blocker.kind === "dead" || blocker.kind === "gone");

/** @param {Live} live @returns {[string, Tone]} */
export function health(live) {
  const { status, error, outages } = live;
  if (error) return ["Offline", "bad"];
  if (!status) return ["Connecting", "neutral"];
  const down = byDependency(outages.items.filter(isDown)).length;
  const others = status.problems.length + Number(stuckKeys(live).length > 0);
  if (!others && down) return [plural(down, "outage"), "bad"];
  if (!others) return [outages.items.length ? "Recovering" : "Healthy", "good"];
  const isBad = down > 0 || status.problems.some(({ code }) => describe(code)[1] === "bad");
  return [plural(down + others, "problem"), isBad ? "bad" : "warn"];
}

/** @param {string} title @param {Tone} tone @param {string} message @param {string} [path] */
function problem(title, tone, message, path) {
  const link = path && path !== currentRoute().path && h("a", { href: href(path) }, `See ${path}`);
  return notice(tone, h("strong", {}, title), message, link);
}

/** @param {Live} live */
function stuckNotice(live) {
  const keys = stuckKeys(live);
  const waiting = keys.reduce((sum, key) => sum + key.waiting, 0);
  const title = `${live.blocked.has_more ? "At least " : ""}${plural(keys.length, "blocked key")}`;
  const message = `${plural(waiting, "record")} cannot go on until someone acts.`;
  return keys.length > 0 && problem(title, "warn", message, "blocked");
}

/** @param {Live} live @param {boolean} canChange */
function notices(live, canChange) {
  const { status, error } = live;
  if (error) {
    const age = status ? ` The figures are from ${timeOfDay(status.now_ms)}.` : "";
    return problem("No contact with retryd", "bad", `${error}${age} Still trying.`);
  }
  /** @param {Tone} wanted */
  const ofTone = (wanted) =>
    status?.problems.map(({ code, message }) => {
      const [title, tone, path] = describe(code);
      return tone === wanted && problem(title, tone, message, path);
    });
  return [ofTone("bad"), outageCards(live, canChange), stuckNotice(live), ofTone("warn")];
}

/** @param {Live} live @param {boolean} canChange @param {AbortSignal} signal */
export function problems(live, canChange, signal) {
  const element = h("section", { class: "problems", "aria-label": "Problems" });
  function update() {
    element.classList.toggle("brief", currentRoute().path !== "");
    patch(element, notices(live, canChange));
  }
  live.onChange(signal, update);
  addEventListener("hashchange", update, { signal });
  return element;
}
