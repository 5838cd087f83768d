/** Waiting, for a time or for news. */

import { setTimeout as sleep } from "node:timers/promises";

/** Returns false, and early, if the signal is aborted. */
export function pause(ms: number, signal: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal }).catch(() => false);
}

/** A ring wakes those that wait at that moment, so look before waiting. */
export class Bell {
  readonly #waiting = new Set<() => void>();

  ring(): void {
    for (const wake of this.#waiting) wake();
  }

  wait(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(timeoutMs, 2 ** 31 - 1));
      this.#waiting.add(wake);
    });
  }

  /** Returns whether the condition came to hold. */
  async until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
    const deadlineMs = performance.now() + timeoutMs;
    while (!condition() && performance.now() < deadlineMs) {
      await this.wait(deadlineMs - performance.now());
    }
    return condition();
  }
}
