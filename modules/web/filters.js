// The search box, and a chip for each filter in the address.

import { form, h } from "./dom.js";
import { words } from "./format.js";
import { icon } from "./icons.js";
import { REASONS } from "./reasons.js";
import { filterOf, go, href, without } from "./router.js";
import { clipped, emptyState, textInput } from "./widgets.js";

const MOMENT_HINT = "2h, or 2030-01-31T09:00:00Z";

/** The label and the hint of each filter. @type {Map<string, [string, string]>} */
const FIELDS = new Map([
  ["error", ["Error has", "Part of the last error"]],
  ["text", ["Payload has", "Part of the value"]],
  ["key", ["Key", "The whole key"]],
  ["request_id", ["Request id", "The whole request id"]],
  ["topic", ["Topic", "A topic's name"]],
  ["group", ["Group", "A consumer group's name"]],
  ["id", ["Record id", "The whole id"]],
  ["reason", ["Reason", "EXHAUSTED, NOT_RETRYABLE, …"]],
  ["since", ["Died since", MOMENT_HINT]],
  ["until", ["Died before", MOMENT_HINT]],
]);

export const DEAD_FILTERS = [...FIELDS.keys()];
export const WAITING_FILTERS = DEAD_FILTERS.slice(0, DEAD_FILTERS.indexOf("reason"));

/** @param {string} name */
const labelOf = (name) => FIELDS.get(name)?.[0] ?? words(name);

/** The errors of the causes that were listed last, by id. @type {Map<string, string>} */
let causeNames = new Map();

/** Lets a chip name a cause by its error. @param {Cause[]} causes */
export function rememberCauses(causes) {
  causeNames = new Map(causes.map(({ id, error_pattern }) => [id, error_pattern]));
}

/** @param {string} name @param {string} value @param {Child} [extra] */
function chip(name, value, extra) {
  const text = clipped((name === "cause" && causeNames.get(value)) || value || "(none)");
  return h("span", "chip", h("span", "muted", labelOf(name)), text, extra);
}

/** @param {Filter} filter @param {string} everything the words for an empty filter */
export function describeFilter(filter, everything) {
  const chips = Object.entries(filter).map(([name, value]) => chip(name, value));
  return h("div", "chips", chips.length ? chips : h("span", "chip", everything));
}

/** @param {Route} route */
export const isFiltered = (route) => Object.keys(filterOf(route)).length > 0;

/** @param {Route} route */
export function noMatch(route) {
  const clear = h("a", { class: "button", href: href(route.path) }, "Clear the filters");
  return emptyState("search", "Nothing matches", "No record passes all of these filters.", clear);
}

/** @param {string} name @param {Status | undefined} status */
function suggestions(name, status) {
  if (name === "reason") return [...REASONS.keys()];
  if (name !== "topic" && name !== "group") return [];
  return [
    ...new Set(status?.targets.map((route) => (name === "topic" ? route.source : route[name]))),
  ].slice(0, 100);
}

/** @param {import("./view.js").View} view @param {string[]} names */
export function filterBar({ route, live }, names) {
  const params = without(route.params, "cursor");
  const known = h("datalist", { id: "suggestions" });
  const input = textInput({ "aria-label": "Search", "aria-keyshortcuts": "/", list: known.id });
  const select = h(
    "select",
    { "aria-label": "Search in", onchange: suggest },
    names.map((name) => h("option", { value: name }, labelOf(name))),
  );

  function suggest() {
    input.placeholder = FIELDS.get(select.value)?.[1] ?? "";
    const values = suggestions(select.value, live.status);
    known.replaceChildren(...values.map((value) => h("option", { value })));
  }
  suggest();

  function submit() {
    const value = input.value.trim();
    // The causes could show nothing until every payload has been read.
    const isSlow = value && select.value === "text" && route.path === "dead";
    go(
      isSlow ? "dead/records" : route.path,
      value ? { ...params, [select.value]: value } : without(params, select.value),
    );
  }

  const chips = Object.entries(filterOf(route)).map(([name, value]) => {
    const remove = {
      href: href(route.path, without(params, name)),
      "aria-label": `Remove the filter ${labelOf(name)}`,
    };
    return chip(name, value, h("a", remove, icon("close")));
  });
  const apply = h("button", { "aria-label": "Apply the filter" }, icon("search"));
  return h(
    "div",
    "filters",
    form({ class: "search", role: "search" }, submit, select, input, known, apply),
    chips,
  );
}
