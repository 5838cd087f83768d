/** The library's errors, and how anything that is thrown is described in a wrapper. */

import { MAX_DELAY_MS } from "./policy.ts";

const MAX_TYPE_BYTES = 256;
const MAX_MESSAGE_BYTES = 2048;
const MAX_DEPENDENCY_BYTES = 128;
const MAX_CAUSES = 100;

/** A class of errors, or the `code` of some, such as "ECONNREFUSED". */
export type ErrorKind = (abstract new (...args: never[]) => unknown) | string;

interface Details extends ErrorOptions {
  message?: string;
}

class NamedError extends Error {
  constructor(message?: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
  }
}

/** The cluster does not allow retries as configured. */
export class SetupError extends NamedError {}

/** Thrown by a handler: another attempt cannot help, so the record is a dead letter. */
export class NeverRetry extends NamedError {}

/** Thrown by a handler: take the next option, but wait delayMs. Below zero means at once. */
export class RetryAfter extends NamedError {
  /** Undefined for NaN, as from a header that is no number. The option's own delay then holds. */
  readonly delayMs: number | undefined;

  constructor(delayMs: number, details?: Details) {
    super(details?.message, details);
    const bounded = Math.ceil(Math.min(Math.max(delayMs, 0), MAX_DELAY_MS));
    this.delayMs = Number.isNaN(bounded) ? undefined : bounded;
  }
}

/**
 * Thrown by a handler: what it needs is down, so the record waits and takes no option.
 * With no dependency named, nothing can succeed, and the consumer slows down too.
 */
export class Unavailable extends NamedError {
  readonly dependency: string;

  constructor(dependency = "", details?: Details) {
    if (typeof dependency !== "string") {
      throw new TypeError('Unavailable takes a name first: new Unavailable("db", { cause })');
    }
    const usual = details?.cause ? "" : `${dependency || "a dependency"} is unavailable`;
    super(details?.message ?? usual, details);
    this.dependency = dependency;
  }
}

/** A getter that throws must not keep the record from its retry. */
function property(error: unknown, name: string): unknown {
  try {
    return (error as Record<string, unknown>)[name];
  } catch {
    return undefined;
  }
}

function text(error: unknown, name: string): string {
  const value = property(error, name);
  return typeof value === "string" ? value : "";
}

/** What was thrown, unless it would pass for a success: undefined, or a promise that is adopted. */
export function failureOf(thrown: unknown): unknown {
  if (thrown === undefined) return new Error("the handler threw undefined");
  const isPromise = typeof property(thrown, "then") === "function";
  return isPromise ? new Error("the handler threw a promise", { cause: thrown }) : thrown;
}

/** The error and those that led to it. The outermost comes first. */
export function chain(error: unknown): Set<unknown> {
  const links = new Set([error]);
  for (const link of links) {
    const members = link instanceof AggregateError ? property(link, "errors") : undefined;
    for (const cause of [members, property(link, "cause")].flat()) {
      if (cause != null && links.size < MAX_CAUSES) links.add(cause);
    }
  }
  return links;
}

export function isOfKind(error: unknown, kind: ErrorKind): boolean {
  return typeof kind === "string" ? property(error, "code") === kind : error instanceof kind;
}

/** What the error says is unavailable, which may have no name, or undefined. */
export function dependencyOf(
  error: unknown,
  listed: readonly (readonly [ErrorKind, string])[],
): string | undefined {
  if (error instanceof NeverRetry || error instanceof RetryAfter) return undefined;
  for (const link of chain(error)) {
    const name =
      link instanceof Unavailable
        ? link.dependency
        : listed.find(([kind]) => isOfKind(link, kind))?.[1];
    if (name !== undefined) return clean(name, MAX_DEPENDENCY_BYTES);
  }
  return undefined;
}

/** Valid Unicode, cut between characters. */
export function clean(words: string, maxBytes: number): string {
  const buffer = Buffer.allocUnsafe(maxBytes);
  return buffer.toString("utf8", 0, buffer.write(words));
}

/** What a wrapper records. A verdict stands for its cause. */
export function describe(error: unknown): { type: string; message: string } {
  const verdicts: unknown[] = [NeverRetry, RetryAfter, Unavailable];
  const cause = verdicts.includes(property(error, "constructor")) && property(error, "cause");
  const subject = cause || error;
  return {
    type: clean(typeOf(subject), MAX_TYPE_BYTES),
    message: clean(messageOf(error) || messageOf(subject), MAX_MESSAGE_BYTES),
  };
}

/** Most subclasses inherit the name "Error". */
function typeOf(error: unknown): string {
  const name = text(error, "name");
  return name && name !== "Error" ? name : text(property(error, "constructor"), "name");
}

function messageOf(error: unknown): string {
  return Object(error) === error ? text(error, "message") || text(error, "code") : String(error);
}
