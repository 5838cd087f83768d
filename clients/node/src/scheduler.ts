/** Scheduling a record for later, and cancelling it. */

import { Cluster, type KafkaOptions } from "./kafka/cluster.ts";
import { Producer } from "./kafka/producer.ts";
import { type TierOptions, tiersOf } from "./names.ts";
import { cancelling, type Scheduled, scheduling } from "./schedule.ts";

export interface SchedulerOptions extends TierOptions {
  kafka: KafkaOptions;
}

/**
 * Each call is fulfilled once the broker has acknowledged it. One that fails on the way may or may
 * not take effect: with an id, repeating it is safe.
 */
export class Scheduler {
  readonly #tier: string;
  readonly #cluster: Cluster;
  readonly #producer: Producer;

  constructor(options: SchedulerOptions) {
    [[, this.#tier]] = tiersOf(options);
    this.#cluster = new Cluster(options.kafka);
    this.#producer = new Producer(this.#cluster);
  }

  /** Has retryd deliver record to topic at that time, in place of one that waits with id. */
  async schedule(topic: string, record: Scheduled, at: Date, id?: string): Promise<void> {
    await this.#producer.send(scheduling(this.#tier, topic, record, at, id));
  }

  /** Stops the record that waits with id, if one does. */
  async cancel(id: string): Promise<void> {
    await this.#producer.send(cancelling(this.#tier, id));
  }

  /** Drops the connections. Calls that are under way fail. */
  async close(): Promise<void> {
    await this.#cluster.close();
  }
}
