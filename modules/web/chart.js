// Area and bar charts that stretch to their card, with a readout under the pointer or the
// arrow keys.

import { h, patch, svg } from "./dom.js";
import { compact } from "./format.js";

const SIZE = 100;

/**
 * @typedef {object} Series
 * @property {{x: number, y: number, label: string, isAfterGap?: boolean}[]} points x runs from 0 to 1
 * @property {string[]} ticks spread evenly along the x axis
 * @property {string} headline
 * @property {string} note
 */

/** The next round number whose half is round too. @param {number} value */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return ([2, 4, 6, 8].find((step) => step * power >= value) ?? 10) * power;
}

/** @param {[number, number][]} points */
function area(points) {
  if (points.length < 2) return [];
  const line = `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join("L")}`;
  return [
    svg("path", { class: "area", d: `${line}V${SIZE}H${points[0]?.[0]}Z` }),
    svg("path", { class: "line", d: line }),
  ];
}

/** @param {[number, number][]} points */
function bars(points) {
  const half = (0.38 * SIZE) / points.length;
  const shapes = points
    .filter(([, y]) => y < SIZE)
    .map(([x, y]) => `M${x - half} ${SIZE}V${Math.min(y, SIZE - 1.5)}h${2 * half}V${SIZE}Z`);
  return svg("path", { class: "bars", d: shapes.join("") });
}

/** @param {string} title @param {Tone} tone @param {"area" | "bars"} kind */
export function chart(title, tone, kind) {
  const element = h("section", { class: `card chart ${tone}`, "aria-label": title });
  /** @type {Series} */
  let series = { points: [], ticks: [], headline: "–", note: "" };
  /** Where the pointer is along the x axis. @type {number | null} */
  let pointer = null;

  /** @param {Event} event */
  function track(event) {
    const { left, width } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const isOver = event instanceof PointerEvent && event.type !== "pointerleave";
    // A finger leaves as it is lifted, and its readout stays until the chart loses the focus.
    if (event instanceof PointerEvent && !isOver && event.pointerType === "touch") return;
    pointer = isOver ? (event.clientX - left) / width : null;
    draw();
  }

  /** @param {number} x */
  const nearest = (x) =>
    series.points.toSorted((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x)).at(0);

  /** @param {Event} event */
  function step(event) {
    const key = event instanceof KeyboardEvent && event.key;
    if (key !== "ArrowLeft" && key !== "ArrowRight") return;
    const { points } = series;
    const near = pointer === null ? undefined : nearest(pointer);
    const next = near && (points[points.indexOf(near) + (key === "ArrowLeft" ? -1 : 1)] ?? near);
    pointer = (next ?? points.at(key === "ArrowLeft" ? -1 : 0))?.x ?? null;
    draw();
  }

  /** @param {number} x */
  function readout(x) {
    const near = nearest(x);
    const props = { class: "readout", role: "status", "--x": near?.x };
    return near && h("div", props, h("span", {}, near.label));
  }

  function draw() {
    const { points, ticks, headline, note } = series;
    const top = ceiling(Math.max(0, ...points.map(({ y }) => y)));
    /** @type {[number, number][][]} */
    const runs = [];
    for (const { x, y, isAfterGap } of points) {
      if (isAfterGap || !runs.length) runs.push([]);
      runs.at(-1)?.push([x * SIZE, SIZE - (y / top) * SIZE]);
    }
    const shape = runs.map((run) => (kind === "area" ? area(run) : bars(run)));
    const canvas = { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" };
    /** @param {string} name @param {string[]} labels */
    const axis = (name, labels) =>
      h(
        "div",
        { class: name, "aria-hidden": "true" },
        labels.map((text) => h("span", {}, text)),
      );
    patch(
      element,
      h("header", {}, h("h2", {}, title), h("span", "minor", note)),
      h("p", "headline", headline),
      h(
        "div",
        "axes",
        axis("y-axis", [top, top / 2, 0].map(compact)),
        h(
          "div",
          {
            class: "plot",
            tabindex: 0,
            onkeydown: step,
            onblur: track,
            onpointerdown: track,
            onpointermove: track,
            onpointerleave: track,
          },
          svg("svg", { ...canvas, role: "img", "aria-label": `${title}: ${headline}` }, shape),
          pointer !== null && readout(pointer),
        ),
        axis(
          kind === "bars" && ticks.length === points.length ? "x-axis per-bar" : "x-axis",
          ticks,
        ),
      ),
    );
  }

  draw();
  return {
    element,
    /** @param {Series} next */
    show(next) {
      series = next;
      draw();
    },
  };
}
