/** Logging and the metrics hook. */

import { describe } from "./errors.ts";
import type { Delivery } from "./records.ts";

const SELDOM_MS = 60_000;

/** What the metrics hook is told. A wrapper is reported once the broker has acknowledged it. */
export type Event =
  | { kind: "handled" | "retried" | "unavailable" | "followed" | "dead"; delivery: Delivery }
  | { kind: "held"; delivery: Delivery; reason: string }
  | { kind: "blocked"; reason: string }
  | { kind: "skipped" };

/** console is one, and so are the loggers of pino and winston. */
export type Logger = Record<"info" | "warn" | "error", (text: string) => unknown>;

export interface ObserverOptions {
  onEvent?: (event: Event) => unknown;
  /** Without one, warnings and errors go to stderr. */
  logger?: Logger;
}

export class Observer {
  readonly #options: ObserverOptions;
  readonly #quietUntilMs = new Map<string, number>();

  constructor(options: ObserverOptions) {
    this.#options = options;
  }

  log(level: keyof Logger, text: string, about?: Delivery): void {
    const logger = this.#options.logger ?? (level === "info" ? undefined : console);
    if (!logger) return;
    const ids =
      about && ` (id ${JSON.stringify(about.id)}, request id ${JSON.stringify(about.requestId)})`;
    logger[level](`retryd: ${text}${ids ?? ""}`);
  }

  /** Warns of each subject at most once a minute. */
  seldom(subject: string, text: string): void {
    const nowMs = performance.now();
    if (nowMs < (this.#quietUntilMs.get(subject) ?? 0)) return;
    this.#quietUntilMs.set(subject, nowMs + SELDOM_MS);
    this.log("warn", text);
  }

  /** Broken metrics must not stop the records. */
  report(event: Event): void {
    try {
      const result = this.#options.onEvent?.(event);
      if (result instanceof Promise) result.catch(this.#blame);
    } catch (error) {
      this.#blame(error);
    }
  }

  readonly #blame = (error: unknown): void => {
    const { type, message } = describe(error);
    this.seldom("hook", `the onEvent hook failed with ${type}: ${message}`);
  };
}
