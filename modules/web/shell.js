// The bar at the top: sections, health, theme and who is signed in.

import { h, patch } from "./dom.js";
import { compact } from "./format.js";
import { icon } from "./icons.js";
import { showShortcuts } from "./keys.js";
import { health } from "./problems.js";
import { currentRoute, href } from "./router.js";
import { SECTIONS } from "./sections.js";
import { badge, button, iconButton } from "./widgets.js";

const THEME_KEY = "retryd-theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
}

/** Switching back to what the system prefers follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(THEME_KEY) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, wanted);
  applyTheme();
}

/** @param {Status | undefined} status */
function links(status) {
  const current = currentRoute().path.split("/")[0];
  return SECTIONS.map(({ path, title, icon: name, total, tone }) => {
    const number = status && total ? status.totals[total] : 0;
    return h(
      "a",
      { href: href(path), "aria-current": path === current && "page" },
      icon(name),
      h("span", {}, title),
      number > 0 && badge(compact(number), tone),
    );
  });
}

/** @param {Session} session */
function limits({ role, topics, groups, sees_payloads }) {
  const title = [
    topics && `Topics: ${topics}.`,
    groups && `Groups: ${groups}.`,
    !sees_payloads && "No payloads.",
  ]
    .filter(Boolean)
    .join(" ");
  const text = role === "read" ? "Read-only" : title && "Limited";
  return text && h("span", { class: "badge neutral", title }, icon("lock"), text);
}

/**
 * @param {Session} session
 * @param {import("./live.js").Live} live
 * @param {AbortSignal} signal
 * @param {() => void} signOut
 */
export function topBar(session, live, signal, signOut) {
  const nav = h("nav", { "aria-label": "Sections" });
  const state = h("span", { role: "status", "aria-label": "Health" });
  function update() {
    const [text, tone] = health(live);
    patch(nav, links(live.status));
    patch(state, h("span", `health ${tone}`, text));
  }
  live.onChange(signal, update);
  addEventListener("hashchange", update, { signal });

  return h(
    "header",
    "top",
    button("Skip to the content", () => document.querySelector("h1")?.focus(), { kind: "skip" }),
    h(
      "a",
      { class: "brand", href: href(""), title: `retryd ${session.version}` },
      h("img", { src: "assets/logo.svg", alt: "", width: 26, height: 26 }),
      "retryd",
    ),
    nav,
    h(
      "div",
      "actions",
      state,
      limits(session),
      iconButton("theme", "Switch between light and dark", switchTheme),
      iconButton("help", "Keyboard shortcuts", showShortcuts, "?"),
      session.has_tokens && [
        h("span", "clipped user", session.name),
        button("Sign out", signOut, { kind: "small" }),
      ],
    ),
  );
}
