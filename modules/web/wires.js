// The lines between the flow's boxes, wherever the style sheet puts those, and the dots on them.

import { h, patch, svg } from "./dom.js";

const DOTS_MAX = 6;
const BEAT_MS = 1000;
const PIXELS_PER_MS = 0.2;
const TRAVEL_MS_MAX = 2400;
const LANE = 6;
const BEND = 14;

/**
 * @typedef {object} Wire
 * @property {string} from a box's data-id
 * @property {string} to
 * @property {Tone} tone
 * @property {boolean} isReturn it goes round the outside
 * @property {boolean} isBusy
 * @property {number} records how many passed since the last call
 */

/** @param {Element} grid @param {string} id @param {boolean} [wantsStack] the stack that it is in, if any */
function boxOf(grid, id, wantsStack) {
  const origin = grid.getBoundingClientRect();
  const node = grid.querySelector(`[data-id="${CSS.escape(id)}"]`);
  const box =
    (wantsStack ? node?.closest(".flow-grid > *") : node)?.getBoundingClientRect() ?? origin;
  const [left, top] = [box.left - origin.left, box.top - origin.top];
  const [right, bottom] = [left + box.width, top + box.height];
  return { left, top, right, bottom, x: (left + right) / 2, y: (top + bottom) / 2 };
}

/** @param {Element} grid @param {Wire} wire */
function pathOf(grid, { from, to, isReturn }) {
  const isAcross = boxOf(grid, "release").left > boxOf(grid, "consumers").right;
  const [a, b] = [boxOf(grid, from, !isAcross), boxOf(grid, to, !isAcross && !isReturn)];
  const turn = `a${BEND} ${BEND} 0 0`;
  if (isReturn) {
    const overTheTop = `M${a.x} ${a.top}V${LANE + BEND}${turn} 0 ${-BEND} ${-BEND}H${LANE + BEND}`;
    const upTheSide = `M${a.left} ${a.y}H${LANE + BEND}${turn} 1 ${-BEND} ${-BEND}V${b.y + BEND}`;
    return isAcross
      ? `${overTheTop}${turn} 0 ${-BEND} ${BEND}V${b.y - BEND}${turn} 0 ${BEND} ${BEND}H${b.left}`
      : `${upTheSide}${turn} 1 ${BEND} ${-BEND}H${b.left}`;
  }
  if (isAcross || b.top < a.bottom) {
    const x = (a.right + b.left) / 2;
    return `M${a.right} ${a.y}C${x} ${a.y} ${x} ${b.y} ${b.left} ${b.y}`;
  }
  const y = (a.bottom + b.top) / 2;
  return `M${a.x} ${a.bottom}C${a.x} ${y} ${b.x} ${y} ${b.x} ${b.top}`;
}

/** One dot for one record, and one more for each doubling. @param {Element} layer @param {Wire} wire @param {SVGPathElement} path */
function sendDots(layer, { records, tone }, path) {
  const dots = Math.min(DOTS_MAX, Math.ceil(Math.log2(records + 1)));
  const duration = Math.min(TRAVEL_MS_MAX, BEAT_MS / 2 + path.getTotalLength() / PIXELS_PER_MS);
  for (let index = 0; index < dots; index++) {
    const dot = h("span", `dot ${tone}`);
    dot.style.offsetPath = `path("${path.getAttribute("d")}")`;
    layer.append(dot);
    const delay = ((index + Math.random() / 2) * BEAT_MS) / dots;
    const frames = { offsetDistance: ["0%", "100%"], opacity: [1, 1] };
    dot.animate(frames, { duration, delay }).onfinish = () => dot.remove();
  }
}

/** @param {Element} grid holds the boxes @param {AbortSignal} signal */
export function wires(grid, signal) {
  const canvas = svg("svg", {});
  const dots = h("div");
  /** @type {Wire[]} */
  let shown = [];

  function draw() {
    const paths = shown.map((wire) => {
      const classes = `wire ${wire.tone} ${wire.isBusy ? "busy" : ""}`;
      return svg("path", { class: classes, d: pathOf(grid, wire) });
    });
    patch(canvas, paths);
  }

  const observer = new ResizeObserver(draw);
  observer.observe(grid);
  signal.addEventListener("abort", () => observer.disconnect());

  return {
    element: h("div", { class: "wires", "aria-hidden": "true" }, canvas, dots),
    /** @param {Wire[]} next */
    show(next) {
      shown = next;
      draw();
      if (!grid.isConnected || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
      canvas.querySelectorAll("path").forEach((path, index) => {
        if (shown[index]) sendDots(dots, shown[index], path);
      });
    },
  };
}
