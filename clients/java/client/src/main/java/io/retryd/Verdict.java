package io.retryd;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * What a handler's error means for its record.
 *
 * @param message null if it has none
 * @param after the delay that the handler asked for, or null
 */
record Verdict(String type, String message, boolean never, Duration after) {
  /** Bounds the walk, since a chain of causes can be a loop. */
  private static final int MAX_CAUSES = 32;

  /** The outermost exception in the chain of causes that says anything decides. */
  static Verdict of(Throwable error, List<Class<? extends Throwable>> neverRetry) {
    Throwable named = error;
    for (int depth = 0; onlyMarksItsCause(named) && depth < MAX_CAUSES; depth++) {
      named = named.getCause();
    }
    String type = named.getClass().getName();
    Throwable cause = error;
    for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
      if (cause instanceof RetryAfterException asked) {
        return new Verdict(type, named.getMessage(), false, asked.delay());
      }
      if (cause instanceof NeverRetryException || isAnyOf(neverRetry, cause)) {
        return new Verdict(type, named.getMessage(), true, null);
      }
    }
    return new Verdict(type, named.getMessage(), false, null);
  }

  /** The error, then its causes. */
  static List<Throwable> chainOf(Throwable error) {
    return Stream.iterate(error, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES).toList();
  }

  private static boolean onlyMarksItsCause(Throwable error) {
    return (error instanceof NeverRetryException || error instanceof RetryAfterException)
        && error.getMessage() == null
        && error.getCause() != null;
  }

  private static boolean isAnyOf(List<Class<? extends Throwable>> types, Throwable error) {
    return types.stream().anyMatch(type -> type.isInstance(error));
  }
}
