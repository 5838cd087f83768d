// Keyboard shortcuts. A control declares its own with aria-keyshortcuts.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { go } from "./router.js";
import { SECTIONS } from "./sections.js";
import { button, facts } from "./widgets.js";

/** @type {[string, string][]} */
const SHORTCUTS = [
  ["Search", "/"],
  ["Next or previous row", "j k"],
  ["Open the row", "Enter"],
  ["Next page", "n"],
  ["Edit the dead letter", "e"],
  ["Replay or release the list", "r"],
  ["Read a chart", "← →"],
  ["Close, or leave a field", "Esc"],
];

export function showShortcuts() {
  /** @param {string} keys */
  const caps = (keys) => keys.split(" ").map((key) => h("kbd", {}, key));
  const dialog = openDialog(
    "Keyboard shortcuts",
    h(
      "div",
      "shortcuts",
      facts(SECTIONS.map(({ title, key }) => [title, caps(`g ${key}`)])),
      facts(SHORTCUTS.map(([what, keys]) => [what, caps(keys)])),
    ),
    h(
      "footer",
      "actions",
      button("Close", () => dialog.close()),
    ),
  );
}

/** @param {number} step */
function moveAmongRows(step) {
  const links = [...document.querySelectorAll("a.row-link")];
  const index = links.findIndex((link) => link.closest("tr")?.contains(document.activeElement));
  const link = links[index < 0 ? 0 : index + step];
  if (link instanceof HTMLElement) link.focus();
}

/** @param {string} key @returns {boolean} whether it means something here */
function press(key) {
  if (key === "j" || key === "k") {
    moveAmongRows(key === "j" ? 1 : -1);
    return true;
  }
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (control instanceof HTMLInputElement) control.focus();
  else if (control instanceof HTMLElement) control.click();
  return control !== null;
}

/** @param {AbortSignal} signal */
export function listenToKeys(signal) {
  let previous = "";

  /** @param {KeyboardEvent} event */
  function onKey({ key, target, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey || document.querySelector("dialog[open]")) return false;
    if (target instanceof HTMLElement && target.matches("input, select, textarea")) {
      if (key === "Escape") target.blur();
      return false;
    }
    const section = previous === "g" && SECTIONS.find((section) => section.key === key);
    previous = key;
    if (section) go(section.path);
    return Boolean(section) || press(key);
  }

  addEventListener("keydown", (event) => onKey(event) && event.preventDefault(), { signal });
}
