package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import retryd.v1.Retry;
import retryd.v1.Retry.DeadReason;
import retryd.v1.Retry.Failure;
import retryd.v1.Retry.Order;
import retryd.v1.Retry.Outage;
import retryd.v1.Retry.RetryWrapper;

/** Decides what to publish for a record that fails, follows another or is scheduled. No I/O. */
final class Wrappers {
  private static final int MAX_FAILURES = 10;
  private static final int MAX_TYPE_BYTES = 256;
  private static final int MAX_MESSAGE_BYTES = 2048;
  private static final long FIRST_OUTAGE_DELAY_MS = 1000;
  private static final long MAX_OUTAGE_DELAY_MS = 30_000;
  private static final long OLD_SERVICE_DELAY_MS = 1000;
  private static final int MAX_SCHEDULE_ID_BYTES = 512;

  /** retryd strips spaces and quotes from a header's value. */
  private static final Pattern SCHEDULE_ID = Pattern.compile("(?![\\s\"'])[^\\x00]+(?<![\\s\"'])");

  /** The key is in the wrapper too, and a retry topic has only 64 KiB to spare. */
  private static final int MAX_KAFKA_KEY_BYTES = 16 * 1024;

  private Wrappers() {}

  /** The place is the record's in its key's order, or null. */
  static Outgoing wrap(Reading reading, Verdict verdict, long nowMs, Order place) {
    Retryd settings = reading.settings();
    RetryWrapper.Builder wrapper = begin(reading);
    addFailure(wrapper, verdict, nowMs);
    boolean starts = wrapper.getAttempt() == 0;
    if (starts) {
      wrapper.clearOutage().setTargetTopic(target(reading, wrapper.getOriginal().getTopic()));
    }
    List<Long> options = starts ? settings.delaysMs : wrapper.getRemainingMsList();
    wrapper.clearRemainingMs().clearDelayMs();

    Event.Kind kind;
    if (waitsOutOutage(wrapper, verdict.dependency(), settings.patienceMs, nowMs)) {
      kind = Event.Kind.UNAVAILABLE;
      long doublings = Math.min(Integer.toUnsignedLong(wrapper.getOutage().getFailures()) - 1, 5);
      wrapper.setDelayMs(Math.min(FIRST_OUTAGE_DELAY_MS << doublings, MAX_OUTAGE_DELAY_MS));
      wrapper.setAttempt(plusOne(wrapper.getAttempt())).addAllRemainingMs(options);
    } else if (verdict.never() || options.isEmpty()) {
      kind = Event.Kind.DEAD;
      wrapper.setDeadReason(
          verdict.never()
              ? DeadReason.DEAD_REASON_NOT_RETRYABLE
              : DeadReason.DEAD_REASON_EXHAUSTED);
    } else {
      kind = Event.Kind.RETRIED;
      wrapper
          .setAttempt(plusOne(wrapper.getAttempt()))
          .setDelayMs(verdict.after() != null ? verdict.after().toMillis() : options.get(0))
          .addAllRemainingMs(options.subList(1, options.size()));
    }
    boolean leavesOrder = kind == Event.Kind.DEAD && settings.onDead == OnDead.SKIP;
    Order kept = place == null || leavesOrder ? null : place.toBuilder().clearAfter().build();
    return address(reading, wrapper, kept, kind, verdict.type());
  }

  /** A record that waits for an earlier one of its key, with no call and no option taken. */
  static Outgoing follower(Reading reading, Order place) {
    RetryWrapper.Builder wrapper = begin(reading);
    // A retryd that knows nothing of order would send it straight back.
    wrapper.setDelayMs(reading.isFromOldService() ? OLD_SERVICE_DELAY_MS : 0);
    if (wrapper.hasOutage()) {
      wrapper.getOutageBuilder().clearFailures();
    }
    return address(reading, wrapper, place, Event.Kind.FOLLOWED, "");
  }

  /** A record that retryd is to deliver at a time. The id may be null. */
  static ProducerRecord<byte[], byte[]> scheduled(
      Retryd settings, ProducerRecord<byte[], byte[]> record, long atMs, String id, long nowMs) {
    RetryWrapper.Builder wrapper =
        RetryWrapper.newBuilder().setDelayMs(atMs > nowMs ? atMs - nowMs : 0);
    Retry.Record.Builder original = wrapper.getOriginalBuilder();
    original.setTopic(record.topic()).setTimestampMs(nowMs);
    fillPayload(original, record.key(), record.value(), record.headers());
    byte[] key = id == null ? kafkaKey(record.key()) : scheduleId(id);
    byte[] value = wrapper.setScheduleId(id == null ? "" : id).build().toByteArray();
    return new ProducerRecord<>(settings.shortestTier(), null, nowMs, key, value);
  }

  static ProducerRecord<byte[], byte[]> cancellation(Retryd settings, String id) {
    byte[] key = scheduleId(id);
    return new ProducerRecord<>(
        settings.shortestTier(), null, key, null, List.of(new RecordHeader("retryd-cancel", key)));
  }

  private static byte[] scheduleId(String id) {
    if (!SCHEDULE_ID.matcher(id).matches() || !Text.clean(id, MAX_SCHEDULE_ID_BYTES).equals(id)) {
      throw new IllegalArgumentException(
          "a schedule's id is 1 to 512 bytes of UTF-8, with no NUL, and no space or quote at"
              + " either end");
    }
    return id.getBytes(UTF_8);
  }

  private static RetryWrapper.Builder begin(Reading reading) {
    RetryWrapper.Builder wrapper =
        reading.isOurRedelivery()
            ? reading.state().toBuilder().clearPayloadCrc32().clearDeadReason().clearOrder()
            : fresh(reading);
    ConsumerRecord<byte[], byte[]> raw = reading.raw();
    fillPayload(wrapper.getOriginalBuilder(), raw.key(), raw.value(), raw.headers());
    return wrapper;
  }

