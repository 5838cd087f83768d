// The demo's two comparisons: the same records, read with a feature and without it.

import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./router.js";
import { badge, card, figure } from "./widgets.js";

/** @param {string} title @param {string} group @param {Child} aside @param {Child[]} body */
function twin(title, group, aside, ...body) {
  const name = h("a", { class: "minor", href: href("waiting", { group }) }, group);
  return h(
    "div",
    { class: "twin", role: "group", "aria-label": title },
    h("div", "split", h("div", "inline", h("strong", {}, title), name), aside),
    body,
  );
}

/** @param {Demo} demo @param {Status | undefined} status */
export function outageCard({ outage, database_down }, status) {
  const hint = outage.some(({ failed_calls }) => failed_calls)
    ? `The same orders, in the ${database_down ? "present" : "latest"} outage`
    : "Switch the database off for half a minute";
  const twins = outage.map(({ group, says_unavailable, failed_calls, dead_letters }) => {
    const targets = status?.targets.filter((target) => target.group === group) ?? [];
    const waiting = targets.reduce((sum, target) => sum + target.waiting, 0);
    return twin(
      says_unavailable ? "With Unavailable" : "With backoff alone",
      group,
      null,
      h(
        "div",
        "costs",
        figure("Failed calls", count(failed_calls)),
        h("div", dead_letters ? "bad" : "", figure("Dead letters", count(dead_letters))),
        figure("Waiting", count(waiting)),
      ),
    );
  });
  return card("An outage", h("span", "minor", hint), twins);
}

/** @param {DemoTimeline["calls"]} calls */
function callList(calls) {
  const items = calls.map(({ sequence, event, saved }, index) => {
    const before = calls.slice(0, index).filter((call) => call.saved && call.sequence < sequence);
    const isEarly = saved && before.length < sequence - 1;
    const [tone, outcome] = isEarly ? ["bad", "too soon"] : saved ? ["good"] : ["warn", "failed"];
    return h(
      "li",
      `badge ${tone}`,
      icon(isEarly ? "alert" : saved ? "check" : "replay"),
      [sequence, event, outcome].filter(Boolean).join(" "),
    );
  });
  return h("ol", "chips calls", items);
}

/** @param {Demo} demo */
export function accountCard({ account: { key, timelines } }) {
  const twins = timelines.map(({ group, ordered, calls, accounts, disordered }) =>
    twin(
      ordered ? "With order" : "Without order",
      group,
      badge(
        `${count(disordered)} of ${plural(accounts, "account")} out of order`,
        disordered ? "bad" : "neutral",
      ),
      callList(calls),
    ),
  );
  const hint = key ? `The same four events of ${key}` : "It shows once an event has failed";
  return card("An account's timeline", h("span", "minor", hint), twins);
}
