// The records that wait.

import { oneLine } from "./bytes.js";
import { h, patch } from "./dom.js";
import { filterBar, isFiltered, noMatch, rememberRecords, WAITING_FILTERS } from "./filters.js";
import { count, plural } from "./format.js";
import { filterOf, href } from "./router.js";
import { PAGE_SIZE, pager, rowLink, table } from "./table.js";
import { targetsCard } from "./targets.js";
import { pendingButtons, rowButtons } from "./waiting-actions.js";
import { card, clipped, emptyState, heading, incompleteNotice, topicAndGroup } from "./widgets.js";

/** @typedef {import("./view.js").View} View */

/** @param {View} view @param {Page<Pending>} page */
function recordTable(view, { items, next_cursor }) {
  if (!items.length) {
    if (isFiltered(view.route) || view.route.params.cursor) return noMatch(view.route);
    return emptyState(
      "check",
      "Nothing waits",
      "A failed record waits here until its retry is due.",
    );
  }
  rememberRecords(items);
  const rows = table(items, ({ source }) => Object.values(source).join(" "), [
    {
      title: "Key and last error",
      kind: "main",
      cell: ({ id, key, error }) => [
        rowLink(href("waiting/record", { id }), clipped(oneLine(key), "strong")),
        clipped(error ?? "", "minor"),
      ],
    },
    {
      title: "Target and group",
      kind: "name",
      cell: ({ target, group }) => topicAndGroup(target, group),
    },
    { title: "Retry", kind: "number", cell: ({ attempt }) => (attempt ? count(attempt) : "–") },
    { title: "Due", kind: "time", cell: ({ due_ms }) => view.time(due_ms) },
    view.canChange && {
      title: "Actions",
      kind: "buttons",
      cell: (record) => rowButtons(view, record),
    },
  ]);
  return [rows, pager(view.route, next_cursor, `${plural(items.length, "record")}, soonest first`)];
}

/** @param {View} view */
export function waitingView(view) {
  const { route, live } = view;
  const summary = h("span");
  live.watch(view.signal, ({ totals, partitions }) =>
    patch(
      summary,
      `${plural(totals.waiting, "record")} in `,
      h("a", { href: href("instances") }, plural(partitions.length, "partition")),
    ),
  );
  const list = view.region(
    "pending",
    { query: { ...route.params, limit: PAGE_SIZE }, holds: true },
    (/** @type {Page<Pending>} */ page) => [incompleteNotice(page), recordTable(view, page)],
  );
  return [
    heading(
      "Waiting",
      summary,
      pendingButtons(view, filterOf(route), isFiltered(route) ? " these" : " all"),
    ),
    filterBar(view, WAITING_FILTERS),
    targetsCard(view),
    card("Records", null, list),
  ];
}
