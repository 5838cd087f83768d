// Modal questions, and passing messages.

import { messageOf } from "./api.js";
import { fill, form, h } from "./dom.js";
import { icon } from "./icons.js";
import { button, iconButton, notice } from "./widgets.js";

const TOAST_MS = 5000;
const TOASTS_MAX = 3;
const ICONS = /** @type {const} */ ({ good: "check", accent: "info", bad: "alert" });

export const toasts = h("div", { class: "toasts", role: "status" });

/** A failure stays until it is dismissed. @param {string} text @param {keyof typeof ICONS} tone */
export function toast(text, tone) {
  /** @type {HTMLElement} */
  const element = h(
    "div",
    `toast ${tone}`,
    icon(ICONS[tone]),
    h("span", {}, text),
    iconButton("close", "Dismiss", () => element.remove()),
  );
  toasts.append(element);
  if (toasts.children.length > TOASTS_MAX) toasts.firstElementChild?.remove();
  if (tone !== "bad") setTimeout(() => element.remove(), TOAST_MS);
}

/** Only what is done is green. @param {Outcome} outcome */
export function tell(outcome) {
  if (typeof outcome === "string") toast(outcome, "good");
  else toast(outcome.begun, "accent");
}

/** @param {string} title @param {Child[]} body */
export function openDialog(title, ...body) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", {}, title),
    body,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before a change. The dialog stays open, with the reason, if the service refuses.
 * @template Preview
 * @param {import("./view.js").View} view
 * @param {object} question
 * @param {string} question.title
 * @param {Child} question.body
 * @param {boolean} [question.isDestructive]
 * @param {(signal: AbortSignal) => Promise<Preview>} question.preview finds what would change
 * @param {(preview: Preview) => string | null} question.label null when there is nothing to do
 * @param {(preview: Preview) => Promise<Outcome>} question.change
 */
export async function confirm(view, { title, body, isDestructive, preview, label, change }) {
  const closed = new AbortController();
  const problem = h("div", { role: "alert" });
  const kind = isDestructive ? "primary danger" : "primary";
  const submit = h("button", { class: `button ${kind}`, disabled: true }, "Counting…");
  const back = button("Close", () => dialog.close());
  const footer = h("footer", "actions", back, submit);
  const dialog = openDialog(title, form({}, send, body, problem, footer));
  dialog.addEventListener("close", () => closed.abort());
  view.signal.addEventListener("abort", () => dialog.close(), { signal: closed.signal });

  const previewed = preview(closed.signal);

  async function send() {
    submit.disabled = true;
    try {
      tell(await change(await previewed));
      dialog.close();
      view.refresh();
    } catch (error) {
      if (dialog.open) fill(problem, notice("bad", messageOf(error)));
      else toast(messageOf(error), "bad");
      submit.disabled = false;
    }
  }

  try {
    const text = label(await previewed);
    submit.textContent = text ?? "Nothing matches";
    submit.disabled = text === null;
  } catch (error) {
    fill(problem, notice("bad", messageOf(error)));
    submit.remove();
  }
}
