package io.retryd.spring;

import io.retryd.NeverRetryException;
import io.retryd.Unreadable;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ExceptionClassifier;
import org.springframework.kafka.listener.ListenerExecutionFailedException;

/** Finds the listener's own exception, and the record that it is about, in Spring's. */
final class Blame {
  private Blame() {}

  /**
   * What Spring never retries is not retried here either. A converter's failure is the exception,
   * when its cause is not about the bytes: it may have needed a schema registry.
   */
  static Throwable errorIn(Exception error) {
    Throwable cause = withoutSpringWrappers(error);
    while (cause instanceof BatchListenerFailedException && cause.getCause() != null) {
      cause = cause.getCause();
    }
    Throwable inner = cause;
    while (isFatal(inner) && inner.getCause() != null) {
      inner = inner.getCause();
    }
    boolean never = isFatal(cause) && (isFatal(inner) || Unreadable.isToldBy(inner));
    return never ? new NeverRetryException(cause) : cause;
  }

  /** Negative if the listener named no record, so that all of them failed. */
  static int indexIn(Exception error, List<? extends ConsumerRecord<?, ?>> records) {
    return withoutSpringWrappers(error) instanceof BatchListenerFailedException named
        ? Batches.indexOfFailed(named, records)
        : -1;
  }

  static Throwable withoutSpringWrappers(Throwable error) {
    return error instanceof ListenerExecutionFailedException && error.getCause() != null
        ? withoutSpringWrappers(error.getCause())
        : error;
  }

  private static boolean isFatal(Throwable error) {
    return ExceptionClassifier.defaultFatalExceptionsList().stream()
        .anyMatch(type -> type.isInstance(error));
  }
}
