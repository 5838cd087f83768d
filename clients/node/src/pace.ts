/** How fast a consumer takes new records while its handler says that nothing can succeed. */

// A success takes 1 off, so strain grows when over a fifth of the calls fail.
const FAILURE_STRAIN = 4;
const MAX_STRAIN = 20 * FAILURE_STRAIN;
const SLOWEST_MS = 5000;
const UNLIMITED = 20;
const RISE_MS = 200;

/** Times are milliseconds of a monotonic clock. */
export class Pace {
  #step = UNLIMITED;
  #risingSinceMs: number | undefined;
  #strain = 0;
  #startedMs = 0;

  waitMs(nowMs: number): number {
    const step = this.#stepAt(nowMs);
    return step === UNLIMITED ? 0 : Math.max(0, this.#startedMs + (SLOWEST_MS >> step) - nowMs);
  }

  /** A call for a record of a source topic starts. */
  start(nowMs: number): void {
    this.#startedMs = nowMs;
  }

  /** A call was unavailable with no name. isFirst: its record had no outage. */
  fall(nowMs: number, isFirst: boolean): void {
    const step = this.#stepAt(nowMs);
    this.#step = step === UNLIMITED ? step : Math.max(0, step - 1);
    this.#risingSinceMs = undefined;
    if (isFirst && (this.#strain += FAILURE_STRAIN) >= MAX_STRAIN) this.#step = 0;
  }

  /** A call had any other outcome. */
  rise(nowMs: number): void {
    this.#strain = this.#stepAt(nowMs) < UNLIMITED ? 0 : Math.max(0, this.#strain - 1);
    this.#risingSinceMs ??= nowMs;
  }

  #stepAt(nowMs: number): number {
    const risen = Math.floor((nowMs - (this.#risingSinceMs ?? nowMs)) / RISE_MS);
    return Math.min(UNLIMITED, this.#step + risen);
  }
}
