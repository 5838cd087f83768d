package io.retryd;

import java.util.Objects;

/** Thrown by a handler when something that it needs is down. The record spends no retry on that. */
public class UnavailableException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final String dependency;

  /** Says that no record can succeed, so the consumer slows down too. */
  public UnavailableException() {
    this("");
  }

  /** Names what is down. Records that do not need it go on at full speed. */
  public UnavailableException(String dependency) {
    this(dependency, null);
  }

  /** Says that no record can succeed, and records the cause's type and message as the failure. */
  public UnavailableException(Throwable cause) {
    this("", cause);
  }

  /** Names what is down, and records the cause's type and message as the failure. */
  public UnavailableException(String dependency, Throwable cause) {
    super(cause != null ? null : describe(dependency), cause);
    this.dependency = Objects.requireNonNullElse(dependency, "");
  }

  /** Empty if no record can succeed. */
  public final String dependency() {
    return dependency;
  }

  private static String describe(String dependency) {
    boolean isNamed = dependency != null && !dependency.isEmpty();
    return (isNamed ? dependency : "a dependency") + " is unavailable";
  }
}
