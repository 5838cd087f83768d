// One dead letter: its timeline, its payload, and its edit.

import { call, statusOf } from "./api.js";
import { behindNotice } from "./behind.js";
import { oneLine } from "./bytes.js";
import { changes, draftOf } from "./changes.js";
import { askToDiscard, replayOne } from "./dead-actions.js";
import { toast } from "./dialog.js";
import { fill, h } from "./dom.js";
import { editor } from "./editor.js";
import { rememberRecords } from "./filters.js";
import { moment, words } from "./format.js";
import { payloadCard } from "./payload.js";
import { REASONS, reasonBadge } from "./reasons.js";
import { breadcrumbs, event, factsCard, timelineCard } from "./record.js";
import { go, href } from "./router.js";
import { badge, button, card, emptyState, heading } from "./widgets.js";

const KEY_CHARS_MAX = 256;

/** @typedef {import("./view.js").View} View */

/** The editors that are open, by ref. One waits while the user is elsewhere. @type {Map<string, ReturnType<typeof editor>>} */
const editors = new Map();

/** Until the session ends. The browser asks before it drops one. @param {AbortSignal} signal */
export function keepUnsavedEdits(signal) {
  editors.clear();
  const hasTyping = () => [...editors.values()].some(({ isChanged }) => isChanged());
  addEventListener("beforeunload", (event) => hasTyping() && event.preventDefault(), { signal });
}

/** @param {DeadRecord} record @param {Child} actions */
function title(record, actions) {
  const summary = [
    reasonBadge(record.reason),
    record.edit && badge("Edited", "accent"),
    record.topic,
    record.key &&
      ` · key ${record.original.decoded?.key?.json?.slice(0, KEY_CHARS_MAX) ?? oneLine(record.key)}`,
  ];
  return heading("Dead letter", summary, actions);
}

/** @param {View} view @param {DeadRecord} record */
function editCard(view, record) {
  if (!record.edit) return null;
  const seen = String(record.edit.at_ms);
  const undo = () =>
    view.act(async () => {
      await call("DELETE", "dead/edit", { query: { ref: record.ref, seen } });
      return "The edit is undone.";
    });
  return card(
    "Changes",
    [
      h("span", "minor", `by ${record.edit.by}, `, view.time(record.edit.at_ms)),
      view.canEdit && button("Undo the edit", undo, { kind: "small" }),
    ],
    view.session.sees_payloads &&
      h("div", "body", changes(draftOf({ ...record, edit: null }), draftOf(record))),
  );
}

/** @param {View} view @param {DeadRecord} record */
function details(view, record) {
  const death = event(
    "bad",
    `Dead letter: ${words(record.reason).toLowerCase()}`,
    view.time(record.died_at_ms),
    h("p", "muted", REASONS.get(record.reason)),
  );
  const alike = href("dead/records", { cause: record.cause });
  // The other reasons arise in retryd, before the retry is delivered.
  const wasTried = record.reason === "EXHAUSTED" || record.reason === "NOT_RETRYABLE";
  const payload = payloadCard(
    view.session,
    record.edit ? "Payload, as edited" : "Payload",
    record.edit ?? record.original,
  );
  return [
    h(
      "div",
      "columns",
      timelineCard(view, record, record.attempt - (wasTried ? 0 : 1), death),
      h("div", "stack", editCard(view, record), payload),
    ),
    factsCard(record, "dead/records", [
      ["Died", moment(record.died_at_ms)],
      ["Cause", h("a", { href: alike }, "All that died of the same")],
    ]),
  ];
}

/** @param {View} view @param {unknown} error */
function failure(view, error) {
  const list = href("dead/records", statusOf(error) === 409 ? view.route.params : {});
  const link = h("a", { class: "button", href: list }, "Go to the list");
  if (statusOf(error) === 409) {
    return emptyState("list", "Several dead letters have this id", "Choose one of them.", link);
  }
  return statusOf(error) === 404
    ? emptyState("search", "No such dead letter", "It may have been replayed or discarded.", link)
    : view.failure(error);
}

/** @param {View} view */
export function deadRecordView(view) {
  const editing = h("div", { class: "stack", hidden: true });
  const behind = behindNotice(view);

  /** @param {DeadRecord} record */
  const replay = (record) =>
    view.act(async () => {
      const outcome = await replayOne(record);
      if (!view.signal.aborted) go("dead");
      return outcome;
    });

  /** @param {DeadRecord} record */
  function edit(record) {
    if (reading.hidden) return;
    const opened = editors.get(record.ref) ?? editor(record);
    editors.set(record.ref, opened);
    opened.attach({
      onClosed() {
        editors.delete(record.ref);
        fill(editing);
        editing.hidden = true;
        reading.hidden = false;
        reading.querySelector("h1")?.focus();
      },
      onSaved(saved, wantsReplay) {
        if (wantsReplay) return void replay(saved);
        toast("The edit is saved. A replay will deliver it.", "good");
        view.refresh();
      },
    });
    fill(editing, title(record, null), opened.element);
    editing.hidden = false;
    reading.hidden = true;
    opened.focus();
  }

  /** @param {DeadRecord} record */
  function page(record) {
    rememberRecords([record]);
    if (editors.get(record.ref)?.isChanged()) edit(record);
    else if (!reading.hidden) editors.delete(record.ref);
    behind.watch(record.id);
    const discard = () =>
      askToDiscard(view, { ref: record.ref }, { id: record.id, onStarted: () => go("dead") });
    const actions = view.canChange && [
      button("Discard", discard, { icon: "trash", kind: "danger" }),
      view.canEdit && button("Edit", () => edit(record), { icon: "edit", key: "e" }),
      button("Replay", () => replay(record), { icon: "replay", kind: "primary" }),
    ];
    return h("div", "stack", title(record, actions), details(view, record));
  }

  /** @param {unknown} error */
  function fail(error) {
    if (statusOf(error) === 404) editors.delete(view.route.params.ref ?? "");
    return h("div", "card", failure(view, error));
  }

  const options = { query: view.route.params, everyMs: 10_000, fail };
  const reading = view.region("dead/record", options, page);
  return [
    breadcrumbs([
      ["Dead letters", href("dead")],
      ["Records", href("dead/records")],
    ]),
    behind.element,
    reading,
    editing,
  ];
}
