package io.retryd;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * What a handler's error means for its record.
 *
 * @param message null if it has none
 * @param after the delay that the handler asked for, or null
 * @param dependency what is unavailable, which may be empty; null for any other failure
 */
record Verdict(String type, String message, boolean never, Duration after, String dependency) {
  /** Bounds the walk, since a chain of causes can be a loop. */
  private static final int MAX_CAUSES = 32;

  private static final int MAX_DEPENDENCY_BYTES = 128;

  Verdict {
    dependency = dependency == null ? null : Text.clean(dependency, MAX_DEPENDENCY_BYTES);
  }

  /**
   * The handler's own word to retry later or never outranks an outage, and that outranks a class
   * which is listed as never to be retried. Among equals, the outermost decides.
   */
  static Verdict of(
      Throwable error,
      List<Class<? extends Throwable>> neverRetry,
      Map<Class<? extends Throwable>, String> unavailable) {
    List<Throwable> chain = chainOf(error);
    Throwable named = chain.stream().filter(e -> !onlyMarksItsCause(e)).findFirst().orElse(error);
    String type = named.getClass().getName();
    Throwable word = chain.stream().filter(Verdict::isWord).findFirst().orElse(null);
    if (word == null || word instanceof UnavailableException) {
      for (Throwable cause : chain) {
        String dependency = dependencyOf(cause, unavailable);
        if (dependency != null) {
          return new Verdict(type, named.getMessage(), false, null, dependency);
        }
      }
    }
    for (Throwable cause : chain) {
      if (cause instanceof RetryAfterException asked) {
        return new Verdict(type, named.getMessage(), false, asked.delay(), null);
      }
      if (cause instanceof NeverRetryException
          || neverRetry.stream().anyMatch(listed -> listed.isInstance(cause))) {
        return new Verdict(type, named.getMessage(), true, null, null);
      }
    }
    return new Verdict(type, named.getMessage(), false, null, null);
  }

  /** The error, then its causes. */
  static List<Throwable> chainOf(Throwable error) {
    return Stream.iterate(error, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES).toList();
  }

  /** Null if it tells of no outage. Of several listed classes, the nearest gives the name. */
  private static String dependencyOf(
      Throwable error, Map<Class<? extends Throwable>, String> unavailable) {
    if (error instanceof UnavailableException told) {
      return told.dependency();
    }
    String dependency = null;
    for (Class<?> type = error.getClass(); type != null && dependency == null; ) {
      dependency = unavailable.get(type);
      type = type.getSuperclass();
    }
    return dependency;
  }

  private static boolean isWord(Throwable error) {
    return error instanceof NeverRetryException
        || error instanceof RetryAfterException
        || error instanceof UnavailableException;
  }

  private static boolean onlyMarksItsCause(Throwable error) {
    return isWord(error) && error.getMessage() == null && error.getCause() != null;
  }
}
