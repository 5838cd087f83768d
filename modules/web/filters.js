// The search box, and a chip for each filter in the address.

import { oneLine } from "./bytes.js";
import { form, h } from "./dom.js";
import { words } from "./format.js";
import { icon } from "./icons.js";
import { REASONS } from "./reasons.js";
import { filterOf, go, href, without } from "./router.js";
import { clipped, emptyState, textInput } from "./widgets.js";

const SUBJECTS_MAX = 2000;
const MOMENT_HINT = "2h, 2030-01-31 or 2030-01-31T09:00:00Z";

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

/**
 * What the causes and records that were shown last are, by the filter that selects each.
 * @type {Map<string, About>}
 */
const subjects = new Map();

/** @param {string} name @param {string} value @param {About} about */
function remember(name, value, about) {
  subjects.delete(`${name} ${value}`);
  subjects.set(`${name} ${value}`, about);
  if (subjects.size > SUBJECTS_MAX) subjects.delete(subjects.keys().next().value ?? "");
}

export const forgetSubjects = () => subjects.clear();

/** A record has a key, and a cause has none. @param {About} about @returns {[string, string][]} */
function partsAbout({ error, topic, group, key }) {
  /** @type {[string, string][]} */
  const place = [
    ["Topic", topic],
    ["Group", group || "every group"],
  ];
  return key === undefined
    ? [["Cause", error], ...place]
    : [["Key", oneLine(key)], ...place, ["Error", error]];
}

/** Lets a chip name a cause by its error, topic and group. @param {Cause[]} causes */
export function rememberCauses(causes) {
  for (const { id, error_pattern, error_type, topic, group } of causes) {
    remember("cause", id, { error: error_pattern || error_type, topic, group });
  }
}

/** Likewise for records, with their keys. @param {(Pending | Dead)[]} records */
export function rememberRecords(records) {
  for (const record of records) {
    const about = { error: record.error ?? "", topic: record.topic, group: record.group };
    const [name, value] = "ref" in record ? ["ref", record.ref] : ["id", record.id];
    remember(name, value, { ...about, key: record.key });
    if ("cause" in record && !subjects.has(`cause ${record.cause}`)) {
      remember("cause", record.cause, about);
    }
  }
}

/** @param {string} name @param {string} value @param {About | null} [told] by the service @returns {[string, string][]} */
function partsOf(name, value, told) {
  const about = (["cause", "id", "ref"].includes(name) && told) || subjects.get(`${name} ${value}`);
  const text = name === "group" ? value || "every group" : value;
  return about ? partsAbout(about) : [[labelOf(name), text]];
}

/** @param {[string, string]} part @param {Child} [extra] */
function chip([label, text], extra) {
  return h("span", "chip", h("span", "muted", label), clipped(text || "(none)"), extra);
}

/** @param {Filter} filter @param {string} everything the words for an empty filter @param {About | null} [about] */
export function describeFilter(filter, everything, about) {
  const parts = Object.entries(filter).flatMap(([name, value]) => partsOf(name, value, about));
  const chips = [...new Map(parts.map((part) => [part.join(), part])).values()].map((part) =>
    chip(part),
  );
  return h("div", "chips", chips.length ? chips : h("span", "chip", everything));
}

/** @param {Route} route */
export const isFiltered = (route) => Object.keys(filterOf(route)).length > 0;

/** For an empty list that has filters, or is a later page. @param {Route} route */
export function noMatch(route) {
  if (route.params.cursor) {
    const address = href(route.path, without(route.params, "cursor"));
    const first = h("a", { class: "button", href: address }, "First page");
    return emptyState("list", "This page is past the end", "Its records have gone.", first);
  }
  const clear = h("a", { class: "button", href: href(route.path) }, "Clear the filters");
  // A key that its schema shows as JSON is found among the payloads.
  const { key, ...others } = route.params;
  const decoded =
    key &&
    route.path.startsWith("dead") &&
    h(
      "a",
      { href: href("dead/records", { ...others, text: key }) },
      "Look in the payloads instead",
    );
  const text = "No record passes all of these filters.";
  return emptyState("search", "Nothing matches", text, clear, decoded);
}

/** @param {string} name @param {Status | undefined} status */
function suggestions(name, status) {
  if (name === "reason") return [...REASONS.keys()];
  if (name !== "topic" && name !== "group") return [];
  return [
    ...new Set(status?.targets.map((route) => (name === "topic" ? route.source : route[name]))),
  ].slice(0, 100);
}

/** @param {string} name @param {string} typed */
function valueOf(name, typed) {
  // The spaces at a key's ends are part of it.
  if (name === "key") return typed;
  const text = typed.trim();
  // A date starts at midnight where the page is read, as the page's own times do.
  const isDate = (name === "since" || name === "until") && /^\d{4}-\d\d-\d\d$/.test(text);
  const midnight = new Date(`${text}T00:00`);
  return isDate && midnight.getDate() === Number(text.slice(-2)) ? midnight.toISOString() : text;
}

/** The field that was searched last. */
let lastField = "";

/** @param {import("./view.js").View} view @param {string[]} all */
export function filterBar({ route, live, session }, all) {
  const names = all.filter((name) => session.sees_payloads || (name !== "key" && name !== "text"));
  const params = without(route.params, "cursor");
  const known = h("datalist", { id: "suggestions" });
  const input = textInput({ "aria-label": "Search", "aria-keyshortcuts": "/", list: known.id });
  const select = h(
    "select",
    { "aria-label": "Search in", onchange: suggest },
    names.map((name) => h("option", { value: name, selected: name === lastField }, labelOf(name))),
  );

  function suggest() {
    input.placeholder = FIELDS.get(select.value)?.[1] ?? "";
    const values = suggestions(select.value, live.status);
    known.replaceChildren(...values.map((value) => h("option", { value })));
  }
  suggest();

  function submit() {
    lastField = select.value;
    const value = valueOf(select.value, input.value);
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
    const part = name === "cause" && partsOf(name, value)[0];
    const text = name === "group" ? value || "every group" : value;
    return chip(part || [labelOf(name), text], h("a", remove, icon("close")));
  });
  const apply = h("button", { "aria-label": "Apply the filter" }, icon("search"));
  return h(
    "div",
    "filters",
    form({ class: "search", role: "search" }, submit, select, input, known, apply),
    chips,
  );
}
