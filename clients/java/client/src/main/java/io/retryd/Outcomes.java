package io.retryd;

import java.time.Duration;

/** What follows from a call, however the offsets are committed: the pace, receipts and wrappers. */
final class Outcomes {
  private final Retryd settings;
  private final Publisher publisher;
  private final Pace pace = new Pace();
  private final Throttle strangers = new Throttle(Duration.ofMinutes(1));
  private boolean hasStopped;
  private boolean hasWarnedOfAge;

  Outcomes(Retryd settings, Publisher publisher) {
    this.settings = settings;
    this.publisher = publisher;
  }

  static long monotonicMs() {
    return System.nanoTime() / 1_000_000;
  }

  /** Whether the next call for a source's record must wait. */
  boolean isPacing() {
    return pace.waitMs(monotonicMs()) > 0;
  }

  /** How long a record that the pace has stopped since the last such call has left to wait. */
  long takeWaitMs() {
    long waitMs = hasStopped ? pace.waitMs(monotonicMs()) : Long.MAX_VALUE;
    hasStopped = false;
    return waitMs;
  }

  /**
   * Starts a record's call, of which deserializing is a part.
   *
   * @return null if it must wait for the pace, or has failed already and so is over
   */
  <K, V> Delivery<K, V> begin(Arrival arrival, Decoder<K, V> decoder, long nowMs) {
    if (!arrival.reading.isOwn()) {
      if (pace.waitMs(nowMs) > 0) {
        hasStopped = true;
        return null;
      }
      pace.call(nowMs);
    }
    try {
      return decoder.decode(arrival);
    } catch (Exception e) {
      end(arrival, settings.judge(Decoder.marked(e)));
      return null;
    }
  }

  /** Notes how a call ended. The failure is null for a success. */
  void end(Arrival arrival, Verdict failure) {
    arrival.isOver = true;
    arrival.failure = failure;
    if (failure != null && "".equals(failure.dependency())) {
      pace.unavailable(monotonicMs(), arrival.reading.hasOutage());
    } else {
      pace.other(monotonicMs());
    }
  }

  /** Moves the order past a record and sends its receipt. Returns its wrapper, or null. */
  Outgoing conclude(KeyOrder order, Arrival arrival) {
    Reading reading = arrival.reading;
    if (reading.isForAnotherGroup()) {
      settings.report(Event.Kind.SKIPPED, arrival.delivery(), "");
    } else if (reading.place() != null) {
      warnOf(order, reading);
    }
    long nowMs = arrival.failure == null ? 0 : System.currentTimeMillis();
    KeyOrder.Sends sends = order.conclude(reading, arrival.failure, nowMs);
    if (sends.receipt() != null) {
      publisher.sendOnce(sends.receipt());
    }
    return sends.wrapper();
  }

  /** As conclude, and publishes the wrapper outside any transaction. */
  void publish(KeyOrder order, Arrival arrival) {
    Outgoing wrapper = conclude(order, arrival);
    if (wrapper != null) {
      publisher.publish(arrival.delivery(), wrapper);
    }
  }

  private void warnOf(KeyOrder order, Reading reading) {
    if (order.isStranger(reading) && strangers.allows()) {
      Retryd.LOG.warn(
          "Handling records of {} outside their key's order, since {}: {}",
          reading.raw().topic(),
          settings.isOrdered() ? "they are of another epoch" : "order is off",
          Delivery.undecoded(reading));
    }
    if (!hasWarnedOfAge && reading.isFromOldService()) {
      hasWarnedOfAge = true;
      Retryd.LOG.error("retryd is too old to keep a key's records waiting in order: upgrade it");
    }
  }
}
