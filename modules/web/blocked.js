// The keys that have records waiting behind them, and one key with those records.

import { call, statusOf } from "./api.js";
import { oneLine } from "./bytes.js";
import { confirm } from "./dialog.js";
import { h } from "./dom.js";
import { describeFilter, filterBar, isFiltered, noMatch } from "./filters.js";
import { count, plural, size } from "./format.js";
import { breadcrumbs } from "./record.js";
import { filterOf, href, without } from "./router.js";
import { PAGE_SIZE, pager, rowLink, table } from "./table.js";
import { badge, button, card, clipped, emptyState, heading, topicAndGroup } from "./widgets.js";

/** @typedef {import("./view.js").View} View */

/** The name, the tone and the way out. @type {Record<Blocker["kind"], [string, Tone, string]>} */
const BLOCKERS = {
  retry: ["A retry", "neutral", "The key goes on when that succeeds, or is cancelled."],
  outage: ["An outage", "warn", "The key goes on when the dependency is back."],
  dead: ["A dead letter", "bad", "The key stays blocked until that is replayed or discarded."],
  on_its_way: ["On its way", "neutral", "It has left retryd, and the consumer has yet to answer."],
  gone: ["A lost record", "bad", "The consumer waits for a record that retryd does not have."],
};

/** @param {Blocker} blocker */
function blockerBadge({ kind }) {
  const [name, tone] = BLOCKERS[kind];
  return badge(name, tone);
}

/** @param {View} view @param {BlockedKey} blocked */
function askToRelease(view, { id, key, topic, group, waiting, blocker }) {
  return confirm(view, {
    title: "Release a blocked key",
    body: [
      describeFilter({ key: oneLine(key), topic, group }, ""),
      h(
        "p",
        "muted",
        `The record at offset ${blocker.offset} counts as finished, and is never handled. ` +
          "This cannot be undone.",
      ),
    ],
    isDestructive: true,
    preview: () => Promise.resolve(null),
    label: () => `Release ${plural(waiting, "record")}`,
    async change() {
      await call("POST", `blocked/${encodeURIComponent(id)}/release`, { body: {} });
      return "The key is released. Its records follow in order.";
    },
  });
}

/** What there is to do about a key's blocker. @param {View} view @param {BlockedKey} blocked */
function remedy(view, blocked) {
  const { kind, ref, id } = blocked.blocker;
  if (kind === "gone") {
    return (
      view.canChange &&
      button("Release", () => askToRelease(view, blocked), { kind: "small danger" })
    );
  }
  /** @param {string} address @param {string} text */
  const link = (address, text) => h("a", { class: "button small", href: address }, text);
  if (ref) return link(href("dead/record", { ref }), "See the dead letter");
  return kind !== "on_its_way" && id && link(href("waiting/record", { id }), "See the record");
}

/** @param {View} view @param {Listing<BlockedKey>} listing */
function keyTable(view, { items, has_more }) {
  if (!items.length) {
    if (isFiltered(view.route)) return noMatch(view.route);
    const text =
      "Where a consumer keeps order, a key's later records wait for one that has failed.";
    return emptyState("check", "No key is blocked", text);
  }
  const rows = table(items, ({ id }) => id, [
    {
      title: "Key and what blocks it",
      kind: "main",
      cell: ({ id, key, blocker }) => [
        rowLink(href("blocked/key", { id }), clipped(oneLine(key), "strong")),
        h("span", "inline", blockerBadge(blocker), clipped(blocker.error ?? "", "minor")),
      ],
    },
    {
      title: "Topic and group",
      kind: "name",
      cell: ({ topic, group }) => topicAndGroup(topic, group),
    },
    {
      title: "Behind it",
      kind: "number",
      cell: ({ waiting }) => h("span", "strong", count(waiting)),
    },
    { title: "Since", kind: "time", cell: ({ since_ms }) => view.time(since_ms) },
    { title: "Actions", kind: "buttons", cell: (blocked) => remedy(view, blocked) },
  ]);
  const rest = has_more ? " There are more: search for one." : "";
  return [rows, pager(view.route, null, `${plural(items.length, "key")}, oldest first.${rest}`)];
}

/** @param {View} view */
export function blockedView(view) {
  const list = view.region(
    "blocked",
    { query: { ...filterOf(view.route), limit: PAGE_SIZE }, holds: true },
    (/** @type {Listing<BlockedKey>} */ listing) => keyTable(view, listing),
  );
  return [
    heading("Blocked keys", "Their records wait for an earlier one of the same key"),
    h("section", "card", h("header", "toolbar", filterBar(view, ["key", "topic", "group"])), list),
  ];
}

/** @param {View} view @param {Page<Follower>} page */
function followerTable(view, { items, next_cursor }) {
  if (!items.length) return noMatch(view.route);
  const rows = table(items, ({ offset }) => String(offset), [
    {
      title: "Record",
      kind: "main",
      cell: ({ offset, id, is_marker }) =>
        h(
          "span",
          "inline",
          rowLink(href("waiting/record", { id }), clipped(`Offset ${offset}`, "strong")),
          is_marker && badge("Cancelled"),
        ),
    },
    { title: "Request id", kind: "name", cell: ({ request_id }) => clipped(request_id || "–") },
    { title: "Size", kind: "number", cell: ({ size_bytes }) => size(size_bytes) },
  ]);
  return [rows, pager(view.route, next_cursor, `${plural(items.length, "record")}, in order`)];
}

/** @param {View} view @param {BlockedKey & Page<Follower>} blocked */
function keyPage(view, blocked) {
  const { key, topic, partition, group, since_ms, waiting, blocker } = blocked;
  const detail = [
    `at offset ${blocker.offset}`,
    blocker.dependency && `, waiting for ${blocker.dependency}`,
    blocker.due_ms !== undefined &&
      blocker.kind === "retry" && [", due ", view.time(blocker.due_ms)],
  ];
  return [
    heading(`Key ${oneLine(key)}`, [
      `${topic} · partition ${partition} · ${group} · last moved `,
      view.time(since_ms),
    ]),
    card(
      "What blocks it",
      remedy(view, blocked),
      h(
        "div",
        "body",
        h("p", "chips", blockerBadge(blocker), h("span", {}, detail)),
        blocker.error && h("p", "mono", blocker.error),
        h("p", "muted", BLOCKERS[blocker.kind][2]),
      ),
    ),
    card("Behind it", h("span", "minor", plural(waiting, "record")), followerTable(view, blocked)),
  ];
}

/** @param {View} view */
export function blockedKeyView(view) {
  const { params } = view.route;
  const list = () => h("a", { class: "button", href: href("blocked") }, "Go to the list");
  const free = () =>
    emptyState("check", "This key is not blocked", "No record waits behind it.", list());
  const fail = (/** @type {unknown} */ error) =>
    h("div", "card", statusOf(error) === 404 ? free() : view.failure(error));
  return [
    breadcrumbs([["Blocked keys", href("blocked")]]),
    view.region(
      `blocked/${encodeURIComponent(params.id ?? "")}`,
      { query: { ...without(params, "id"), limit: PAGE_SIZE }, fail },
      (/** @type {BlockedKey & Page<Follower>} */ blocked) =>
        h("div", "stack", keyPage(view, blocked)),
    ),
  ];
}
