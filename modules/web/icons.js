// Line icons on a 16 by 16 grid.

import { svg } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  alert: "M8 2.2 14.4 13.4H1.6zM8 6.6v3M8 11.5v.01",
  check: "M3 8.5l3.3 3.3L13 4.8",
  chevron: "M6 3.5 10.5 8 6 12.5",
  clock: `${RING}M8 4.6V8l2.3 1.5`,
  close: "M4 4l8 8M12 4l-8 8",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  edit: "M10.8 2.7l2.5 2.5-7.6 7.6-3.2.7.7-3.2zM9.3 4.2l2.5 2.5",
  flow: "M1.5 8h3l2-4.8 3 9.6 2-4.8h3",
  help: `${RING}M6.2 6.3a1.85 1.85 0 1 1 2.6 1.7c-.5.3-.8.6-.8 1.2M8 11.4v.01`,
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.6h3l1-1.6H14",
  info: `${RING}M8 7.4V11M8 5v.01`,
  list: "M6.5 4h7M6.5 8h7M6.5 12h7M2.5 4h1M2.5 8h1M2.5 12h1",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.8 3v10l8-5z",
  plus: "M8 3.5v9M3.5 8h9",
  replay: "M13.2 9.7A5.5 5.5 0 1 1 12.6 5M13.2 2v3.4H9.8",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.4 10.4l3.2 3.2",
  server: "M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75v.01M5 11.25v.01",
  theme: `${RING}v12.5M8 5.5l3-2.9M8 9l5-4.6M8 12.4l6-5.4`,
  trash: "M2.8 4.3h10.4M6 4.3V2.5h4v1.8M4.2 4.3l.6 9.2h6.4l.6-9.2",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
