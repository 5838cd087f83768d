package io.retryd;

/** Limits how often calls for source records start while nothing can succeed. No I/O. */
final class Pace {
  private static final int UNLIMITED = 20;
  // A success takes 1 off, so strain grows when over a fifth of the calls fail.
  private static final int FAILURE_STRAIN = 4;
  private static final int MAX_STRAIN = 20 * FAILURE_STRAIN;
  private static final long SLOWEST_MS = 5000;
  private static final long RISE_MS = 200;

  private int step = UNLIMITED;
  private boolean isRising;
  private long risingSinceMs;
  private long lastCallMs;
  private int strain;

  /** How long the next call must wait, at the present step. */
  long waitMs(long nowMs) {
    int present = stepAt(nowMs);
    return present == UNLIMITED ? 0 : Math.max(lastCallMs + (SLOWEST_MS >> present) - nowMs, 0);
  }

  void call(long nowMs) {
    lastCallMs = nowMs;
  }

  /** A call found something unavailable, and named nothing. */
  void unavailable(long nowMs, boolean hadOutage) {
    int present = stepAt(nowMs);
    step = present == UNLIMITED ? UNLIMITED : Math.max(present - 1, 0);
    isRising = false;
    if (!hadOutage) {
      strain = Math.min(strain + FAILURE_STRAIN, MAX_STRAIN);
      step = strain == MAX_STRAIN ? 0 : step;
    }
  }

  /** A call had any other outcome. */
  void other(long nowMs) {
    strain = stepAt(nowMs) == UNLIMITED ? Math.max(strain - 1, 0) : 0;
    if (!isRising) {
      isRising = true;
      risingSinceMs = nowMs;
    }
  }

  private int stepAt(long nowMs) {
    return isRising ? (int) Math.min(step + (nowMs - risingSinceMs) / RISE_MS, UNLIMITED) : step;
  }
}
