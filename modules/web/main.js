// Starts the page: finds out who the user is, then shows the view that the address names.

import { access, call, hasToken, messageOf, setToken, statusOf } from "./api.js";
import { deadView } from "./dead.js";
import { deadRecordView } from "./dead-record.js";
import { toasts } from "./dialog.js";
import { fill, h } from "./dom.js";
import { instancesView } from "./instances.js";
import { jobsView } from "./jobs.js";
import { listenToKeys } from "./keys.js";
import { Live } from "./live.js";
import { overview } from "./overview.js";
import { problems } from "./problems.js";
import { currentRoute, href } from "./router.js";
import { Scope } from "./scope.js";
import { applyTheme, topBar } from "./shell.js";
import { signIn } from "./sign-in.js";
import { View } from "./view.js";
import { waitingView } from "./waiting.js";
import { waitingRecordView } from "./waiting-record.js";
import { button, emptyState } from "./widgets.js";

/** @type {Map<string, (view: View) => Child>} */
const VIEWS = new Map([
  ["", overview],
  ["waiting", waitingView],
  ["waiting/record", waitingRecordView],
  ["dead", deadView],
  ["dead/records", deadView],
  ["dead/record", deadRecordView],
  ["jobs", jobsView],
  ["instances", instancesView],
]);

function notFound() {
  const home = h("a", { class: "button", href: href("") }, "Go to the overview");
  return h("div", "card", emptyState("search", "No such page", "Check the address.", home));
}

/** @param {Session} session */
function showDashboard(session) {
  const scope = new Scope();
  const { signal } = scope;
  const live = new Live(scope);
  const content = h("div", "stack");
  /** @type {View | undefined} */
  let view;

  function leave() {
    scope.close();
    view?.close();
    start();
  }

  function signOut() {
    setToken(null);
    leave();
  }

  function showView() {
    const oldPath = view?.route.path;
    const wasSearching = document.activeElement?.closest("[role=search]");
    view?.close();
    view = new View(currentRoute(), session, live);
    fill(content, (VIEWS.get(view.route.path) ?? notFound)(view));

    const title = content.querySelector("h1");
    document.title = title ? `${title.textContent} · retryd` : "retryd";
    if (oldPath === undefined) return;
    scrollTo(0, 0);
    const search = wasSearching && content.querySelector("[role=search] input");
    (search instanceof HTMLElement ? search : title)?.focus({ preventScroll: true });
  }

  const main = h("main", "stack", problems(live, signal), content);
  fill(document.body, topBar(session, live, signal, signOut), main, toasts);
  addEventListener("hashchange", showView, { signal });
  access.addEventListener("unauthorized", leave, { signal });
  listenToKeys(signal);
  showView();
}

async function start() {
  /** @type {Session} */
  let session;
  try {
    session = await call("GET", "session");
  } catch (error) {
    const again = button("Try again", start, { icon: "replay" });
    const wasRefused = statusOf(error) === 401 && hasToken();
    if (wasRefused) setToken(null);
    fill(
      document.body,
      statusOf(error) === 401
        ? signIn(wasRefused, start)
        : h("main", "gate", emptyState("alert", "retryd cannot be used", messageOf(error), again)),
    );
    document.querySelector("input")?.focus();
    return;
  }
  showDashboard(session);
}

applyTheme();
start();
