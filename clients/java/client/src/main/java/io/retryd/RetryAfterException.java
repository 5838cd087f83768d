package io.retryd;

import java.time.Duration;

/** Thrown by a handler to use its next retry with a delay of its own, as after an HTTP 429. */
public class RetryAfterException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final long delayMs;

  /** Records this exception's type and message as the failure. A negative delay counts as 0. */
  public RetryAfterException(Duration delay, String message) {
    this(delay, message, null);
  }

  /** Records the cause's type and message as the failure. A negative delay counts as 0. */
  public RetryAfterException(Duration delay, Throwable cause) {
    this(delay, null, cause);
  }

  private RetryAfterException(Duration delay, String message, Throwable cause) {
    super(message, cause);
    // A delay worked out from a Retry-After date may already have passed.
    delayMs = delay.isNegative() ? 0 : Policy.millis(delay);
  }

  /** How long the record waits. */
  public final Duration delay() {
    return Duration.ofMillis(delayMs);
  }
}
