/** One generation of a consumer: it takes records in turn, commits, and settles at the end. */

import { setImmediate as nextTurn } from "node:timers/promises";

import { SetupError } from "./errors.ts";
import { type Cluster, codeOf, explain } from "./kafka/cluster.ts";
import { Fetcher } from "./kafka/fetcher.ts";
import type { Generation } from "./kafka/generation.ts";
import type { Reader } from "./kafka/reader.ts";
import type { Call, Machine } from "./machine.ts";
import type { Observer } from "./observe.ts";
import type { Progress } from "./offsets.ts";
import type { Outbox } from "./outbox.ts";
import type { RawRecord } from "./records.ts";
import type { Rules } from "./rules.ts";
import { pause } from "./waiting.ts";

const IDLE_MS = 100;
const SLICE_MS = 5; // A handler that never waits must still let the sockets be served.
// Turns of the own topics for each of the sources. At one to one, a busy key would gain a follower
// for each that it finishes, and never come free.
const OWN_TURNS = 4;
const COMMIT_TICK_MS = 250;
const SETTLE_TIMEOUT_MS = 10_000;

export interface LoopContext {
  readonly cluster: Cluster;
  readonly rules: Rules;
  readonly machine: Machine;
  readonly outbox: Outbox;
  readonly observer: Observer;
  readonly maxCallMs: number;
  /** Gives what the handler threw, or undefined. */
  readonly attempt: (record: RawRecord, call: Call) => Promise<unknown>;
}

/** Readers that take turns. */
class Ring {
  readonly #readers: readonly Reader[];
  #turn = 0;

  constructor(readers: readonly Reader[]) {
    this.#readers = readers;
  }

  find(mayStart: (reader: Reader) => boolean): Reader | undefined {
    for (let left = this.#readers.length; left > 0; left--) {
      this.#turn = (this.#turn + 1) % this.#readers.length;
      const reader = this.#readers[this.#turn];
      if (reader?.head && mayStart(reader)) return reader;
    }
    return undefined;
  }
}

export class Loop {
  readonly #generation: Generation;
  readonly #progress: Progress;
  readonly #context: LoopContext;
  readonly #fetcher: Fetcher;
  readonly #sources: Ring;
  readonly #owns: Ring;
  #turn = 0;
  #callStartedMs = Infinity;
  #failure: SetupError | undefined;

