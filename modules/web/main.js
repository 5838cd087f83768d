// Starts the page: finds out who the user is, then shows the view that the address names.

import { access, call, hasToken, messageOf, setToken, statusOf } from "./api.js";
import { blockedKeyView, blockedView } from "./blocked.js";
import { deadView } from "./dead.js";
import { deadRecordView, keepUnsavedEdits } from "./dead-record.js";
import { toasts } from "./dialog.js";
import { fill, h } from "./dom.js";
import { forgetSubjects } from "./filters.js";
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
import { button, emptyState, ignoreSecondClick } from "./widgets.js";

const START_AGAIN_MS = 2000;

/** @type {Map<string, (view: View) => Child>} */
const VIEWS = new Map([
  ["", overview],
  ["waiting", waitingView],
  ["waiting/record", waitingRecordView],
  ["blocked", blockedView],
  ["blocked/key", blockedKeyView],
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

  // Nothing is left for the next user, not even an answer that came after the last had gone.
  fill(toasts);
  forgetSubjects();
  keepUnsavedEdits(signal);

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

  const main = h("main", "stack", problems(live, session.role === "admin", signal), content);
  fill(document.body, topBar(session, live, signal, signOut), main, toasts);
  addEventListener("hashchange", showView, { signal });
  access.addEventListener("unauthorized", leave, { signal });
  live.onChange(signal, () => content.classList.toggle("stale", live.error !== null));
  listenToKeys(signal);
  showView();
}

/** The latest try to start. An earlier one that is still under way counts for nothing. */
let starting = new AbortController();

async function start() {
  starting.abort();
  const { signal } = (starting = new AbortController());
  /** @type {Session} */
  let session;
  try {
    session = await call("GET", "session", { signal });
  } catch (error) {
    if (signal.aborted) return;
    if (statusOf(error) !== 401) setTimeout(() => signal.aborted || start(), START_AGAIN_MS);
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
  if (!signal.aborted) showDashboard(session);
}

applyTheme();
addEventListener("click", ignoreSecondClick, { capture: true });
start();
