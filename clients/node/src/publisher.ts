/** Publishing wrappers for an application that has its own consumer loop. */

import { Cluster, type KafkaOptions } from "./kafka/cluster.ts";
import { Producer } from "./kafka/producer.ts";
import { Observer, type ObserverOptions } from "./observe.ts";
import { MAX_BYTES, MAX_WRAPPERS, Outbox } from "./outbox.ts";
import type { Outgoing } from "./records.ts";

export interface PublisherOptions extends ObserverOptions {
  kafka: KafkaOptions;
}

/** Sends wrappers and receipts, and repeats a wrapper that fails. */
export class Publisher {
  readonly #cluster: Cluster;
  readonly #outbox: Outbox;
  #isClosed = false;

  constructor(options: PublisherOptions) {
    this.#cluster = new Cluster(options.kafka);
    const producer = new Producer(this.#cluster);
    this.#outbox = new Outbox((record) => producer.send(record), new Observer(options));
  }

  /** Does not wait, and passes over undefined. With too much unacknowledged it takes nothing. */
  send(outgoing: Outgoing | undefined): void {
    this.#checkOpen();
    if (!outgoing) return;
    if (this.#outbox.isFull() && outgoing.kind !== "receipt") {
      const limits = `${MAX_WRAPPERS} wrappers or ${MAX_BYTES >> 20} MiB`;
      throw new RangeError(`${limits} are unacknowledged: flush first`);
    }
    this.#outbox.add(outgoing, "the commit", -1);
  }

  /**
   * Is fulfilled once all that was sent is acknowledged, so that it is safe to commit. Otherwise it
   * fails with the reason, and the wrappers are kept for the next call.
   */
  async flush(timeoutMs = 60_000): Promise<void> {
    const outbox = this.#outbox;
    const isDone = await outbox.bell.until(() => !outbox.count, timeoutMs);
    this.#checkOpen(); // Closing empties the outbox too.
    if (!isDone) {
      const reason = outbox.reason || "the broker has not answered";
      throw new Error(`${outbox.count} wrappers are unacknowledged: ${reason}`);
    }
  }

  /** Drops the connections. What flush() has not confirmed may not have been published. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#outbox.close();
    this.#outbox.bell.ring();
    await this.#cluster.close();
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new Error("the publisher is closed");
  }
}
