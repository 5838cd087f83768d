// Tables, which a narrow window shows as cards, and their paging.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { href, without } from "./router.js";

export const PAGE_SIZE = "50";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {"main" | "name" | "number" | "time" | "buttons"} kind sets width and alignment
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} idOf
 * @param {(Column<Row> | false)[]} wanted
 */
export function table(rows, idOf, wanted) {
  const columns = wanted.filter((column) => column !== false);
  const titles = columns.map(({ title, kind }) =>
    h("th", { class: kind, scope: "col" }, h("span", kind === "buttons" ? "unseen" : "", title)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-id": idOf(row) },
      columns.map(({ title, kind, cell }) =>
        h("td", { class: kind, "data-title": title }, cell(row)),
      ),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}

/** A link that makes its whole row clickable. @param {string} address @param {Child[]} children */
export function rowLink(address, ...children) {
  return h("a", { class: "row-link", href: address }, children);
}

/** @param {Route} route @param {string | null} next @param {Child} summary */
export function pager({ path, params }, next, summary) {
  const first = without(params, "cursor");
  const nextProps = { class: "button small", "aria-keyshortcuts": "n" };
  return h(
    "footer",
    {},
    h("span", "muted", summary),
    h(
      "div",
      "actions",
      params.cursor && h("a", { class: "button small", href: href(path, first) }, "First page"),
      next &&
        h(
          "a",
          { ...nextProps, href: href(path, { ...first, cursor: next }) },
          "Next page",
          icon("chevron"),
        ),
    ),
  );
}
