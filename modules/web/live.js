// What every view shows: the service's status with its recent history, outages and blocked keys.

import { call, messageOf } from "./api.js";

const TIMEOUT_MS = 10_000;
const STALE_MS = 2000;
const RATE_SPAN_MS = 4000;
const LISTED_MAX = "100";
export const HISTORY_MS = 300_000;

/** @param {AbortSignal} signal */
const withTimeout = (signal) => AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);

/** @typedef {Counters & {atMs: number, isAfterGap: boolean}} Sample rates a second */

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
  /** Why the figures are stale: the last request has failed, or is late. @type {string | null} */
  error = null;
  /** @type {Listing<Outage>} */
  outages = { items: [], has_more: false };
  /** The oldest ones. @type {Listing<BlockedKey>} */
  blocked = { items: [], has_more: false };

  /** @param {import("./scope.js").Scope} scope */
  constructor(scope) {
    this.#scope = scope;
    scope.poll({
      everyMs: 1000,
      load: (signal) => {
        const late = setTimeout(() => this.#fail("The service is slow to answer."), STALE_MS);
        return call("GET", "status", { signal: withTimeout(signal) }).finally(() =>
          clearTimeout(late),
        );
      },
      show: (/** @type {Status} */ status) => this.#take(status),
      fail: (error) => this.#fail(messageOf(error)),
    });
    this.#keep("outages", 1000);
    this.#keep("blocked", 5000);
  }

  /** A failure leaves the last list: the status says what is wrong. @param {"outages" | "blocked"} name @param {number} everyMs */
  #keep(name, everyMs) {
    this.#scope.poll({
      everyMs,
      load: (signal) =>
        call("GET", name, { query: { limit: LISTED_MAX }, signal: withTimeout(signal) }),
      show: (/** @type {Listing<never>} */ listing) => {
        this[name] = listing;
        this.#events.dispatchEvent(new Event("change"));
      },
      fail: () => undefined,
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

  /** @param {string} why */
  #fail(why) {
    this.error = why;
    this.#events.dispatchEvent(new Event("change"));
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
        isAfterGap: status.now_ms - (this.history.at(-1)?.atMs ?? 0) > RATE_SPAN_MS,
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
