// The service's status, read once a second for every view, and its recent history.

import { call, messageOf } from "./api.js";

const TIMEOUT_MS = 10_000;
const RATE_SPAN_MS = 4000;
export const HISTORY_MS = 300_000;

/** @typedef {Counters & {atMs: number}} Sample rates a second */

/** @param {Status} status */
const countedIn = (status) => status.by_instance.map((each) => each.started_at_ms).join();

export class Live {
  /** Whole answers, back to RATE_SPAN_MS ago, oldest first. @type {Status[]} */
  #recent = [];
  #events = new EventTarget();
  #scope;
  #clockOffsetMs = 0;

  /** @type {Sample[]} */
  history = [];
  /** Why the last request failed. @type {string | null} */
  error = null;

  /** @param {import("./scope.js").Scope} scope */
  constructor(scope) {
    this.#scope = scope;
    scope.poll({
      everyMs: 1000,
      load: (signal) =>
        call("GET", "status", {
          signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
        }),
      show: (/** @type {Status} */ status) => this.#take(status),
      fail: (error) => {
        this.error = messageOf(error);
        this.#events.dispatchEvent(new Event("change"));
      },
    });
  }

  get status() {
    return this.#recent.at(-1);
  }

  /** The time by the service's clock. */
  now() {
    return Date.now() + this.#clockOffsetMs;
  }

  refresh() {
    this.#scope.refresh();
  }

  /** Calls the listener now and after each request. @param {AbortSignal} signal @param {() => void} listener */
  onChange(signal, listener) {
    this.#events.addEventListener("change", listener, { signal });
    listener();
  }

  /** Likewise, for answers only. @param {AbortSignal} signal @param {(status: Status) => void} listener */
  watch(signal, listener) {
    /** @type {Status | undefined} */
    let seen;
    this.onChange(signal, () => {
      if (this.status && this.status !== seen) listener((seen = this.status));
    });
  }

  /** How much a counter grew between the last two answers. @param {(status: Status) => number} counter */
  growth(counter) {
    const [before, last] = this.#recent.slice(-2);
    return before && last ? Math.max(0, counter(last) - counter(before)) : 0;
  }

  /** A counter's growth a second, lately. @param {(status: Status) => number} counter */
  rate(counter) {
    const [first, last] = [this.#recent[0], this.status];
    if (!first || !last || last.now_ms <= first.now_ms) return 0;
    return (Math.max(0, counter(last) - counter(first)) * 1000) / (last.now_ms - first.now_ms);
  }

  /** @param {Status} status */
  #take(status) {
    const last = this.status;
    // The counters are sums, which jump when an instance comes, goes or starts anew.
    if (last && countedIn(last) !== countedIn(status)) this.#recent = [];
    this.#recent = this.#recent.filter(
      (old) => old === last || old.now_ms >= status.now_ms - RATE_SPAN_MS,
    );
    this.#recent.push(status);
    if (this.#recent.length > 1) {
      this.history = this.history.filter((sample) => sample.atMs >= status.now_ms - HISTORY_MS);
      this.history.push({
        atMs: status.now_ms,
        received: this.rate(({ totals }) => totals.received),
        released: this.rate(({ totals }) => totals.released),
        dead: this.rate(({ totals }) => totals.dead),
      });
    }
    this.#clockOffsetMs = status.now_ms - Date.now();
    this.error = null;
    this.#events.dispatchEvent(new Event("change"));
  }
}