  /** Brings the wrapper's outage up to date. The dependency is null for any other failure. */
  private static boolean waitsOutOutage(
      RetryWrapper.Builder wrapper, String dependency, long patienceMs, long nowMs) {
    if (dependency == null) {
      if (wrapper.hasOutage()) {
        wrapper.getOutageBuilder().clearFailures();
      }
      return false;
    }
    long sinceMs = wrapper.hasOutage() ? wrapper.getOutage().getSinceMs() : nowMs;
    Outage.Builder outage = wrapper.getOutageBuilder();
    int before = outage.getDependency().equals(dependency) ? outage.getFailures() : 0;
    boolean isPatient = sinceMs > nowMs - patienceMs;
    outage.setDependency(dependency).setSinceMs(sinceMs).setPatienceMs(patienceMs);
    outage.setFailures(isPatient ? plusOne(before) : 0);
    return isPatient;
  }

  /** The largest uint32 stays, since 0 would start again. */
  private static int plusOne(int count) {
    return count == -1 ? -1 : count + 1;
  }

  private static Outgoing address(
      Reading reading, RetryWrapper.Builder wrapper, Order place, Event.Kind kind, String error) {
    Retryd settings = reading.settings();
    if (place != null) {
      wrapper.setOrder(place).setTargetTopic(settings.ownTopic(reading.raw().topic()));
    }
    String topic = settings.shortestTier();
    byte[] key = kafkaKey(reading.raw().key());
    List<Header> headers = List.of();
    if (kind == Event.Kind.DEAD) {
      topic = settings.deadLetterTopic;
      headers = deadLetterHeaders(wrapper);
    } else if (place != null) {
      key = HexFormat.of().toHexDigits(place.getKeyHash(), 12).getBytes(UTF_8);
    } else {
      Map.Entry<Long, String> tier = settings.tiers.floorEntry(wrapper.getDelayMs());
      topic = tier != null ? tier.getValue() : topic;
    }
    // The producer stamps it at each try, so retention cannot expire one that was held for long.
    var record = new ProducerRecord<>(topic, null, key, wrapper.build().toByteArray(), headers);
    return new Outgoing(record, kind, error, place != null);
  }

  private static byte[] kafkaKey(byte[] key) {
    return key != null && key.length <= MAX_KAFKA_KEY_BYTES ? key : null;
  }

  private static RetryWrapper.Builder fresh(Reading reading) {
    ConsumerRecord<byte[], byte[]> raw = reading.raw();
    RetryWrapper.Builder wrapper =
        RetryWrapper.newBuilder()
            .setId(reading.freshId())
            .setGroup(reading.settings().group)
            .setRequestId(reading.freshRequestId());
    Retry.Record.Builder original = wrapper.getOriginalBuilder().setTopic(raw.topic());
    original.setPartition(raw.partition()).setOffset(raw.offset());
    if (raw.timestamp() >= 0) {
      original.setTimestampMs(raw.timestamp());
    }
    return wrapper;
  }

  /** Borrows the record's arrays: the wrapper is serialized before anyone can change them. */
  private static void fillPayload(
      Retry.Record.Builder original, byte[] key, byte[] value, Iterable<Header> headers) {
    original.clearKey().clearValue().clearHeaders();
    if (key != null) {
      original.setKey(UnsafeByteOperations.unsafeWrap(key));
    }
    if (value != null) {
      original.setValue(UnsafeByteOperations.unsafeWrap(value));
    }
    for (Header header : headers) {
      if (!header.key().startsWith("retryd-")) {
        Retry.Header.Builder kept = Retry.Header.newBuilder();
        if (header.value() != null) {
          kept.setValue(UnsafeByteOperations.unsafeWrap(header.value()));
        }
        original.addHeaders(kept.setName(ByteString.copyFromUtf8(header.key())));
      }
    }
  }

  private static void addFailure(RetryWrapper.Builder wrapper, Verdict verdict, long nowMs) {
    int count = wrapper.getFailuresCount();
    if (count >= MAX_FAILURES) {
      List<Failure> earlier = List.copyOf(wrapper.getFailuresList());
      wrapper.clearFailures().addFailures(earlier.get(0));
      wrapper.addAllFailures(earlier.subList(count - (MAX_FAILURES - 2), count));
    }
    wrapper.addFailures(
        Failure.newBuilder()
            .setAtMs(nowMs)
            .setType(Text.clean(verdict.type(), MAX_TYPE_BYTES))
            .setMessage(Text.clean(verdict.message(), MAX_MESSAGE_BYTES)));
  }

  private static String target(Reading reading, String originalTopic) {
    String topic = reading.raw().topic();
    if (reading.settings().usesOwnTopic()) {
      return reading.settings().ownTopic(topic);
    }
    return topic.equals(originalTopic) ? "" : topic;
  }

  private static List<Header> deadLetterHeaders(RetryWrapper.Builder wrapper) {
    Failure last = wrapper.getFailures(wrapper.getFailuresCount() - 1);
    String separator = last.getType().isEmpty() || last.getMessage().isEmpty() ? "" : ": ";
    return List.of(
        text("retryd-id", wrapper.getId()),
        text("retryd-topic", wrapper.getOriginal().getTopic()),
        text("retryd-group", wrapper.getGroup()),
        text("retryd-reason", wrapper.getDeadReason().name().replace("DEAD_REASON_", "")),
        text("retryd-error", last.getType() + separator + last.getMessage()));
  }

  private static Header text(String name, String value) {
    return new RecordHeader(name, value.getBytes(UTF_8));
  }
}
