package io.retryd;

/**
 * What the metrics hook is told, on the consumer's thread.
 *
 * @param kind what happened
 * @param delivery the record that it happened to
 * @param reason why the partition is held or blocked; empty for the other kinds
 */
public record Event(Kind kind, Delivery<?, ?> delivery, String reason) {
  /** What can happen to a record. */
  public enum Kind {
    /** The handler succeeded. */
    HANDLED,
    /** It is another group's redelivery. */
    SKIPPED,
    /** The broker has acknowledged its wrapper on a retry topic. */
    RETRIED,
    /** The broker has acknowledged its wrapper on the dead-letter topic. */
    DEAD,
    /** Its wrapper could not be published yet, so its partition is paused. */
    HELD,
    /** In place of RETRIED, for a wrapper that waits out an outage and has spent no retry. */
    UNAVAILABLE,
    /** The broker has acknowledged it as a follower, which waits for its key's earlier records. */
    FOLLOWED,
    /** The table of blocked keys is full, so its partition waits until a key comes free. */
    BLOCKED
  }
}
