// An input for a key, a value or a header: as text, as base64, or null.

import { toArray, toBase64 } from "./bytes.js";
import { h } from "./dom.js";

/** A textarea turns every CR into LF, so such text is safe only as base64. @param {string} text */
const hasLoneCr = (text) =>
  /\r(?!\n)/.test(text) || (text.includes("\r") && /(?<!\r)\n/.test(text));

/** @param {NonNullable<Bytes>} bytes @returns {string | null} null if text would not keep them */
function editableText(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(toArray(bytes));
    return hasLoneCr(text) ? null : text;
  } catch {
    return null;
  }
}

/** @param {string} label @param {Bytes} initial @param {{rows?: number, isRequired?: boolean}} [options] */
export function bytesField(label, initial, { rows = 1, isRequired = false } = {}) {
  const area = h("textarea", { "aria-label": label, rows, spellcheck: "false", oninput: check });
  const select = h(
    "select",
    { "aria-label": `${label} as`, oninput: convert },
    ["text", "base64", ...(isRequired ? [] : ["null"])].map((name) => h("option", {}, name)),
  );
  let mode = "text";
  let newline = "\n";
  /** Untouched, it gives back exactly what it was given. */
  let isTouched = false;

  /** @param {Bytes} bytes @param {string} wanted */
  function write(bytes, wanted) {
    const text = bytes && wanted === "text" ? editableText(bytes) : null;
    mode = bytes ? (text === null ? "base64" : "text") : "null";
    newline = text?.includes("\r\n") ? "\r\n" : "\n";
    if (bytes) area.value = text ?? toBase64(bytes);
    area.disabled = !bytes;
    select.value = mode;
  }

  /** @returns {Bytes | undefined} undefined while the base64 is broken */
  function read() {
    if (!isTouched) return initial;
    if (mode === "null") return null;
    if (mode === "text") return { text: area.value.replaceAll("\n", newline) };
    try {
      return { base64: btoa(atob(area.value)) };
    } catch {
      return undefined;
    }
  }

  function check() {
    isTouched = true;
    area.setCustomValidity(read() === undefined ? "This is not base64." : "");
  }

  function convert() {
    const bytes = read();
    if (select.value === "null") write(null, "null");
    else if (bytes === undefined) select.value = mode;
    else write(bytes ?? initial ?? { text: "" }, select.value);
    check();
    area.reportValidity();
  }

  write(initial, "text");
  return { element: h("div", "bytes-field", area, select), area, read };
}