  constructor(generation: Generation, progress: Progress, context: LoopContext) {
    this.#generation = generation;
    this.#progress = progress;
    this.#context = context;
    const isOwn = (reader: Reader): boolean => context.rules.isOwnTopic(reader.topic);
    this.#owns = new Ring(progress.readers.filter(isOwn));
    this.#sources = new Ring(progress.readers.filter((reader) => !isOwn(reader)));
    this.#fetcher = new Fetcher(context.cluster, progress.readers, {
      onNews: () => {
        context.outbox.bell.ring();
      },
      onCut: ({ name, position }) => {
        context.observer.log(
          "warn",
          `${name} has lost its end, and is read again from ${position}`,
        );
      },
      onError: (reader, error) => {
        this.#onFetchError(reader, error);
      },
    });
  }

  /** Runs until the generation ends. However that comes, it first commits what is safe. */
  async run(onReady: () => unknown): Promise<void> {
    const calling = new AbortController();
    let ticking;
    try {
      await this.#fetcher.start();
      this.#progress.review();
      ticking = this.#tick(calling.signal);
      await onReady();
      await this.#consume();
    } finally {
      calling.abort();
      await this.#fetcher.close();
      await ticking;
      await this.#settle();
    }
    if (this.#failure) throw this.#failure;
  }

  async #consume(): Promise<void> {
    const { machine, outbox, attempt } = this.#context;
    let sliceEndsMs = 0;
    while (!this.#generation.ending.aborted) {
      const nowMs = performance.now();
      if (nowMs >= sliceEndsMs) {
        await nextTurn();
        this.#progress.review();
        sliceEndsMs = performance.now() + SLICE_MS;
        continue;
      }
      const reader = this.#choose(nowMs);
      const record = reader?.head;
      if (!reader || !record) {
        await outbox.bell.wait(Math.min(machine.pace.waitMs(nowMs) || IDLE_MS, IDLE_MS));
        continue;
      }
      const call = machine.begin(record, this.#progress.begin(reader));
      if (call) {
        this.#callStartedMs = nowMs;
        call.end(await attempt(record, call));
        this.#callStartedMs = Infinity;
      }
      const wasFull = reader.isFull;
      reader.shift();
      if (wasFull !== reader.isFull) this.#fetcher.bell.ring();
    }
  }

  /** Own topics and sources take turns, so that a probe never queues behind a backlog. */
  #choose(nowMs: number): Reader | undefined {
    const { machine, outbox } = this.#context;
    if (outbox.isFull() || !this.#generation.isConfirmed(nowMs)) return undefined;
    const own = () => this.#owns.find((reader) => !outbox.isHeld(reader.name));
    const source = () =>
      machine.pace.waitMs(nowMs)
        ? undefined
        : this.#sources.find((each) => !outbox.isHeld(each.name) && this.#progress.mayStart(each));
    this.#turn = (this.#turn + 1) % (OWN_TURNS + 1);
    return this.#turn ? (own() ?? source()) : (source() ?? own());
  }

  /** Commits, and watches for a call that hangs. */
  async #tick(until: AbortSignal): Promise<void> {
    const { maxCallMs, observer } = this.#context;
    do {
      await this.#commit(() => this.#progress.commit(false));
      if (performance.now() - this.#callStartedMs > maxCallMs) {
        observer.log("error", `a call has passed maxCallMs: leaving the group until it returns`);
        await this.#generation.abandon();
        return;
      }
    } while (await pause(COMMIT_TICK_MS, until));
  }

  async #commit(request: () => Promise<void>): Promise<void> {
    if (this.#generation.isLost) return;
    try {
      await request();
    } catch (error) {
      if (error instanceof SetupError) this.#fail(error);
      else this.#context.observer.seldom("commit", `cannot commit: ${explain(error)}`);
    }
  }

  /** Before the partitions are given up, waits a bounded time for their wrappers. */
  async #settle(): Promise<void> {
    const { outbox, observer } = this.#context;
    await outbox.bell.until(() => !outbox.count || this.#generation.isLost, SETTLE_TIMEOUT_MS);
    await this.#commit(() => this.#progress.commit(true));
    await this.#commit(() => this.#rewindGone());
    for (const { name } of this.#progress.readers) {
      const offset = outbox.firstOffset(name);
      if (offset === undefined) continue;
      observer.log("warn", `leaving ${name} at offset ${offset}, whose wrapper is unacknowledged`);
    }
    outbox.forget();
  }

  /** A commit goes by name, so one for a deleted topic may have landed on its successor. */
  async #rewindGone(): Promise<void> {
    if (!this.#generation.isConfirmed(performance.now())) return;
    const gone = await this.#fetcher.findGone();
    const starts = gone.map(({ topic, partition }) => ({ topic, partition, offset: 0 }));
    if (starts.length) await this.#generation.commit(starts);
  }

  #onFetchError({ topic, name }: Reader, error: unknown): void {
    const { rules, observer } = this.#context;
    const code = codeOf(error);
    const isDestination = rules.isOwnTopic(topic) && rules.policy.destination === "own";
    if (code === "TOPIC_AUTHORIZATION_FAILED" && isDestination) {
      this.#fail(new SetupError(`retries would expire unread: grant Read on ${topic}`));
    } else if (code === "OFFSET_OUT_OF_RANGE") {
      observer.log("warn", `${name} does not have the group's offset, and is read from its start`);
    } else {
      observer.seldom(`fetch ${topic}`, `cannot read ${name}: ${explain(error)}`);
    }
  }

  #fail(error: SetupError): void {
    this.#failure ??= error;
    this.#generation.end();
  }
}
