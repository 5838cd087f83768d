package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import retryd.v1.Retry;
import retryd.v1.Retry.DeadReason;
import retryd.v1.Retry.Failure;
import retryd.v1.Retry.RetryWrapper;

/** Decides what to publish for a failed record. No I/O. */
final class Wrappers {
  private static final int MAX_FAILURES = 10;
  private static final int MAX_TYPE_BYTES = 256;
  private static final int MAX_MESSAGE_BYTES = 2048;

  /** The key is in the wrapper too, and a retry topic has only 64 KiB to spare. */
  private static final int MAX_KAFKA_KEY_BYTES = 16 * 1024;

  private Wrappers() {}

  static ProducerRecord<byte[], byte[]> wrap(Reading reading, Verdict verdict, long nowMs) {
    RetryWrapper.Builder wrapper = reading.isOurRedelivery() ? carriedOn(reading) : fresh(reading);
    fillPayload(wrapper.getOriginalBuilder(), reading.raw());
    addFailure(wrapper, verdict, nowMs);

    Retryd settings = reading.settings();
    boolean starts = wrapper.getAttempt() == 0;
    if (starts) {
      wrapper.setTargetTopic(target(reading, wrapper.getOriginal().getTopic()));
    }
    List<Long> options = starts ? settings.delaysMs : wrapper.getRemainingMsList();
    wrapper.clearRemainingMs().clearDelayMs();

    String topic;
    List<Header> headers = List.of();
    if (verdict.never() || options.isEmpty()) {
      wrapper.setDeadReason(
          verdict.never()
              ? DeadReason.DEAD_REASON_NOT_RETRYABLE
              : DeadReason.DEAD_REASON_EXHAUSTED);
      topic = settings.deadLetterTopic;
      headers = deadLetterHeaders(wrapper);
    } else {
      wrapper
          // The largest uint32 stays, since 0 would start the policy again.
          .setAttempt(wrapper.getAttempt() == -1 ? -1 : wrapper.getAttempt() + 1)
          .setDelayMs(verdict.after() != null ? verdict.after().toMillis() : options.get(0))
          .addAllRemainingMs(options.subList(1, options.size()));
      Map.Entry<Long, String> tier = settings.tiers.floorEntry(wrapper.getDelayMs());
      topic = (tier != null ? tier : settings.tiers.firstEntry()).getValue();
    }
    byte[] key = reading.raw().key();
    byte[] kafkaKey = key != null && key.length <= MAX_KAFKA_KEY_BYTES ? key : null;
    // The producer stamps it at each try, so retention cannot expire one that was held for long.
    return new ProducerRecord<>(topic, null, kafkaKey, wrapper.build().toByteArray(), headers);
  }

  private static RetryWrapper.Builder carriedOn(Reading reading) {
    return reading.state().toBuilder().clearPayloadCrc32().clearDeadReason();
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
      Retry.Record.Builder original, ConsumerRecord<byte[], byte[]> raw) {
    original.clearKey().clearValue().clearHeaders();
    if (raw.key() != null) {
      original.setKey(UnsafeByteOperations.unsafeWrap(raw.key()));
    }
    if (raw.value() != null) {
      original.setValue(UnsafeByteOperations.unsafeWrap(raw.value()));
    }
    for (Header header : raw.headers()) {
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
