package io.retryd;

/** A fetched record, and how its call ended. */
final class Arrival {
  final Reading reading;

  /** Whether its call has an outcome. */
  boolean isOver;

  /** Null unless its call failed. */
  Verdict failure;

  /** Whether a seek or a revocation has left it behind. */
  boolean isDropped;

  /** As the application was given it, or null. */
  Delivery<?, ?> decoded;

  Arrival(Reading reading) {
    this.reading = reading;
  }

  /** For an event or a log line. */
  Delivery<?, ?> delivery() {
    return decoded != null ? decoded : Delivery.undecoded(reading);
  }

  long offset() {
    return reading.raw().offset();
  }
}
