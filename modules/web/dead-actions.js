// Replaying, discarding and exporting the dead letters that a filter selects.

import { call, request, selection } from "./api.js";
import { discardWarning } from "./behind.js";
import { confirm } from "./dialog.js";
import { download, h, patch } from "./dom.js";
import { describeFilter } from "./filters.js";
import { count, duration, plural } from "./format.js";
import { field, textInput, topicHint } from "./widgets.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{matched: number, snapshot: unknown, note: string | null}} Counted */

/** A download is held in the page's memory. */
const EXPORT_MAX = 20_000;
const EVERYTHING = "Every dead letter";

/** @param {Job["action"]} action @param {Filter} filter @param {AbortSignal} [signal] @returns {Promise<Counted>} */
function dryRun(action, filter, signal) {
  return call("POST", "jobs", { body: { action, ...selection(filter), dry_run: true }, signal });
}

/** @param {{action: Job["action"], filter: Filter, snapshot?: unknown, rate?: string, target?: string}} job */
async function startJob({ filter, ...rest }) {
  await call("POST", "jobs", { body: { ...rest, ...selection(filter) } });
  return { begun: `The ${rest.action} has started.` };
}

/** Replays it only as its sender saw it. @param {DeadRecord} record */
export async function replayOne({ ref, edit: seen }) {
  const { matched, snapshot, note } = await dryRun("replay", { ref });
  if (!matched) throw new Error(`Nothing was replayed: ${note ?? "someone else has resolved it"}.`);
  /** @type {DeadRecord} */
  const { edit } = await call("GET", "dead/record", { query: { ref } });
  if (edit?.at_ms !== seen?.at_ms) {
    throw new Error(`Nothing was replayed: ${edit?.by ?? "an undo"} has changed it. Look again.`);
  }
  return startJob({ action: "replay", filter: { ref }, snapshot });
}

/** @param {View} view @param {Filter} filter */
export function askToReplay(view, filter) {
  let total = 0;
  const estimate = h("p", "muted");
  const target = textInput({ placeholder: "Each record's own" });
  const rate = textInput({
    type: "number",
    min: 0.001,
    step: "any",
    placeholder: "No limit",
    oninput: update,
  });

  function update() {
    const seconds = total / rate.valueAsNumber;
    const time =
      seconds >= 1 && Number.isFinite(seconds) && ` That takes about ${duration(1000 * seconds)}.`;
    patch(
      estimate,
      "Each is delivered again with fresh retries. Later arrivals are left alone.",
      time,
    );
  }
  update();

  return confirm(view, {
    title: "Replay dead letters",
    body: [
      describeFilter(filter, EVERYTHING),
      h(
        "div",
        "pair",
        field("Rate", rate, "Records a second."),
        view.session.sees_payloads &&
          field("Target topic", target, topicHint(view.session, "To send them elsewhere.")),
      ),
      estimate,
    ],
    async preview(signal) {
      const counted = await dryRun("replay", filter, signal);
      total = counted.matched;
      update();
      return counted;
    },
    label: ({ matched }) => (matched ? `Replay ${plural(matched, "dead letter")}` : null),
    change: ({ snapshot }) =>
      startJob({
        action: "replay",
        filter,
        snapshot,
        rate: rate.value ? `${rate.valueAsNumber}/s` : undefined,
        target: target.value.trim() || undefined,
      }),
  });
}

/** @param {View} view @param {Filter} filter @param {{id?: string, onStarted?: () => void}} [one] for a single dead letter */
export function askToDiscard(view, filter, { id, onStarted } = {}) {
  const warning = h("div", "problems");
  return confirm(view, {
    title: "Discard dead letters",
    body: [
      describeFilter(filter, EVERYTHING),
      h("p", "muted", "They are never delivered. This cannot be undone."),
      warning,
    ],
    isDestructive: true,
    async preview(signal) {
      const [counted, behind] = await Promise.all([
        dryRun("discard", filter, signal),
        discardWarning(filter, id, signal),
      ]);
      patch(warning, counted.matched > 0 && behind);
      return counted;
    },
    label: ({ matched }) => (matched ? `Discard ${plural(matched, "dead letter")}` : null),
    async change({ snapshot }) {
      const outcome = await startJob({ action: "discard", filter, snapshot });
      onStarted?.();
      return outcome;
    },
  });
}

/** @param {View} view @param {Filter} filter */
export function askToExport(view, filter) {
  return confirm(view, {
    title: "Export dead letters",
    body: [
      describeFilter(filter, EVERYTHING),
      h("p", "muted", "A file with one JSON object a line."),
    ],
    async preview(signal) {
      /** @type {Causes} */
      const { total } = await call("GET", "dead/groups", {
        query: { ...filter, limit: "1" },
        signal,
      });
      if (total <= EXPORT_MAX) return total;
      throw new Error(
        `${count(total)} match, and the page exports up to ${count(EXPORT_MAX)}. ` +
          'Narrow the filter, or run "retryd dead export".',
      );
    },
    label: (total) => (total ? `Export ${plural(total, "dead letter")}` : null),
    async change() {
      const response = await request("GET", "dead/export", { query: filter });
      download(await response.blob(), "dead-letters.jsonl");
      return "The export is saved.";
    },
  });
}
