package io.retryd;

/** Makes a span for each call of a handler. {@link OpenTelemetryTracing} is the usual one. */
@FunctionalInterface
public interface Tracing {
  /** Makes none. */
  Tracing NONE = (delivery, isAlone) -> errorType -> {};

  /**
   * Is called on the consumer's thread, just before the handler.
   *
   * @param isAlone false in a batch, where no span can be the current one, and that of a record
   *     which is not tried is never ended
   */
  Span start(Delivery<?, ?> delivery, boolean isAlone);

  /** A call that has started. */
  @FunctionalInterface
  interface Span {
    /** Takes the name of the error's class, or null after a success. */
    void end(String errorType);
  }
}
