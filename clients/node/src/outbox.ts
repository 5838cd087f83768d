/** Wrappers on their way to the broker: pipelined, and sent again until they are acknowledged. */

import { describe } from "./errors.ts";
import type { Logger, Observer } from "./observe.ts";
import type { Outgoing, Produced } from "./records.ts";
import { Bell } from "./waiting.ts";

export const MAX_WRAPPERS = 10_000;
export const MAX_BYTES = 32 * 1024 * 1024;
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 5000;
const RECEIPTS_TIMEOUT_MS = 1000;
const LEVELS: Partial<Record<Outgoing["kind"], keyof Logger>> = {
  dead: "error",
  retried: "info",
  unavailable: "info",
};

interface Entry {
  readonly outgoing: Outgoing;
  readonly kind: Exclude<Outgoing["kind"], "receipt">;
  readonly offset: number;
  /** How many wrappers came before it. */
  readonly number: number;
}

/** The unacknowledged wrappers of one source partition. */
class Lane {
  readonly source: string;
  /** The oldest comes first. */
  readonly entries = new Set<Entry>();
  /** These have failed, and hold the partition. */
  readonly troubled = new Set<Entry>();
  /** These go again when the timer fires. */
  unsent: Entry[] = [];
  timer: NodeJS.Timeout | undefined;
  backoffMs = FIRST_BACKOFF_MS;

  constructor(source: string) {
    this.source = source;
  }
}

/** A source is the name of a partition. */
export class Outbox {
  /** Rings at each acknowledgement. */
  readonly bell = new Bell();
  count = 0;
  added = 0;
  /** Why a publish last failed, until all is acknowledged. */
  reason = "";
  readonly #publish: (record: Produced) => Promise<void>;
  readonly #observer: Observer;
  readonly #lanes = new Map<string, Lane>();
  #bytes = 0;
  #receipts = 0;

  constructor(publish: (record: Produced) => Promise<void>, observer: Observer) {
    this.#publish = publish;
    this.#observer = observer;
  }

  isFull(): boolean {
    return this.count >= MAX_WRAPPERS || this.#bytes >= MAX_BYTES;
  }

  isHeld(source: string): boolean {
    return Boolean(this.#lanes.get(source)?.troubled.size);
  }

  /** The lowest offset whose wrapper is unacknowledged. After a reset that is not the oldest. */
  firstOffset(source: string): number | undefined {
    const offsets = Array.from(this.#lanes.get(source)?.entries ?? [], ({ offset }) => offset);
    return offsets.length ? offsets.reduce((a, b) => Math.min(a, b)) : undefined;
  }

  /** Whether the partition has no wrapper left from when this.added had this value. */
  hasAcknowledged(source: string, added: number): boolean {
    return (this.#oldest(source)?.number ?? added) >= added;
  }

  add(outgoing: Outgoing, source: string, offset: number): void {
    if (outgoing.kind === "receipt") {
      this.#sendReceipt(outgoing);
      return;
    }
    const lane = this.#lanes.get(source) ?? new Lane(source);
    const entry = { outgoing, kind: outgoing.kind, offset, number: this.added++ };
    this.#lanes.set(source, lane);
    lane.entries.add(entry);
    this.count++;
    this.#bytes += outgoing.value?.length ?? 0;
    this.#send(lane, entry);
  }

  /** Stops sending all wrappers. Their partitions' next owner will fail those records again. */
  forget(): void {
    for (const lane of this.#lanes.values()) {
      clearTimeout(lane.timer);
      for (const entry of lane.entries) this.#remove(lane, entry);
    }
  }

  /** Drops the wrappers that are unacknowledged, and gives the receipts a moment. */
  async close(): Promise<void> {
    this.forget();
    await this.bell.until(() => !this.#receipts, RECEIPTS_TIMEOUT_MS);
  }

  #oldest(source: string): Entry | undefined {
    return this.#lanes.get(source)?.entries.values().next().value;
  }

  /** Once only, if at all: retryd has a timer for one that is lost. */
  #sendReceipt(receipt: Outgoing): void {
    if (this.#receipts >= MAX_WRAPPERS) return;
    this.#receipts++;
    const end = (): void => {
      if (!--this.#receipts) this.bell.ring();
    };
    this.#publish(receipt).then(end, end);
  }

  #send(lane: Lane, entry: Entry): void {
    this.#publish(entry.outgoing).then(
      () => {
        if (lane.entries.has(entry)) this.#acknowledge(lane, entry);
      },
      (error: unknown) => {
        if (lane.entries.has(entry)) this.#hold(lane, entry, describe(error).message);
      },
    );
  }

  #acknowledge(lane: Lane, entry: Entry): void {
    if (lane.troubled.delete(entry) && !lane.troubled.size) {
      lane.backoffMs = FIRST_BACKOFF_MS;
      this.#observer.log("info", `${lane.source} is no longer held`);
    }
    this.#remove(lane, entry);
    const { delivery, topic } = entry.outgoing;
    const level = LEVELS[entry.kind];
    if (level) {
      this.#observer.log(level, `attempt ${delivery.attempt} failed; sent to ${topic}`, delivery);
    }
    this.#observer.report({ kind: entry.kind, delivery });
    this.bell.ring();
  }

  #hold(lane: Lane, entry: Entry, reason: string): void {
    this.reason = reason;
    lane.troubled.add(entry);
    if (lane.unsent.push(entry) > 1) return; // One report a round, however many fail in it.
    lane.timer = setTimeout(() => {
      for (const unsent of lane.unsent.splice(0)) this.#send(lane, unsent);
    }, lane.backoffMs);
    lane.backoffMs = Math.min(lane.backoffMs * 2, MAX_BACKOFF_MS);
    const { delivery } = entry.outgoing;
    this.#observer.log("warn", `holding ${lane.source}: ${reason}`, delivery);
    this.#observer.report({ kind: "held", delivery, reason });
  }

  #remove(lane: Lane, entry: Entry): void {
    lane.entries.delete(entry);
    if (!lane.entries.size) this.#lanes.delete(lane.source);
    this.#bytes -= entry.outgoing.value?.length ?? 0;
    if (!--this.count) this.reason = "";
  }
}
