/**
 * What becomes of each record that the loop reads. clients/README.md has the rules.
 *
 * Nothing here waits, so a commit that is made during a call sees the table as it was before it.
 */

import { create } from "@bufbuild/protobuf";

import type { Observer } from "./observe.ts";
import { Pace } from "./pace.ts";
import { type Order, OrderSchema } from "./pb/retry_pb.ts";
import { type Delivery, nameOf, type Outgoing, type RawRecord } from "./records.ts";
import type { Rules } from "./rules.ts";
import { keyHash, type Table } from "./table.ts";
import { honouredState, lastHeader, moved, RECEIPT, type Wrapper } from "./wire.ts";

const OLD_SERVICE_DELAY_MS = 1000;

export type OnDead = "block" | "skip";

/** A call of the handler that is due. */
export interface Call {
  readonly delivery: Delivery;
  readonly state: Wrapper | undefined;
  /** Takes what the handler threw, or undefined after a success. */
  readonly end: (error: unknown) => void;
}

/** What is left to do after a call. A step that needs no call returns undefined in its place. */
type Sequel = (error: unknown) => void;
type Send = (outgoing: Outgoing, record: RawRecord) => void;

export class Machine {
  readonly pace = new Pace();
  readonly #rules: Rules;
  readonly #skipsDead: boolean;
  readonly #send: Send;
  readonly #observer: Observer;
  #hasMetOldService = false;

  constructor(rules: Rules, onDead: OnDead, send: Send, observer: Observer) {
    this.#rules = rules;
    this.#skipsDead = onDead === "skip";
    this.#send = send;
    this.#observer = observer;
  }

  /** Whether a record of the source must wait until a key comes free. */
  lacksRoom(record: RawRecord, table: Table, capacity: number): boolean {
    return (
      table.keys.size >= capacity &&
      record.key !== null &&
      !table.keys.has(keyHash(record.key)) &&
      this.#rules.delivery(record, honouredState(record)) !== undefined
    );
  }

  /** table is undefined when order is off. If no call is returned, the record is dealt with. */
  begin(record: RawRecord, table: Table | undefined): Call | undefined {
    const state = honouredState(record);
    const delivery = this.#rules.delivery(record, state);
    const isSource = !this.#rules.isOwnTopic(record.topic);
    const pass = (): void => {
      if (table) table[isSource ? "next" : "own"] = record.offset + 1;
    };

    let sequel: Sequel | undefined;
    if (!delivery) this.#observer.report({ kind: "skipped" });
    else if (!isSource && state?.order)
      sequel = this.#redelivery(record, state, state.order, table);
    else if (isSource && table && record.key)
      sequel = this.#keyed(record, record.key, state, table);
    else sequel = this.#plain(record, state);
    if (!delivery || !sequel) {
      pass();
      return undefined;
    }

    if (isSource) this.pace.start(performance.now());
    const end = (error: unknown): void => {
      if (error !== undefined && this.#rules.dependency(error) === "") {
        this.pace.fall(performance.now(), !(state?.attempt && state.outage));
      } else {
        this.pace.rise(performance.now());
      }
      sequel(error);
      pass();
      if (error === undefined) this.#observer.report({ kind: "handled", delivery });
    };
    return { delivery, state, end };
  }

  #plain(record: RawRecord, state: Wrapper | undefined): Sequel {
    return (error) => {
      this.#answer(record, state, error);
      if (error !== undefined) this.#send(this.#rules.wrap(record, state, error), record);
    };
  }

  #keyed(
    record: RawRecord,
    key: Buffer,
    state: Wrapper | undefined,
    table: Table,
  ): Sequel | undefined {
    const { partition, offset } = record;
    const place = (after?: bigint): Order =>
      create(OrderSchema, {
        keyHash: BigInt(keyHash(key)),
        epoch: BigInt(table.epoch ?? 0),
        partition,
        offset: BigInt(offset),
        after,
      });
    const blocked = table.keys.size ? table.keys.get(keyHash(key)) : undefined;
    if (blocked) {
      this.#answer(record, state, undefined);
      this.#send(this.#rules.follow(record, state, place(BigInt(blocked.tail)), 0), record);
      blocked.tail = offset;
      return undefined;
    }
    return (error) => {
      this.#answer(record, state, error);
      if (error === undefined) return;
      const outgoing = this.#rules.wrap(record, state, error, place(), this.#skipsDead);
      this.#send(outgoing, record);
      if (!this.#finishes(outgoing))
        table.keys.set(keyHash(key), { done: offset - 1, tail: offset });
    };
  }

  #redelivery(record: RawRecord, state: Wrapper, order: Order, table?: Table): Sequel | undefined {
    const delayMs = this.#followerDelayMs(record);
    const [hash, offset] = [Number(order.keyHash), Number(order.offset)];
    if (table?.epoch !== Number(order.epoch)) {
      const text = "has records from an earlier order of keys: they are handled as they come";
      this.#observer.seldom("epoch", `${nameOf(record)} ${text}`);
      return this.#turn(record, state, order, (isFinished) => (isFinished ? offset : offset - 1));
    }
    const done = table.done(hash);
    if (offset <= done) {
      this.#answer(record, state, undefined, done);
      this.#observer.report({ kind: "skipped" });
      return undefined;
    }
    const isAhead = offset >= table.next; // The source will bring it again.
    if (isAhead || (order.after !== undefined && order.after > done)) {
      const again = moved(order, isAhead ? order.offset : order.after);
      this.#answer(record, state, undefined, done);
      this.#send(this.#rules.follow(record, state, again, delayMs), record);
      return undefined;
    }
    return this.#turn(record, state, order, (isFinished) => {
      if (isFinished) table.finish(hash, offset);
      return table.done(hash);
    });
  }

  /** conclude learns whether the record is finished, and returns how far its key then is. */
  #turn(
    record: RawRecord,
    state: Wrapper,
    order: Order,
    conclude: (isFinished: boolean) => number,
  ): Sequel | undefined {
    const sequel: Sequel = (error) => {
      const outgoing =
        error === undefined
          ? undefined
          : this.#rules.wrap(record, state, error, moved(order), this.#skipsDead);
      this.#answer(record, state, error, conclude(!outgoing || this.#finishes(outgoing)));
      if (outgoing) this.#send(outgoing, record);
    };
    if (!order.isMarker) return sequel;
    sequel(undefined);
    this.#observer.report({ kind: "skipped" });
    return undefined;
  }

  #finishes(outgoing: Outgoing): boolean {
    return outgoing.kind === "dead" && this.#skipsDead;
  }

  #answer(record: RawRecord, state: Wrapper | undefined, error: unknown, done?: number): void {
    const receipt = state && this.#rules.receipt(record, state, error, done);
    if (receipt) this.#send(receipt, record);
  }

  /** A retryd that does not know followers would send them straight back. */
  #followerDelayMs(record: RawRecord): number {
    if (lastHeader(record, RECEIPT) !== undefined) return 0;
    if (!this.#hasMetOldService) {
      this.#hasMetOldService = true;
      this.#observer.log(
        "error",
        "retryd is too old for key order, which will be slow: upgrade it",
      );
    }
    return OLD_SERVICE_DELAY_MS;
  }
}
