// Edits a dead letter, with the difference from the original beside it.

import { call, messageOf, statusOf } from "./api.js";
import { indentJson, isJson, textOf, toArray } from "./bytes.js";
import { bytesField } from "./bytes-field.js";
import { changes, draftOf } from "./changes.js";
import { toast } from "./dialog.js";
import { fill, form, h, patch } from "./dom.js";
import { count } from "./format.js";
import { HEADERS_MAX, schemaNote } from "./payload.js";
import { button, card, iconButton, notice, textInput } from "./widgets.js";

/** Schema Registry's serializers start with the byte 0 or 1. @param {Bytes} bytes */
const mayBeFramed = (bytes) => bytes && (toArray(bytes)[0] ?? 2) < 2;

/** @param {Content["headers"]} initial @param {() => void} onChange */
function headersField(initial, onChange) {
  /** @type {Set<Record<"name" | "value", ReturnType<typeof bytesField>>>} */
  const rows = new Set();
  const list = h("div", "part");
  const kept = initial.slice(HEADERS_MAX);

  /** @param {Content["headers"][number]} header */
  function add(header) {
    const name = bytesField("Header name", header.name, { isRequired: true });
    const row = { name, value: bytesField("Header value", header.value) };
    const remove = iconButton("close", "Remove the header", () => {
      rows.delete(row);
      element.remove();
      onChange();
    });
    const element = h("div", "header-row", name.element, row.value.element, remove);
    rows.add(row);
    list.append(element);
    return name.area;
  }

  initial.slice(0, HEADERS_MAX).forEach(add);
  function addEmpty() {
    add({ name: { text: "" }, value: { text: "" } }).focus();
    onChange();
  }
  return {
    elements: [
      list,
      kept.length > 0 && h("p", "minor", `${count(kept.length)} more stay as they are.`),
      h("div", {}, button("Add a header", addEmpty, { icon: "plus", kind: "small" })),
    ],
    read: () => [
      ...[...rows].map((row) => ({
        name: row.name.read() ?? null,
        value: row.value.read() ?? null,
      })),
      ...kept,
    ],
  };
}

/** What someone else has saved meanwhile. @param {Draft} original @param {DeadRecord} latest */
function theirVersion(original, latest) {
  return card(
    "Their version",
    h("span", "minor", latest.edit ? `by ${latest.edit.by}` : "The edit was undone"),
    h("div", "body", changes(original, draftOf(latest))),
  );
}

/**
 * @typedef {object} Owner the view that shows an editor now
 * @property {() => void} onClosed
 * @property {(saved: DeadRecord, wantsReplay: boolean) => void} onSaved
 */

/** @param {DeadRecord} record */
export function editor(record) {
  /** @type {Owner | undefined} */
  let owner;
  let isOpen = true;
  /** The latest version that the user has been shown. */
  let seen = record;
  const theirs = h("div", "part");
  const original = draftOf({ ...record, edit: null });
  const start = draftOf(record);
  const target = textInput({ "aria-label": "Target topic", value: start.target });
  const key = bytesField("Key", start.key);
  const value = bytesField("Value", start.value, { rows: 12 });
  const headers = headersField(start.headers, update);
  const difference = h("div", "body");
  const problem = h("div", { role: "alert" });
  const { decoded } = record.edit ?? record.original;
  const raw = h("input", { type: "checkbox" });
  const maySkipSchemas = decoded || [record.original.key, record.original.value].some(mayBeFramed);
  const wasJson = isJson(textOf(original.value) ?? "");

  /** @returns {Draft} */
  const read = () => ({
    target: target.value.trim(),
    key: key.read() ?? null,
    value: value.read() ?? null,
    headers: headers.read(),
  });

  function update() {
    if (!element.checkValidity()) {
      patch(difference, notice("warn", "A field that is set to base64 holds something else."));
      return;
    }
    const draft = read();
    const text = textOf(draft.value);
    const isBroken = wasJson && text !== null && !isJson(text);
    patch(
      difference,
      isBroken && notice("warn", "The value was JSON, and now is not."),
      changes(original, draft),
    );
  }

  function indent() {
    value.area.value = indentJson(value.area.value) ?? value.area.value;
    value.area.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** @param {Draft} from */
  const changedSince = (from) =>
    Object.entries(read()).filter(
      ([name, now]) =>
        JSON.stringify(now) !== JSON.stringify(from[/** @type {keyof Draft} */ (name)]),
    );

  function close() {
    if (isOpen) owner?.onClosed();
    isOpen = false;
  }

  /** @returns {Promise<DeadRecord>} */
  async function send() {
    const changed = changedSince(draftOf(seen));
    if (!changed.length) return seen;
    const query = {
      ref: record.ref,
      seen: String(seen.edit?.at_ms ?? 0),
      raw: String(raw.checked),
    };
    try {
      return await call("PATCH", "dead/record", { query, body: Object.fromEntries(changed) });
    } catch (error) {
      if (statusOf(error) !== 409 || !isOpen) throw error;
      /** @type {DeadRecord} */
      const latest = await call("GET", "dead/record", { query: { ref: record.ref } });
      if (latest.edit?.at_ms === seen.edit?.at_ms) throw error;
      seen = latest;
      fill(theirs, theirVersion(original, latest));
      throw new Error(
        `Nothing was saved: ${latest.edit?.by ?? "an undo"} has changed this dead letter. ` +
          "Save again to replace their version with yours.",
      );
    }
  }

  /** Cancel works meanwhile. It cannot call the edit back, but it stops the replay. @param {boolean} wantsReplay */
  async function save(wantsReplay) {
    if (!element.reportValidity()) return;
    savers.disabled = true;
    try {
      const saved = await send();
      const replays = wantsReplay && isOpen;
      close();
      owner?.onSaved(saved, replays);
    } catch (error) {
      if (element.isConnected) fill(problem, notice("bad", messageOf(error)));
      else toast(messageOf(error), "bad");
      savers.disabled = false;
    }
  }

  const savers = h(
    "fieldset",
    "actions",
    h("button", "button", "Save"),
    button("Save and replay", () => save(true), { icon: "replay", kind: "primary" }),
  );
  const footer = h("div", "actions", button("Cancel", close), savers);
  const indenter = wasJson && button("Indent the JSON", indent, { kind: "small quiet" });
  const fields = h(
    "div",
    "body",
    h("div", "part", h("h3", {}, "Target topic"), target),
    h("div", "part", h("h3", {}, "Key"), key.element, schemaNote(decoded?.key)),
    h(
      "div",
      "part",
      h("div", "split", h("h3", {}, "Value"), indenter),
      value.element,
      schemaNote(decoded?.value),
    ),
    maySkipSchemas &&
      h("label", "inline", raw, "Raw: save what I changed as it is, whatever its schema"),
    h("div", "part", h("h3", {}, "Headers"), headers.elements),
    problem,
  );
  const element = form(
    { class: "columns", oninput: update },
    () => save(false),
    card("Edit", null, fields, h("footer", {}, h("span"), footer)),
    h("div", "stack", theirs, card("Changes", null, difference)),
  );
  update();
  return {
    element,
    focus: () => value.area.focus(),
    isChanged: () => changedSince(start).length > 0,
    /** @param {Owner} next */
    attach: (next) => void (owner = next),
  };
}
