/** The decisions, for an application that has its own consumer loop. */

import { Admin } from "./kafka/admin.ts";
import { Cluster, type KafkaOptions } from "./kafka/cluster.ts";
import { sourceList } from "./names.ts";
import { Observer, type ObserverOptions } from "./observe.ts";
import { type Consumed, type Delivery, type Outgoing, rawOf } from "./records.ts";
import { type RetrierOptions, Rules } from "./rules.ts";
import { prepare } from "./setup.ts";
import { honouredState, moved } from "./wire.ts";

/** A consumer group's retry settings. Holds no connection. */
export class Retrier {
  readonly #rules: Rules;
  readonly #observer: Observer;

  constructor(options: RetrierOptions & Pick<ObserverOptions, "logger">) {
    this.#rules = new Rules(options);
    this.#observer = new Observer(options);
  }

  /**
   * Checks the topics, creates the group's own ones, and returns all to subscribe to. Read an own
   * topic from its start. With the original topic as destination, it may not exist yet.
   */
  async prepare(kafka: KafkaOptions, topics: readonly string[]): Promise<string[]> {
    const cluster = new Cluster(kafka);
    try {
      return await prepare(new Admin(cluster), this.#rules, sourceList(topics), this.#observer);
    } finally {
      await cluster.close();
    }
  }

  /** Describes a consumed message. Undefined means skip it: it is not for this group's handler. */
  read(message: Consumed): Delivery | undefined {
    const record = rawOf(message);
    const state = honouredState(record);
    return state?.order?.isMarker ? undefined : this.#rules.delivery(record, state);
  }

  /** What to publish for a message, unchanged since it was read, that failed with error. */
  wrap(message: Consumed, error: unknown): Outgoing {
    const record = rawOf(message);
    const state = honouredState(record);
    const order = this.#rules.isOwnTopic(record.topic) ? state?.order : undefined;
    return this.#rules.wrap(record, state, error, order && moved(order));
  }

  /** What tells retryd how a message ended, if it asks. Publish it before any wrapper. */
  receipt(message: Consumed, error?: unknown): Outgoing | undefined {
    const record = rawOf(message);
    const state = honouredState(record);
    if (!state || !this.#rules.delivery(record, state)) return undefined;
    const done = state.order && Number(state.order.offset) - (error === undefined ? 0 : 1);
    return this.#rules.receipt(record, state, error, done);
  }
}
