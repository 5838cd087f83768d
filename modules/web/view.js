// What every view is given, and the ways in which it loads and changes things.

import { call, messageOf, statusOf } from "./api.js";
import { tell, toast } from "./dialog.js";
import { h, patch } from "./dom.js";
import { moment, relative } from "./format.js";
import { Scope } from "./scope.js";
import { button, emptyState, skeleton } from "./widgets.js";

const HOLD_MS = 5000;

export class View extends Scope {
  #address = location.hash;

  /** @param {Route} route @param {Session} session @param {import("./live.js").Live} live */
  constructor(route, session, live) {
    super();
    this.route = route;
    this.session = session;
    this.live = live;
    this.canChange = session.role === "admin";
    this.canEdit = this.canChange && session.sees_payloads;
  }

  /** @override */
  refresh() {
    // A change may have led on to another view, and taken away what this one shows.
    if (location.hash === this.#address) super.refresh();
    this.live.refresh();
  }

  /**
   * An element that shows what a GET answers, or that it is loading, or why it failed.
   * @template Answer
   * @param {string} path
   * @param {object} options
   * @param {Filter} [options.query]
   * @param {number} [options.everyMs]
   * @param {boolean} [options.holds] keeps rows still while the user is moving over them
   * @param {(error: unknown) => Child} [options.fail]
   * @param {(answer: Answer) => Child} render
   */
  region(path, { query, everyMs = 2000, holds = false, fail }, render) {
    let usedAt = -Infinity;
    const use = () => (usedAt = performance.now());
    const element = h("div", { class: "region", onpointermove: use, onkeyup: use }, skeleton());
    this.poll({
      everyMs,
      load: (signal) => call("GET", path, { query, signal }),
      show: (/** @type {Answer} */ answer) => patch(element, render(answer)),
      fail: (error) => patch(element, fail ? fail(error) : this.failure(error)),
      isHeld: () => holds && performance.now() - usedAt < HOLD_MS,
    });
    return element;
  }

  /** @param {unknown} error */
  failure(error) {
    return h(
      "div",
      { role: "alert", "data-id": "failure" },
      emptyState(
        statusOf(error) === 503 ? "clock" : "alert",
        statusOf(error) === 503 ? "The service is not ready yet" : "This could not be loaded",
        messageOf(error),
        button("Try again", () => this.refresh(), { icon: "replay" }),
      ),
    );
  }

  /** Makes a change and says how it went. @param {() => Promise<Outcome>} change */
  async act(change) {
    try {
      tell(await change());
    } catch (error) {
      toast(messageOf(error), "bad");
    }
    this.refresh();
  }

  /** How far away a time is, with the exact one as a tooltip. @param {number} atMs */
  time(atMs) {
    return h("time", { title: moment(atMs) }, relative(atMs - this.live.now()));
  }
}
