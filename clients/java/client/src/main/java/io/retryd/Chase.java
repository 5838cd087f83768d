package io.retryd;

/**
 * Lets a busy key come free, whose next record is always read before its last follower is back. It
 * notes a follower now and then, and if that is soon finished, the source waits a moment. No I/O.
 */
final class Chase {
  private static final long INTERVAL_MS = 1000;
  private static final long LIMIT_MS = 500;

  private long sinceMs;
  private long hash = -1;
  private long offset;

  /** Call for each follower that is published from the source. */
  void follow(long hash, long offset, long nowMs) {
    if (this.hash < 0 || nowMs - sinceMs >= INTERVAL_MS) {
      this.hash = hash;
      this.offset = offset;
      sinceMs = nowMs;
    }
  }

  /** Whether the source should wait at a record of this blocked key. */
  boolean holds(Table table, long hash, long nowMs) {
    return hash == this.hash && nowMs - sinceMs < LIMIT_MS && table.done(hash) >= offset;
  }
}
