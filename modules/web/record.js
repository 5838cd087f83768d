// What the pages of a waiting record and of a dead letter have in common.

import { h } from "./dom.js";
import { count, duration, moment, plural, size } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./router.js";
import { card, facts } from "./widgets.js";

const MESSAGE_CHARS_MAX = 1 << 14;
const DELAYS_MAX = 12;

/** @param {[string, string][]} links label and address */
export function breadcrumbs(links) {
  return h(
    "nav",
    { class: "breadcrumbs", "aria-label": "Breadcrumbs" },
    links.map(([label, address]) => [h("a", { href: address }, label), icon("chevron")]),
  );
}

/** @param {Tone} tone @param {string} title @param {Child} when @param {Child[]} details */
export function event(tone, title, when, ...details) {
  const top = h("div", "split", h("strong", {}, title), h("span", "minor", when));
  return h("li", tone, top, details);
}

/** @param {Detail["failures"][number]} failure */
function errorText({ type, message }) {
  const [first = "", ...rest] = message.slice(0, MESSAGE_CHARS_MAX).split("\n");
  const trace = h("pre", "code", rest.join("\n"));
  return [
    h("p", "mono", type && h("span", "error-type", `${type} `), first),
    rest.length > 0 && h("details", {}, h("summary", {}, plural(rest.length, "more line")), trace),
  ];
}

/**
 * A record keeps its first failure and its latest few, so they are numbered from the end.
 * @param {import("./view.js").View} view
 * @param {Detail} record
 * @param {number} lastRetry the number of the retry that failed last
 */
function failures(view, { failures }, lastRetry) {
  return failures.map((failure, index) => {
    const before = failures[index - 1];
    const gap = before && `${duration(Math.max(0, failure.at_ms - before.at_ms))} later · `;
    const retry = lastRetry - (failures.length - 1 - index);
    const again = retry > 0 ? `Retry ${count(retry)} failed` : "Failed again";
    const title = index === 0 ? "First failure" : again;
    return event("warn", title, [gap, view.time(failure.at_ms)], errorText(failure));
  });
}

/**
 * @param {import("./view.js").View} view
 * @param {Detail} record
 * @param {number} lastRetry
 * @param {Child} ending
 */
export function timelineCard(view, record, lastRetry, ending) {
  const { topic, partition, offset, timestamp_ms } = record.original;
  const place = [
    topic,
    partition !== null && `partition ${partition}`,
    offset !== null && `offset ${offset}`,
  ];
  const produced = event(
    "neutral",
    "Produced",
    timestamp_ms !== null && view.time(timestamp_ms),
    h("p", "muted", place.filter(Boolean).join(" · ")),
  );
  const isPartial = record.failures.length > 0 && lastRetry >= record.failures.length;
  return card(
    "Timeline",
    isPartial && h("span", "minor", "The first failure and the latest few"),
    h("ol", "body timeline", produced, failures(view, record, lastRetry), ending),
  );
}

/** @param {number[]} delays */
export function delayList(delays) {
  const more = delays.length > DELAYS_MAX ? ` and ${count(delays.length - DELAYS_MAX)} more` : "";
  return delays.slice(0, DELAYS_MAX).map(duration).join(", ") + more;
}

/** @param {Summary & Detail & {edit?: Draft | null}} record @param {string} list the path of its list @param {[string, Child][]} extra */
export function factsCard(record, list, extra) {
  /** @param {string} name @param {string | null} value */
  const link = (name, value) => value && h("a", { href: href(list, { [name]: value }) }, value);
  const { timestamp_ms } = record.original;
  return card(
    "Details",
    null,
    h(
      "div",
      "body details",
      facts([
        ["Id", h("span", "mono", record.id)],
        ["Target", record.edit?.target ?? record.target],
        ["Group", link("group", record.group) || "every group"],
        ["Request id", link("request_id", record.request_id)],
        ["Attempt", count(record.attempt)],
        ["Replays", count(record.replays)],
        ["Size", size(record.size_bytes)],
        ["Produced", timestamp_ms !== null && moment(timestamp_ms)],
        ...extra,
      ]),
    ),
  );
}
