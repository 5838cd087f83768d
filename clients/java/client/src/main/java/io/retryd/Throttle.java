package io.retryd;

import java.time.Duration;

/** Lets something happen at once, and then at most once in an interval. */
final class Throttle {
  private final long intervalNs;
  private long nextNs = System.nanoTime();

  Throttle(Duration interval) {
    intervalNs = interval.toNanos();
  }

  void reset() {
    nextNs = System.nanoTime();
  }

  boolean allows() {
    long nowNs = System.nanoTime();
    if (nextNs - nowNs > 0) {
      return false;
    }
    nextNs = nowNs + intervalNs;
    return true;
  }
}
