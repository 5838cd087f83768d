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

  /** @param {NonNullable<Bytes>} bytes @param {string} wanted */
  function write(bytes, wanted) {
    const text = wanted === "text" ? editableText(bytes) : null;
    select.value = mode = text === null ? "base64" : "text";
    newline = text?.includes("\r\n") ? "\r\n" : "\n";
    area.value = text ?? toBase64(bytes);
  }

  /** @returns {NonNullable<Bytes> | undefined} undefined while the base64 is broken */
  function typed() {
    if (!isTouched) return initial ?? { text: "" };
    if (mode === "text") return { text: area.value.replaceAll("\n", newline) };
    try {
      return { base64: btoa(atob(area.value)) };
    } catch {
      return undefined;
    }
  }

  function check() {
    isTouched = true;
    area.setCustomValidity(typed() === undefined ? "This is not base64." : "");
  }

  /** Null only sets aside what was typed. */
  function convert() {
    area.disabled = select.value === "null";
    if (area.disabled) return;
    const bytes = typed();
    if (bytes) write(bytes, select.value);
    else select.value = mode;
    area.reportValidity();
  }

  write(initial ?? { text: "" }, "text");
  if (!initial) select.value = "null";
  area.disabled = !initial;
  const read = () => (area.disabled ? null : typed());
  return { element: h("div", "bytes-field", area, select), area, read };
}
