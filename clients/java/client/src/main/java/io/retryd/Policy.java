package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * When and where a failed record comes back. N delays mean N retries.
 *
 * @param delays up to 1,000, none negative; counted in whole milliseconds
 * @param destination where retryd redelivers the record
 */
public record Policy(List<Duration> delays, Destination destination) {
  private static final int MAX_DELAYS = 1000;
  private static final Duration MAX_DELAY = Duration.ofMillis(Long.MAX_VALUE);

  /** The default: 1, 5, 30 and 60 minutes. */
  public static final Policy TIERED =
      of(Duration.ofMinutes(1), Duration.ofMinutes(5), Duration.ofMinutes(30), Duration.ofHours(1));

  /** Eight retries, doubling from 500 ms up to 30 seconds. */
  public static final Policy EXPONENTIAL =
      backoff(Duration.ofMillis(500), 2, Duration.ofSeconds(30), 8);

  /** Where retryd redelivers a record. */
  public enum Destination {
    /** The topic that it was read from. Every other reader of that topic must skip it. */
    ORIGINAL_TOPIC,
    /** The default: {@code TOPIC.GROUP.retry}, which the consumer creates and reads. */
    OWN_TOPIC
  }

  /** Throws IllegalArgumentException for too many delays, or one out of range. */
  public Policy {
    checkCount(delays.size());
    delays = List.copyOf(delays);
    delays.forEach(Policy::millis);
    Objects.requireNonNull(destination, "destination");
  }

  /** These delays, on the group's own topic. */
  public static Policy of(Duration... delays) {
    return new Policy(List.of(delays), Destination.OWN_TOPIC);
  }

  /** {@code count} delays, each {@code factor} times the last up to cap, on the own topic. */
  public static Policy backoff(Duration initial, double factor, Duration cap, int count) {
    checkCount(count);
    if (!Double.isFinite(factor) || factor < 1) {
      throw new IllegalArgumentException("the factor must be finite and at least 1, not " + factor);
    }
    long capMs = millis(cap);
    double delayMs = millis(initial);
    List<Duration> delays = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      delays.add(Duration.ofMillis(Math.min((long) delayMs, capMs)));
      delayMs = Math.min(delayMs * factor, capMs);
    }
    return new Policy(delays, Destination.OWN_TOPIC);
  }

  /** The same delays with another destination. */
  public Policy to(Destination destination) {
    return new Policy(delays, destination);
  }

  static long millis(Duration delay) {
    if (delay.isNegative() || delay.compareTo(MAX_DELAY) > 0) {
      throw new IllegalArgumentException("a delay must be from 0 to 2^63 - 1 ms, not " + delay);
    }
    return delay.toMillis();
  }

  private static void checkCount(int count) {
    if (count < 0 || count > MAX_DELAYS) {
      throw new IllegalArgumentException("a policy has 0 to 1,000 delays, not " + count);
    }
  }
}
