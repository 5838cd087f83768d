/** The blocked keys of one source partition, and their text in its commit. */

const CHASE_INTERVAL_MS = 1000;
const CHASE_LIMIT_MS = 500;
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const TEXT = /^retryd1:([A-Za-z0-9+/]{26}(?:[A-Za-z0-9+/]{20})*)[.\0]*$/;
const MAX_DISTANCE = 64 ** 6 - 1;

export interface Blocked {
  /** The key is finished up to this offset. */
  done: number;
  /** Its last record that was handed to retryd. */
  tail: number;
}

export class Table {
  /** Undefined until there is a table. */
  epoch: number | undefined;
  /** The offset after the last record read from the source. */
  next = -1;
  /** The same for the own partition, or -1 if it is not known. */
  own = -1;
  /** By hash. */
  readonly keys = new Map<number, Blocked>();
  #lowestDone = -1; // No key's is lower.

  /** The table of a commit at this offset. */
  static parse(text: string, offset: number): Table {
    const table = new Table();
    const body = TEXT.exec(text)?.[1] ?? "";
    let at = 0;
    const take = (count: number): number => {
      let number = 0;
      while (count--) number = number * 64 + DIGITS.indexOf(body.charAt(at++));
      return number;
    };
    const epoch = take(8);
    if (!body || take(9) !== offset) return table;
    table.epoch = epoch;
    table.next = offset;
    table.own = take(9) - 1;
    while (at < body.length) {
      table.keys.set(take(8), { done: offset - take(6), tail: offset - take(6) });
    }
    return table;
  }

  text(): string | undefined {
    if (this.epoch === undefined) return undefined;
    let text = `retryd1:${digits(this.epoch, 8)}${digits(this.next, 9)}${digits(this.own + 1, 9)}`;
    for (const [hash, { done, tail }] of [...this.keys].sort(([a], [b]) => a - b)) {
      text += digits(hash, 8) + digits(this.next - done, 6) + digits(this.next - tail, 6);
    }
    return `${text}.`;
  }

  /** Whether the source's record at offset does not follow on from this table. */
  isJump(offset: number, logStart: number): boolean {
    if (this.epoch === undefined || offset < this.next) return true;
    if (offset > this.next && logStart > this.next) return true;
    if (offset - this.#lowestDone >= MAX_DISTANCE) {
      this.#lowestDone = Math.min(offset - 1, ...[...this.keys.values()].map((key) => key.done));
    }
    return offset - this.#lowestDone >= MAX_DISTANCE;
  }

  restart(epoch: number, offset: number): void {
    this.epoch = epoch;
    this.next = offset;
    this.keys.clear();
    this.#lowestDone = offset - 1;
  }

  done(hash: number): number {
    return this.keys.get(hash)?.done ?? this.next - 1;
  }

  finish(hash: number, offset: number): void {
    const blocked = this.keys.get(hash);
    if (blocked && offset < blocked.tail) blocked.done = offset;
    else this.keys.delete(hash);
  }
}

/**
 * Lets a busy key come free, whose next record is always read before its last follower is back.
 * Now and then it notes a follower. If that one is finished soon, the source waits a moment.
 */
export class Chase {
  #sinceMs = -Infinity;
  #hash = -1;
  #offset = -1;

  /** For the source's next record. */
  shouldWait(table: Table, hash: number, offset: number, nowMs: number): boolean {
    if (!table.keys.has(hash)) return false;
    const ageMs = nowMs - this.#sinceMs;
    if (ageMs >= CHASE_INTERVAL_MS) {
      [this.#sinceMs, this.#hash, this.#offset] = [nowMs, hash, offset];
      return false;
    }
    return hash === this.#hash && table.done(hash) >= this.#offset && ageMs < CHASE_LIMIT_MS;
  }
}

export function capacity(roomBytes: number): number {
  return Math.floor((roomBytes - 36) / 20);
}

/** FNV-1a of 64 bits, folded to 48. It works in two halves, since a bigint is slow. */
export function keyHash(key: Buffer): number {
  let [high, low] = [0xcbf29ce4, 0x84222325];
  for (const byte of key) {
    low = (low ^ byte) >>> 0;
    const product = low * 0x1b3; // The prime is 2^40 + 0x1b3.
    high = (high * 0x1b3 + (low << 8) + Math.floor(product / 2 ** 32)) >>> 0;
    low = product >>> 0;
  }
  return (high & 0xffff) * 2 ** 32 + ((low ^ (high >>> 16)) >>> 0);
}

function digits(number: number, count: number): string {
  let text = "";
  for (; count--; number = Math.floor(number / 64)) text = DIGITS.charAt(number % 64) + text;
  return text;
}
