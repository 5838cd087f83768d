package io.retryd;

/** What a dead letter does to the later records of its key, in an ordered consumer. */
public enum OnDead {
  /** The default: they wait until it is replayed or discarded. */
  BLOCK,
  /** It counts as finished, and they go on. */
  SKIP
}
