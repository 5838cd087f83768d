package io.retryd;

/** Thrown by a handler to dead-letter its record at once, as another attempt cannot help. */
public class NeverRetryException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Records this exception's type and message as the failure. */
  public NeverRetryException(String message) {
    super(message);
  }

  /** Records the cause's type and message as the failure. */
  public NeverRetryException(Throwable cause) {
    super(null, cause);
  }
}
