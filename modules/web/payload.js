// Shows a record's key, headers and value.

import { hexDump, indentJson, oneLine, toArray } from "./bytes.js";
import { download, h } from "./dom.js";
import { count, size } from "./format.js";
import { button, card, notice } from "./widgets.js";

const TEXT_CHARS_MAX = 1 << 16;
const DUMP_BYTES_MAX = 1 << 12;
const COLOURED_CHARS_MAX = 1 << 14;
const LINE_CHARS_MAX = 2000;
const FORMATS = { AVRO: "Avro", PROTOBUF: "Protobuf", JSON: "JSON Schema" };
export const HEADERS_MAX = 200;

/** @param {string} json */
function coloured(json) {
  if (json.length > COLOURED_CHARS_MAX) return json;
  return json.split(/("(?:[^"\\]+|\\.)*":?|[-\w.+]+)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const kind = piece.endsWith(":") ? "member" : piece.startsWith('"') ? "string" : "literal";
    return h("span", `json-${kind}`, piece);
  });
}

/** Which schema a key or a value has, and why it may not be decoded. @param {Decoded} [decoded] */
export function schemaNote(decoded) {
  if (!decoded) return null;
  const { format, schema_id, subject, version, problem } = decoded;
  const parts = [
    format && FORMATS[format],
    `schema ${schema_id}`,
    subject && `${subject} version ${version}`,
  ];
  return [
    h("p", "minor", parts.filter(Boolean).join(" · ")),
    problem && notice("warn", `Not decoded: ${problem}.`),
  ];
}

/** @param {Bytes} bytes @param {Decoded} [decoded] @returns {Bytes} */
const shownAs = (bytes, decoded) => (decoded?.json ? { text: decoded.json } : bytes);

/** @param {Bytes} value */
function valueBlock(value) {
  const array = value && toArray(value);
  if (!value || !array?.length) return h("p", "muted", value ? "Empty." : "Null: a tombstone.");

  const json = "text" in value ? indentJson(value.text) : null;
  const isText = "text" in value;
  const text = isText ? (json ?? value.text) : hexDump(array.subarray(0, DUMP_BYTES_MAX));
  const isCut = isText ? text.length > TEXT_CHARS_MAX : array.length > DUMP_BYTES_MAX;
  const kind = isText ? (json ? "JSON, indented here" : "Text") : "Binary";
  const shown = text.slice(0, TEXT_CHARS_MAX);
  const props = { class: isText ? "code" : "code dump", tabindex: 0, "aria-label": "Value" };
  return [
    h("pre", props, json ? coloured(shown) : shown),
    h("p", "minor", `${kind} · ${size(array.length)}`, isCut && " · download it to see the rest"),
  ];
}

/** @param {Bytes} bytes */
function line(bytes) {
  const text = oneLine(bytes);
  return text.length > LINE_CHARS_MAX ? `${text.slice(0, LINE_CHARS_MAX)}…` : text;
}

/** @param {Content["headers"]} headers */
function headerList(headers) {
  if (!headers.length) return h("p", "muted", "None.");
  const rows = headers
    .slice(0, HEADERS_MAX)
    .map(({ name, value }) => h("div", {}, h("dt", {}, line(name)), h("dd", {}, line(value))));
  const more = headers.length - rows.length;
  return [h("dl", "facts mono", rows), more > 0 && h("p", "minor", `And ${count(more)} more.`)];
}

/** @param {Session} session @param {string} title @param {Content} content */
export function payloadCard(session, title, { key, value, headers, decoded }) {
  if (!session.sees_payloads) {
    return card(title, null, h("p", "body muted", "You may not see keys, values or headers."));
  }
  const save = () => value && download(new Blob([toArray(value)]), "value.bin");
  return card(
    title,
    value && button("Download", save, { icon: "download", kind: "small" }),
    h(
      "div",
      "body",
      h(
        "div",
        "part",
        h("h3", {}, "Key"),
        h("p", "mono", line(shownAs(key, decoded?.key))),
        schemaNote(decoded?.key),
      ),
      h(
        "div",
        "part",
        h("h3", {}, "Value"),
        valueBlock(shownAs(value, decoded?.value)),
        schemaNote(decoded?.value),
      ),
      h("div", "part", h("h3", {}, "Headers"), headerList(headers)),
    ),
  );
}
