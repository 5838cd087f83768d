// The difference that an edit makes.

import { indentJson, oneLine, textOf } from "./bytes.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { diffArrays } from "./jsdiff.js";

// Comparing takes time in the square of the length, so longer runs show as replaced whole.
const COMPARED_MAX = 600;
const MARKED_LINES_MAX = 20;
const RUN_LINES_MAX = 200;
const ROWS_MAX = 1000;
const PIECE_CHARS_MAX = 4000;
const CONTEXT_LINES = 3;

/** @typedef {{value: string[], added?: boolean, removed?: boolean}} Run */

/** @param {string[]} before @param {string[]} after @returns {Run[]} */
function compare(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const old = before.slice(head, before.length - tail);
  const fresh = after.slice(head, after.length - tail);
  const middle =
    old.length + fresh.length <= COMPARED_MAX
      ? diffArrays(old, fresh)
      : [
          { value: old, removed: true },
          { value: fresh, added: true },
        ];
  const ends = before.slice(before.length - tail);
  return [{ value: before.slice(0, head) }, ...middle, { value: ends }].filter(
    ({ value }) => value.length,
  );
}

/** @param {string} text */
function shorten(text) {
  const half = PIECE_CHARS_MAX / 2;
  return text.length > PIECE_CHARS_MAX ? `${text.slice(0, half)} … ${text.slice(-half)}` : text;
}

/** A line, with the words that the other lacks marked. @param {string} line @param {string} other */
function marked(line, other) {
  return compare(line.split(/\b/), other.split(/\b/))
    .filter(({ added }) => !added)
    .map(({ value, removed }) => h(removed ? "mark" : "span", {}, shorten(value.join(""))));
}

/** @param {number} lines @param {string} what */
const gap = (lines, what) => h("div", "gap", plural(lines, `${what} line`));

/** @param {Run} run @param {number} index @param {Run[]} runs */
function rows({ value, added, removed }, index, runs) {
  if (!added && !removed) {
    /** @param {string[]} lines */
    const plain = (lines) => lines.map((line) => h("div", {}, shorten(line)));
    const head = index > 0 ? CONTEXT_LINES : 0;
    const hidden = value.length - head - (index < runs.length - 1 ? CONTEXT_LINES : 0);
    if (hidden < 2) return plain(value);
    const rest = plain(value.slice(head + hidden));
    return [...plain(value.slice(0, head)), gap(hidden, "unchanged"), ...rest];
  }
  const partner = runs[added ? index - 1 : index + 1];
  const isPair = (added ? partner?.removed : partner?.added) && value.length <= MARKED_LINES_MAX;
  const others = isPair && partner?.value.length === value.length ? partner.value : [];
  const shown = value.slice(0, RUN_LINES_MAX).map((line, at) => {
    const other = others[at];
    return h(added ? "ins" : "del", {}, other === undefined ? shorten(line) : marked(line, other));
  });
  return value.length > shown.length ? [...shown, gap(value.length - shown.length, "more")] : shown;
}

/** JSON is compared indented, unless that would hide the change. @param {Bytes} before @param {Bytes} after */
function valueTexts(before, after) {
  const indented = [before, after].map((bytes) => indentJson(textOf(bytes) ?? ""));
  const [old, fresh] = indented;
  return old && fresh && old !== fresh ? [old, fresh] : [before, after].map(oneLine);
}

/** @param {Content["headers"]} headers */
function headerText(headers) {
  return headers.map(({ name, value }) => `${oneLine(name)}: ${oneLine(value)}`).join("\n");
}

/** What an edit starts from: the JSON, where a schema reads the bytes. @param {DeadRecord} record @returns {Draft} */
export function draftOf({ edit, original, target }) {
  const { key, value, headers, decoded } = edit ?? original;
  const [keyJson, valueJson] = [decoded?.key?.json, decoded?.value?.json];
  const isOwnText = decoded?.value?.format === "JSON";
  return {
    target: edit?.target || target,
    key: keyJson ? { text: keyJson } : key,
    value: valueJson ? { text: (!isOwnText && indentJson(valueJson)) || valueJson } : value,
    headers,
  };
}

/** @param {Draft} before @param {Draft} after */
export function changes(before, after) {
  /** @type {[string, string[]][]} */
  const parts = [
    ["Target", [before.target, after.target]],
    ["Key", [before.key, after.key].map(oneLine)],
    ["Value", valueTexts(before.value, after.value)],
    ["Headers", [before.headers, after.headers].map(headerText)],
  ];
  const blocks = parts
    .filter(([, [old, fresh]]) => old !== fresh)
    .map(([title, texts]) => {
      const [old = [], fresh = []] = texts.map((text) => (text ? text.split("\n") : []));
      const all = compare(old, fresh).flatMap(rows);
      const more = all.length > ROWS_MAX && gap(all.length - ROWS_MAX, "more");
      const props = { class: "code diff", tabindex: 0 };
      return h("div", "part", h("h3", {}, title), h("div", props, all.slice(0, ROWS_MAX), more));
    });
  return blocks.length ? blocks : h("p", "muted", "No difference from the original.");
}
