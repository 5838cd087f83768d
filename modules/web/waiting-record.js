// One waiting record.

import { statusOf } from "./api.js";
import { oneLine } from "./bytes.js";
import { h } from "./dom.js";
import { rememberRecords } from "./filters.js";
import { moment } from "./format.js";
import { payloadCard } from "./payload.js";
import { breadcrumbs, delayList, event, factsCard, timelineCard } from "./record.js";
import { href } from "./router.js";
import { pendingButtons } from "./waiting-actions.js";
import { emptyState, heading } from "./widgets.js";

/** @param {import("./view.js").View} view @param {PendingRecord} record */
function page(view, record) {
  rememberRecords([record]);
  const { attempt, due_ms, remaining_ms, source } = record;
  const next = remaining_ms.length
    ? `If that fails, it waits ${delayList(remaining_ms)}.`
    : attempt > 0 && "This is the last retry.";
  const title = attempt ? `Retry ${attempt} is due` : "Delivery is due";
  return [
    heading(
      "Waiting record",
      [record.target, record.key && ` · key ${oneLine(record.key)}`],
      pendingButtons(view, { id: record.id }, ""),
    ),
    h(
      "div",
      "columns",
      timelineCard(
        view,
        record,
        attempt - 1,
        event("accent", title, view.time(due_ms), h("p", "muted", next)),
      ),
      payloadCard(view.session, "Payload", record.original),
    ),
    factsCard(record, "waiting", [
      ["Due", moment(due_ms)],
      ["Held in", `${source.topic} · partition ${source.partition} · offset ${source.offset}`],
    ]),
  ];
}

/** @param {import("./view.js").View} view */
export function waitingRecordView(view) {
  const { params } = view.route;
  const dead = href("dead/records", params);
  const gone = () =>
    emptyState(
      "check",
      "This record does not wait",
      "It has been released or cancelled.",
      h("a", { class: "button", href: dead }, "Look among the dead letters"),
    );
  const fail = (/** @type {unknown} */ error) =>
    h("div", "card", statusOf(error) === 404 ? gone() : view.failure(error));
  return [
    breadcrumbs([["Waiting", href("waiting")]]),
    view.region("pending/record", { query: params, fail }, (/** @type {PendingRecord} */ record) =>
      h("div", "stack", page(view, record)),
    ),
  ];
}
