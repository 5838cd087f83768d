// Dead letters, by cause or one by one.

import { oneLine } from "./bytes.js";
import { askToDiscard, askToExport, askToReplay } from "./dead-actions.js";
import { h, patch } from "./dom.js";
import {
  DEAD_FILTERS,
  filterBar,
  isFiltered,
  noMatch,
  rememberCauses,
  rememberRecords,
} from "./filters.js";
import { count, plural } from "./format.js";
import { recentJobs } from "./jobs.js";
import { reasonBadge } from "./reasons.js";
import { filterOf, href } from "./router.js";
import { searchRegion } from "./search.js";
import { PAGE_SIZE, pager, rowLink, table } from "./table.js";
import {
  badge,
  button,
  clipped,
  emptyState,
  heading,
  incompleteNotice,
  meter,
  tabs,
  topicAndGroup,
} from "./widgets.js";

/** @typedef {import("./view.js").View} View */

/** @param {Route} route */
function nothing(route) {
  if (isFiltered(route) || route.params.cursor) return noMatch(route);
  return emptyState(
    "check",
    "No dead letters",
    "A record lands here when no retry is left for it.",
  );
}

/** @param {View} view @param {Causes} causes */
function causeTable(view, { items, total, group_count }) {
  if (!items.length) return nothing(view.route);
  rememberCauses(items);
  /** @param {Cause} cause */
  const filter = (cause) => ({ ...filterOf(view.route), cause: cause.id });
  const rows = table(items, ({ id }) => id, [
    {
      title: "Cause",
      kind: "main",
      cell: (cause) => [
        rowLink(
          href("dead/records", filter(cause)),
          clipped(cause.error_pattern || cause.error_type || "No error was recorded", "strong"),
        ),
        h("span", "inline", reasonBadge(cause.reason), clipped(cause.error_type, "minor mono")),
      ],
    },
    {
      title: "Topic and group",
      kind: "name",
      cell: ({ topic, group }) => topicAndGroup(topic, group),
    },
    {
      title: "Records",
      kind: "number",
      cell: (cause) => [h("span", "strong", count(cause.count)), meter(cause.count / total, "bad")],
    },
    { title: "First", kind: "time", cell: (cause) => view.time(cause.first_seen_ms) },
    { title: "Latest", kind: "time", cell: (cause) => view.time(cause.last_seen_ms) },
    view.canChange && {
      title: "Actions",
      kind: "buttons",
      cell: (cause) => [
        button("Replay", () => askToReplay(view, filter(cause)), { kind: "small" }),
        button("Discard", () => askToDiscard(view, filter(cause)), { kind: "small danger" }),
      ],
    },
  ]);
  const rest = group_count > items.length ? `. These are the ${items.length} largest.` : "";
  const summary = `${plural(total, "dead letter")} of ${plural(group_count, "cause")}${rest}`;
  return [rows, pager(view.route, null, summary)];
}

/** @param {View} view @param {Page<Dead>} page */
function recordTable(view, { items, next_cursor }) {
  if (!items.length) return nothing(view.route);
  rememberRecords(items);
  const rows = table(items, ({ ref }) => ref, [
    {
      title: "Key and last error",
      kind: "main",
      cell: (record) => [
        h(
          "span",
          "inline",
          rowLink(
            href("dead/record", { ref: record.ref }),
            clipped(record.decoded_key ?? oneLine(record.key), "strong"),
          ),
          record.edited && badge("Edited", "accent"),
          record.replays > 0 && badge(`Replayed ${count(record.replays)}×`),
        ),
        clipped(record.error ?? "", "minor"),
      ],
    },
    {
      title: "Topic and group",
      kind: "name",
      cell: ({ topic, group }) => topicAndGroup(topic, group),
    },
    { title: "Reason", kind: "time", cell: ({ reason }) => reasonBadge(reason) },
    { title: "Retries", kind: "number", cell: ({ attempt }) => count(attempt) },
    { title: "Died", kind: "time", cell: ({ died_at_ms }) => view.time(died_at_ms) },
  ]);
  const isOldest = view.route.params.order === "oldest";
  const reverse = href("dead/records", {
    ...filterOf(view.route),
    order: isOldest ? "newest" : "oldest",
  });
  const summary = [
    `${plural(items.length, "record")}, ${isOldest ? "oldest" : "newest"} first. `,
    h("a", { href: reverse }, "Reverse"),
  ];
  return [rows, pager(view.route, next_cursor, summary)];
}

/** @param {View} view */
export function deadView(view) {
  const { route, live } = view;
  const filter = filterOf(route);
  const isByCause = route.path === "dead";
  const records = (/** @type {Page<Dead>} */ page) => [
    incompleteNotice(page),
    recordTable(view, page),
  ];
  const list = isByCause
    ? view.region(
        "dead/groups",
        { query: { ...filter, limit: PAGE_SIZE } },
        (/** @type {Causes} */ causes) => [incompleteNotice(causes), causeTable(view, causes)],
      )
    : filter.text
      ? searchRegion(view, records)
      : view.region("dead", { query: { ...route.params, limit: PAGE_SIZE }, holds: true }, records);

  const summary = h("span");
  live.watch(view.signal, ({ totals, dead_letter_topic }) =>
    patch(summary, `${count(totals.dead_letters)} unresolved on ${dead_letter_topic}`),
  );
  const which = isFiltered(route) ? "these" : "all";
  return [
    heading(
      "Dead letters",
      summary,
      view.session.sees_payloads &&
        button("Export", () => askToExport(view, filter), { icon: "download" }),
      view.canChange && [
        button(`Discard ${which}`, () => askToDiscard(view, filter), {
          icon: "trash",
          kind: "danger",
        }),
        button(`Replay ${which}`, () => askToReplay(view, filter), {
          icon: "replay",
          kind: "primary",
          key: "r",
        }),
      ],
    ),
    recentJobs(view),
    h(
      "section",
      "card",
      h(
        "header",
        "toolbar",
        filterBar(view, DEAD_FILTERS),
        tabs([
          ["Causes", href("dead", filter), isByCause],
          ["Records", href("dead/records", filter), !isByCause],
        ]),
      ),
      list,
    ),
  ];
}
