// A search through the payloads. It shows its progress and its first matches, and can be stopped.

import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { plural } from "./format.js";
import { PAGE_SIZE } from "./table.js";
import { button, meter, notice, skeleton } from "./widgets.js";

const WAIT = "200ms";
// Reading every payload is too much work to repeat unasked.
const REPEAT_MS = 86_400_000;

/**
 * @param {import("./view.js").View} view
 * @param {(page: Page<Dead>) => Child} render
 */
export function searchRegion(view, render) {
  const element = h("div", "region", skeleton());
  let isStopped = false;

  /** @param {DeadPage} found */
  function show(found) {
    const { items, progress, unsearched } = found;
    const isUnfinished = progress !== undefined;
    const action = isStopped
      ? button("Search again", () => view.refresh(), { kind: "small" })
      : button("Stop", () => (isStopped = true), { kind: "small" });
    const state =
      isUnfinished &&
      h(
        "div",
        { class: "body", role: "status", "data-id": "progress" },
        h(
          "div",
          "split",
          `${isStopped ? "Stopped at" : "Searched"} ${Math.floor(100 * progress)}%`,
          action,
        ),
        meter(progress, "accent"),
      );
    const doubt =
      unsearched &&
      `Only the bytes of ${plural(unsearched.count, "dead letter")} could be searched: ${unsearched.problem}.`;
    patch(
      element,
      state,
      doubt && h("div", "body", notice("warn", doubt)),
      (items.length > 0 || !isUnfinished) && render(found),
    );
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    isStopped = false;
    /** @type {DeadPage} */
    let found = { items: [], next_cursor: view.route.params.cursor ?? null };
    for (;;) {
      const limit = String(Number(PAGE_SIZE) - found.items.length);
      const after = found.next_cursor && { cursor: found.next_cursor };
      const query = { ...view.route.params, ...after, limit, wait: WAIT };
      /** @type {DeadPage} */
      const page = await call("GET", "dead", { query, signal });
      const missed = page.unsearched ?? found.unsearched;
      const count = (found.unsearched?.count ?? 0) + (page.unsearched?.count ?? 0);
      const items = [...found.items, ...page.items];
      found = { ...page, items, unsearched: missed && { ...missed, count } };
      if (items.length >= Number(PAGE_SIZE)) return { ...found, progress: undefined };
      if (page.progress === undefined || isStopped || signal.aborted) return found;
      show(found);
    }
  }

  view.poll({
    everyMs: REPEAT_MS,
    load,
    show,
    fail: (error) => patch(element, view.failure(error)),
  });
  return element;
}
