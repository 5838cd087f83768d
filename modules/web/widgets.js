// Small pieces that many views use.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./icons.js").IconName} IconName */

/** The buttons whose work is under way. @type {WeakSet<EventTarget>} */
const busy = new WeakSet();

/** @param {() => unknown} work @returns {(event: Event) => Promise<void>} */
function oneAtATime(work) {
  return async ({ currentTarget: element }) => {
    if (!element || busy.has(element)) return;
    busy.add(element);
    try {
      await work();
    } finally {
      busy.delete(element);
    }
  };
}

/** The first click of two may have put another button under the pointer. @param {MouseEvent} event */
export function ignoreSecondClick(event) {
  const isControl = event.target instanceof Element && event.target.closest("button, .row-link");
  if (event.detail < 2 || !isControl) return;
  event.preventDefault();
  event.stopPropagation();
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: IconName, kind?: string, key?: string}} [options] `kind` is any of primary,
 *   danger, small and quiet; `key` is a keyboard shortcut
 */
export function button(label, onclick, { icon: name, kind = "", key } = {}) {
  return h(
    "button",
    {
      type: "button",
      class: `button ${kind}`,
      onclick: oneAtATime(onclick),
      "aria-keyshortcuts": key,
    },
    name && icon(name),
    label,
  );
}

/** @param {IconName} name @param {string} label @param {() => unknown} onclick @param {string} [key] */
export function iconButton(name, label, onclick, key) {
  const props = { "aria-label": label, title: label, "aria-keyshortcuts": key, onclick };
  return h("button", { type: "button", class: "button quiet square", ...props }, icon(name));
}

/** @param {string} text @param {Tone} [tone] @param {string} [title] */
export function badge(text, tone = "neutral", title) {
  return h("span", { class: `badge ${tone}`, title }, text);
}

/** One line of someone else's text, cut to fit. @param {string} text @param {string} [classes] */
export function clipped(text, classes = "") {
  return h("span", { class: `clipped ${classes}`, title: text }, text.replace(/[\r\n]+/g, " "));
}

/** A topic above its consumer group. @param {string} topic @param {string} group */
export function topicAndGroup(topic, group) {
  return [clipped(topic || "unknown topic", "strong"), clipped(group || "every group", "minor")];
}

/** @param {number} fraction @param {Tone} tone */
export function meter(fraction, tone) {
  return h("span", { class: `meter ${tone}`, "--fraction": Math.min(1, fraction || 0) });
}

/** @param {string} label @param {string} value @param {Child} [note] */
export function figure(label, value, note) {
  return h("div", "figure", h("h3", {}, label), h("p", "headline", value), note);
}

/** @param {string} title @param {Child} summary @param {Child[]} actions */
export function heading(title, summary, ...actions) {
  return h(
    "div",
    "heading",
    h("div", {}, h("h1", { tabindex: -1 }, title), h("p", "muted", summary)),
    h("div", "actions", actions),
  );
}

/** @param {string} title @param {Child} aside @param {Child[]} body */
export function card(title, aside, ...body) {
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div", "actions", aside)),
    body,
  );
}

/** @param {IconName} name @param {string} title @param {string} text @param {Child[]} actions */
export function emptyState(name, title, text, ...actions) {
  return h(
    "div",
    "empty",
    h("span", `emblem ${name === "alert" ? "bad" : name === "check" ? "good" : ""}`, icon(name)),
    h("h3", {}, title),
    h("p", "muted", text),
    actions,
  );
}

export function skeleton() {
  const props = { class: "skeleton", role: "status", "aria-label": "Loading", "data-id": "wait" };
  return h("div", props, h("span"), h("span"), h("span"));
}

/** @param {Tone} tone @param {Child[]} children */
export function notice(tone, ...children) {
  const name = tone === "warn" || tone === "bad" ? "alert" : "info";
  return h("div", `notice ${tone}`, icon(name), h("div", {}, children));
}

/** Goes above a list. @param {{incomplete?: string | null}} list */
export function incompleteNotice({ incomplete }) {
  return incomplete && notice("warn", `This list is incomplete, because ${incomplete}.`);
}

/** @param {string} label @param {HTMLElement} control @param {string} hint */
export function field(label, control, hint) {
  return h("label", "field", h("span", "label", label), control, h("span", "minor", hint));
}

/** For a field that takes a topic. @param {Session} session @param {string} hint */
export const topicHint = ({ topics }, hint) => (topics ? `${hint} Yours are ${topics}.` : hint);

/** @param {Props} props */
export function textInput(props) {
  return h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });
}

/** Names and their values; a pair without a value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h(
    "dl",
    "facts",
    pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** Links that choose one of a few views. @param {[string, string, boolean][]} links label, address, whether current */
export function tabs(links) {
  return h(
    "div",
    "segments",
    links.map(([label, href, isCurrent]) =>
      h("a", { href, "aria-current": isCurrent && "true" }, label),
    ),
  );
}
