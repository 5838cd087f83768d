// The lifetime of a view: its requests and timers end with it.

const SLOW_PAUSE_FACTOR = 3;

export class Scope {
  #controller = new AbortController();
  /** @type {(() => void)[]} */
  #refreshers = [];

  signal = this.#controller.signal;

  close() {
    this.#controller.abort();
  }

  /** Runs every poll now, as after a change. */
  refresh() {
    for (const refresh of this.#refreshers) refresh();
  }

  /**
   * Loads now and then again after each pause, one request at a time. A hidden tab asks for
   * nothing, and slow answers lengthen the pause, so that a costly search cannot keep the service
   * busy. One slow answer after a quick one does not: the service has only stalled.
   * @template Answer
   * @param {object} poll
   * @param {number} poll.everyMs
   * @param {(signal: AbortSignal) => Promise<Answer>} poll.load
   * @param {(answer: Answer) => void} poll.show
   * @param {(error: unknown) => void} poll.fail
   * @param {() => boolean} [poll.isHeld] true while a refresh would disturb the user
   */
  poll({ everyMs, load, show, fail, isHeld }) {
    let timer = 0;
    let lastTookMs = Infinity;
    let latest = new AbortController();

    const run = async () => {
      clearTimeout(timer);
      latest.abort();
      latest = new AbortController();
      const signal = AbortSignal.any([this.signal, latest.signal]);
      const started = performance.now();
      let tookMs = 0;
      await load(signal).then(
        (answer) => {
          tookMs = performance.now() - started;
          if (!signal.aborted) show(answer);
        },
        (error) => signal.aborted || fail(error),
      );
      if (signal.aborted) return;
      timer = setTimeout(tick, Math.max(everyMs, SLOW_PAUSE_FACTOR * Math.min(tookMs, lastTookMs)));
      lastTookMs = tookMs;
    };
    const tick = () => {
      if (this.signal.aborted) return;
      if (document.hidden || isHeld?.()) timer = setTimeout(tick, everyMs);
      else run();
    };

    this.#refreshers.push(run);
    run();
  }
}
