package io.retryd;

import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Headers;
import org.slf4j.MDC;
import retryd.v1.Retry;

/**
 * A record, and its history with retryd. From {@code poll}, the inherited topic, partition, offset
 * and timestamp say where it was read, as commits and seeks need. A handler or a listener gets it
 * {@link #asOriginal}.
 */
public final class Delivery<K, V> extends ConsumerRecord<K, V> {
  private static final String MDC_ID = "retryd_id";
  private static final String MDC_REQUEST_ID = "request_id";

  final Arrival arrival;
  final Reading reading;

  Delivery(Arrival arrival, K key, V value, Headers headers) {
    this(arrival, arrival.reading, key, value, headers);
  }

  private Delivery(Arrival arrival, Reading reading, K key, V value, Headers headers) {
    super(
        reading.raw().topic(),
        reading.raw().partition(),
        reading.raw().offset(),
        reading.raw().timestamp(),
        reading.raw().timestampType(),
        reading.raw().serializedKeySize(),
        reading.raw().serializedValueSize(),
        key,
        value,
        headers,
        reading.raw().leaderEpoch());
    this.arrival = arrival;
    this.reading = reading;
  }

  private Delivery(Delivery<K, V> read) {
    super(
        read.originalTopic(),
        read.originalPartition(),
        read.originalOffset(),
        read.originalTimestamp(),
        read.timestampType(),
        read.serializedKeySize(),
        read.serializedValueSize(),
        read.key(),
        read.value(),
        read.headers(),
        Optional.empty());
    arrival = read.arrival;
    reading = read.reading;
  }

  static Delivery<byte[], byte[]> undecoded(Reading reading) {
    ConsumerRecord<byte[], byte[]> raw = reading.raw();
    return new Delivery<>(new Arrival(reading), raw.key(), raw.value(), raw.headers());
  }

  /** The record as the Delivery that it is. It must have come from a {@link RetryConsumer}. */
  public static <K, V> Delivery<K, V> of(ConsumerRecord<K, V> record) {
    if (record instanceof Delivery<K, V> delivery) {
      return delivery;
    }
    throw new IllegalArgumentException(
        "%s-%d@%d is not the object that a RetryConsumer returned, so its raw bytes are unknown"
            .formatted(record.topic(), record.partition(), record.offset()));
  }

  /**
   * A retry from the group's own topic, with the topic, partition, offset and timestamp of the
   * original, so that they name one record. Any other delivery is returned as it is.
   */
  public Delivery<K, V> asOriginal() {
    return !isNew() && reading.settings().isOwnTopic(topic()) ? new Delivery<>(this) : this;
  }

  /** Where it was read this time, which may be the group's own topic. */
  public TopicPartition readFrom() {
    return reading.partition();
  }

  /** Its offset in {@link #readFrom}. */
  public long readOffset() {
    return reading.raw().offset();
  }

  /** Names this record for this group across all its attempts. */
  public String id() {
    return isNew() ? reading.freshId() : reading.state().getId();
  }

  /** Which retry this is; 0 for a new record or a replay. */
  public int attempt() {
    return isNew() ? 0 : reading.state().getAttempt();
  }

  /** How often an operator has replayed this record. */
  public int replays() {
    return isNew() ? 0 : reading.state().getReplays();
  }

  /** Empty if the record has none. */
  public String requestId() {
    return isNew() ? reading.freshRequestId() : reading.state().getRequestId();
  }

  /** The topic on which the record was first read. */
  public String originalTopic() {
    return isNew() ? topic() : original().getTopic();
  }

  /** The partition on which the record was first read, or -1 if that is unknown. */
  public int originalPartition() {
    return isNew() ? partition() : original().hasPartition() ? original().getPartition() : -1;
  }

  /** The offset at which the record was first read, or -1 if that is unknown. */
  public long originalOffset() {
    return isNew() ? offset() : original().hasOffset() ? original().getOffset() : -1;
  }

  /** The record's first timestamp in epoch milliseconds, or -1 if that is unknown. */
  public long originalTimestamp() {
    return isNew() ? timestamp() : original().hasTimestampMs() ? original().getTimestampMs() : -1;
  }

  /** How long ago the record last failed; zero if it never has. */
  public Duration waited() {
    int count = isNew() ? 0 : reading.state().getFailuresCount();
    if (count == 0) {
      return Duration.ZERO;
    }
    long failedAtMs = reading.state().getFailures(count - 1).getAtMs();
    return Duration.ofMillis(Math.max(System.currentTimeMillis() - failedAtMs, 0));
  }

  /**
   * Starts this attempt's span, for a loop of your own. Give the result the call's error, or null.
   *
   * @param isAlone false in a batch; true makes it the thread's current span until then
   */
  public Consumer<Throwable> startSpan(boolean isAlone) {
    Retryd settings = reading.settings();
    Tracing.Span span = settings.tracing.start(this, isAlone);
    return error -> span.end(error == null ? null : settings.judge(error).type());
  }

  /** Sets {@code retryd_id} and {@code request_id} in this thread's SLF4J MDC. */
  public void putInMdc() {
    MDC.put(MDC_ID, Text.forLog(id()));
    MDC.put(MDC_REQUEST_ID, Text.forLog(requestId()));
  }

  /** Undoes {@link #putInMdc}. */
  public static void clearMdc() {
    MDC.remove(MDC_ID);
    MDC.remove(MDC_REQUEST_ID);
  }

  /** Names the record for a log line, without its payload. */
  @Override
  public String toString() {
    return Text.forLog("id=" + id() + " request_id=" + requestId() + " attempt=" + attempt());
  }

  private boolean isNew() {
    return reading.state() == null;
  }

  private Retry.Record original() {
    return reading.state().getOriginal();
  }
}
