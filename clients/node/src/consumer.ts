/** The ready consumer loop. */

import { isGeneratorFunction } from "node:util/types";

import { failureOf, type SetupError } from "./errors.ts";
import { Admin } from "./kafka/admin.ts";
import { BACKOFF_MS, Cluster, explain, type KafkaOptions } from "./kafka/cluster.ts";
import type { Commit, Generation } from "./kafka/generation.ts";
import { Group, type Timeouts } from "./kafka/group.ts";
import { Producer } from "./kafka/producer.ts";
import { EARLIEST, LATEST } from "./kafka/reader.ts";
import { Loop, type LoopContext } from "./loop.ts";
import { Machine, type OnDead } from "./machine.ts";
import { sourceList } from "./names.ts";
import { Observer, type ObserverOptions } from "./observe.ts";
import { Offsets, type Progress } from "./offsets.ts";
import { Outbox } from "./outbox.ts";
import { Pairs, type PairsContext, Room } from "./pairs.ts";
import { checkChoice } from "./policy.ts";
import { type Delivery, type Handler, messageOf, nameOf, type Partition } from "./records.ts";
import type { Outgoing, RawRecord } from "./records.ts";
import { type RetrierOptions, Rules } from "./rules.ts";
import { keepMatching, matchPartitions, prepare } from "./setup.ts";
import { tracing } from "./tracing.ts";
import { pause } from "./waiting.ts";

const MAX_TIMEOUT_MS = 24 * 3_600_000;
// Besides its last call, a member needs a heartbeat to learn of a rebalance, and then time for its
// wrappers and its commits. The group drops one that comes later.
const HANDOVER_MS = 30_000;

export interface ConsumerOptions extends RetrierOptions, ObserverOptions {
  kafka: KafkaOptions;
  topics: readonly string[];
  /** It is called for one record at a time. If it throws, the record is retried. */
  handler: Handler;
  /** Where a source with no commit starts. The default is "earliest". */
  from?: "earliest" | "latest";
  /** No record is tried before the earlier ones of its key are finished. */
  ordered?: boolean;
  /** Under order, whether a dead letter blocks its key, which is the default. */
  onDead?: OnDead;
  /** The group drops a member that is silent for this long. The default is 45 seconds. */
  sessionTimeoutMs?: number;
  /** After a call this long, others get the partitions. The default is 5 minutes. */
  maxCallMs?: number;
  /** Before the first call after each rebalance. */
  onAssign?: (partitions: readonly Partition[]) => unknown;
  /** After the last call and the last commit for these partitions. */
  onRevoke?: (partitions: readonly Partition[]) => unknown;
}

type Context = LoopContext & PairsContext;

export class Consumer {
  readonly #options: ConsumerOptions;
  readonly #rules: Rules;
  readonly #observer: Observer;
  readonly #topics: string[];
  /** Each own topic's source. */
  readonly #sources = new Map<string, string>();
  readonly #timeouts: Timeouts;
  readonly #maxCallMs: number;
  readonly #stopping = new AbortController();
  #hasRun = false;
  #refusal: SetupError | undefined;

