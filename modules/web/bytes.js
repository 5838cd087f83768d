// Keys, values and headers: the API's text or base64, as something to read.

const JSON_TOKEN = /"(?:[^"\\]+|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const INDENT_CHARS_MAX = 1 << 18;
const INDENT_DEPTH_MAX = 40;
const DUMP_WIDTH = 16;

/** @param {Bytes} bytes */
export const textOf = (bytes) => (bytes && "text" in bytes ? bytes.text : null);

/** @param {NonNullable<Bytes>} bytes */
export function toArray(bytes) {
  if ("text" in bytes) return new TextEncoder().encode(bytes.text);
  return Uint8Array.from(atob(bytes.base64), (char) => char.charCodeAt(0));
}

/** @param {NonNullable<Bytes>} bytes */
export function toBase64(bytes) {
  return btoa(Array.from(toArray(bytes), (byte) => String.fromCharCode(byte)).join(""));
}

/** For a table's cell. @param {Bytes} bytes */
export function oneLine(bytes) {
  if (!bytes) return "(null)";
  return "text" in bytes ? bytes.text || "(empty)" : `base64:${bytes.base64}`;
}

/** @param {Uint8Array} array */
export function hexDump(array) {
  const lines = [];
  for (let at = 0; at < array.length; at += DUMP_WIDTH) {
    const row = [...array.subarray(at, at + DUMP_WIDTH)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const ascii = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    lines.push(`${at.toString(16).padStart(6, "0")}  ${hex.padEnd(3 * DUMP_WIDTH)} ${ascii}`);
  }
  return lines.join("\n");
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return /^\s*[{[]/.test(text);
  } catch {
    return false;
  }
}

/**
 * Spreads JSON over lines. It changes only white space, where JSON.stringify would round large
 * numbers and drop repeated members.
 * @param {string} text
 * @returns {string | null} null if it is not JSON, or too large
 */
export function indentJson(text) {
  if (text.length > INDENT_CHARS_MAX || !isJson(text)) return null;
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, INDENT_DEPTH_MAX))}`;
  const pieces = (text.match(JSON_TOKEN) ?? []).map((token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newline();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newline() + token;
    }
    return token === "," ? `,${newline()}` : token === ":" ? ": " : token;
  });
  return pieces.join("");
}
