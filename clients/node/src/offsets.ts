/** What a consumer without key order commits. */

import type { Commit, Generation } from "./kafka/generation.ts";
import { EARLIEST, LATEST, Reader } from "./kafka/reader.ts";
import type { Outbox } from "./outbox.ts";
import { nameOf } from "./records.ts";
import type { Table } from "./table.ts";

export const COMMIT_INTERVAL_MS = 1000;

/** What one generation reads, and how far it may commit. Only commit() runs during a call. */
export interface Progress {
  readonly readers: readonly Reader[];
  /** Takes note of readers that have moved with no record to show it. */
  review(): void;
  /** For the head of a source's reader. */
  mayStart(reader: Reader): boolean;
  /** The reader's head is about to be dealt with. Returns its table, under order. */
  begin(reader: Reader): Table | undefined;
  /** Commits what is safe and due. The last time, all is due. */
  commit(isLast: boolean): Promise<void>;
}

export class Offsets implements Progress {
  readonly readers: Reader[] = [];
  readonly #generation: Generation;
  readonly #outbox: Outbox;
  readonly #committed = new Map<Reader, number>();
  /** These would start from the earliest again, and so need no commit. */
  readonly #unread = new Set<Reader>();
  #dueMs = 0;

  /** startOf gives the position for a topic that has no commit. */
  constructor(
    generation: Generation,
    commits: ReadonlyMap<string, Commit>,
    startOf: (topic: string) => number,
    outbox: Outbox,
  ) {
    this.#generation = generation;
    this.#outbox = outbox;
    for (const place of generation.partitions) {
      const offset = commits.get(nameOf(place))?.offset ?? -1;
      const reader = new Reader(place, offset < 0 ? startOf(place.topic) : offset);
      if (reader.position !== LATEST) this.#committed.set(reader, offset);
      if (reader.position === EARLIEST) this.#unread.add(reader);
      this.readers.push(reader);
    }
  }

  review(): void {
    // A commit follows its reader wherever that goes.
  }

  /** Until "latest" is committed, a crash would move the start past records that had failed. */
  mayStart(reader: Reader): boolean {
    return this.#committed.has(reader);
  }

  begin(reader: Reader): undefined {
    this.#unread.delete(reader);
  }

  async commit(isLast: boolean): Promise<void> {
    if (!isLast && performance.now() < this.#dueMs) return;
    this.#dueMs = performance.now() + COMMIT_INTERVAL_MS;
    const commits = this.readers.flatMap((reader) => {
      if (reader.isGone || this.#unread.has(reader)) return [];
      const { topic, partition, name, next } = reader;
      const offset = Math.min(this.#outbox.firstOffset(name) ?? next, next);
      const isNew = offset >= 0 && offset !== this.#committed.get(reader);
      return isNew ? [{ topic, partition, offset, reader }] : [];
    });
    if (commits.length) await this.#generation.commit(commits);
    for (const { reader, offset } of commits) this.#committed.set(reader, offset);
  }
}