  constructor(options: ConsumerOptions) {
    const { handler, sessionTimeoutMs = 45_000, maxCallMs = 300_000 } = options;
    this.#options = { ...options };
    this.#rules = new Rules(options);
    this.#observer = new Observer(options);
    this.#topics = sourceList(options.topics);
    if (typeof handler !== "function" || isGeneratorFunction(handler)) {
      throw new TypeError("handler must be a function, which may be async but cannot yield");
    }
    checkChoice("from", options.from ?? "earliest", ["earliest", "latest"]);
    checkChoice("onDead", options.onDead ?? "block", ["block", "skip"]);
    for (const [name, ms] of Object.entries({ sessionTimeoutMs, maxCallMs })) {
      if (!Number.isInteger(ms) || ms < 1 || ms > MAX_TIMEOUT_MS) {
        throw new RangeError(`${name} must be whole milliseconds from 1 to a day, not ${ms}`);
      }
    }
    this.#timeouts = { sessionMs: sessionTimeoutMs, rebalanceMs: maxCallMs + HANDOVER_MS };
    this.#maxCallMs = maxCallMs;
    if (options.ordered && this.#rules.policy.destination !== "own") {
      throw new RangeError('ordered needs the group\'s own topic: destination: "own"');
    }
    for (const topic of this.#topics) {
      if (!this.#rules.isOwnTopic(topic)) this.#sources.set(this.#rules.ownTopic(topic), topic);
      else if (options.ordered) throw new RangeError(`ordered takes sources, not the own ${topic}`);
    }
  }

  /** Makes run() end after the current call. */
  stop(): void {
    this.#stopping.abort();
  }

  /**
   * Consumes until stop(). However it ends, it first commits what is safe. It fails with a
   * SetupError if the cluster does not allow retries as configured.
   */
  async run(): Promise<void> {
    if (this.#hasRun) throw new Error("a Consumer runs only once");
    this.#hasRun = true;
    const cluster = new Cluster(this.#options.kafka);
    const context = await this.#context(cluster);
    const group = new Group(cluster, this.#rules.group, this.#timeouts, this.#observer);
    try {
      const topics = await this.#prepare(cluster);
      for (let generation; (generation = await group.join(topics, this.#stopping.signal));) {
        await this.#serve(generation, context);
      }
      if (this.#refusal) throw this.#refusal;
    } finally {
      await Promise.all([group.leave(), context.outbox.close()]);
      await cluster.close();
    }
  }

  async #context(cluster: Cluster): Promise<Context> {
    const { onDead = "block", from } = this.#options;
    const [rules, observer] = [this.#rules, this.#observer];
    const trace = await tracing(rules.group);
    const producer = new Producer(cluster);
    const outbox = new Outbox((record) => producer.send(record), observer);
    const send = (outgoing: Outgoing, record: RawRecord): void => {
      outbox.add(outgoing, nameOf(record), record.offset);
    };
    return {
      cluster,
      rules,
      observer,
      outbox,
      machine: new Machine(rules, onDead, send, observer),
      room: new Room(),
      sources: this.#sources,
      maxCallMs: this.#maxCallMs,
      startOf: (topic) => (from === "latest" && !rules.isOwnTopic(topic) ? LATEST : EARLIEST),
      attempt: (record, call) => trace(record, call, () => this.#attempt(record, call.delivery)),
    };
  }

  async #attempt(record: RawRecord, delivery: Delivery): Promise<unknown> {
    const { handler } = this.#options;
    try {
      await handler(messageOf(record, delivery, this.#sources.get(record.topic)), delivery);
      return undefined;
    } catch (error) {
      return failureOf(error);
    }
  }

  /** Returns the topics to subscribe to. stop() cuts it short. */
  async #prepare(cluster: Cluster): Promise<string[]> {
    const stop = this.#stopping.signal;
    const interrupt = (): void => void cluster.close();
    if (stop.aborted) interrupt();
    stop.addEventListener("abort", interrupt);
    try {
      const admin = new Admin(cluster);
      const topics = await prepare(admin, this.#rules, this.#topics, this.#observer);
      if (this.#options.ordered) await matchPartitions(admin, this.#sources);
      return topics;
    } catch (error) {
      if (stop.aborted) return [];
      throw error;
    } finally {
      stop.removeEventListener("abort", interrupt);
    }
  }

  async #serve(generation: Generation, context: Context): Promise<void> {
    const { onAssign, onRevoke } = this.#options;
    const stop = this.#stopping.signal;
    const interrupt = (): void => {
      generation.end();
    };
    if (stop.aborted) interrupt();
    stop.addEventListener("abort", interrupt);
    try {
      const commits = await this.#committed(generation);
      if (!commits) return;
      const progress = this.#progress(generation, commits, context);
      await new Loop(generation, progress, context).run(() => onAssign?.(generation.partitions));
      await onRevoke?.(generation.partitions);
    } finally {
      stop.removeEventListener("abort", interrupt);
      generation.close();
    }
  }

  /** Undefined if the generation ends first. */
  async #committed(generation: Generation): Promise<Map<string, Commit> | undefined> {
    do {
      try {
        return await generation.committed();
      } catch (error) {
        this.#observer.seldom("committed", `cannot read the group's offsets: ${explain(error)}`);
      }
    } while (await pause(BACKOFF_MS, generation.ending));
    return undefined;
  }

  #progress(
    generation: Generation,
    commits: ReadonlyMap<string, Commit>,
    context: Context,
  ): Progress {
    if (!this.#options.ordered) {
      return new Offsets(generation, commits, context.startOf, context.outbox);
    }
    const pairs = new Pairs(generation, commits, context);
    if (pairs.split.length) {
      const names = pairs.split.map(nameOf).join(", ");
      this.#observer.log("warn", `not reading ${names} until the other half of each pair is here`);
      void this.#mendSplit(new Admin(context.cluster), generation);
    }
    return pairs;
  }

  /** The whole pairs are read meanwhile. */
  async #mendSplit(admin: Admin, generation: Generation): Promise<void> {
    const refusal = await keepMatching(admin, this.#sources, this.#observer, generation.ending);
    this.#refusal ??= refusal;
    if (refusal) this.stop();
  }
}
