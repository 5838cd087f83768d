package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.InvalidProtocolBufferException;
import java.util.Base64;
import java.util.zip.CRC32;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import retryd.v1.Retry.Order;
import retryd.v1.Retry.RetryWrapper;

/**
 * A record's raw bytes and what its headers mean to one group.
 *
 * @param state the honoured retryd-state header, or null if the record is new
 * @param isOwn whether it was read from an own topic of the group
 */
record Reading(
    Retryd settings, ConsumerRecord<byte[], byte[]> raw, RetryWrapper state, boolean isOwn) {
  private static final int MAX_REQUEST_ID_BYTES = 256;

  static Reading of(Retryd settings, ConsumerRecord<byte[], byte[]> raw) {
    RetryWrapper state = decode(raw.headers().lastHeader("retryd-state"));
    return new Reading(
        settings,
        raw,
        state != null && describes(state, raw) ? state : null,
        settings.isOwnTopic(raw.topic()));
  }

  TopicPartition partition() {
    return new TopicPartition(raw.topic(), raw.partition());
  }

  boolean isOurRedelivery() {
    return state != null && state.getGroup().equals(settings.group);
  }

  boolean isForAnotherGroup() {
    return state != null && !state.getGroup().isEmpty() && !isOurRedelivery();
  }

  /** Its place in its key's order, or null. Only a record of the own topic has one. */
  Order place() {
    return isOwn && isOurRedelivery() && state.hasOrder() ? state.getOrder() : null;
  }

  /** Whether a consumer with order off passes over it. */
  boolean needsNoCall() {
    return KeyOrder.NONE.turnOf(this) != KeyOrder.Turn.CALL;
  }

  boolean isKeyedSource() {
    return !isOwn && raw.key() != null;
  }

  /** For a record that has a place, or is a keyed source. An edit may have changed the key. */
  long keyHash() {
    return isOwn ? place().getKeyHash() : Table.hash(raw.key());
  }

  /** A retryd that knows of order asks for a receipt with each ordered record. */
  boolean isFromOldService() {
    return place() != null && raw.headers().lastHeader(Receipts.HEADER) == null;
  }

  /** A replay starts afresh. */
  boolean hasOutage() {
    return state != null && state.hasOutage() && state.getAttempt() != 0;
  }

  /** The id that the record has if it is taken as new. */
  String freshId() {
    long timestampMs = Math.max(raw.timestamp(), -1);
    return raw.topic()
        + ':'
        + raw.partition()
        + ':'
        + raw.offset()
        + ':'
        + timestampMs
        + ':'
        + settings.group;
  }

  /** The request id that the record has if it is taken as new. */
  String freshRequestId() {
    byte[] named = null;
    byte[] traceparent = null;
    for (Header header : raw.headers()) {
      byte[] value = header.value();
      if (value == null || value.length == 0) {
        continue;
      }
      if (equalsIgnoringAsciiCase(header.key(), settings.requestIdHeader)) {
        named = value;
      } else if (equalsIgnoringAsciiCase(header.key(), "traceparent")) {
        traceparent = value;
      }
    }
    byte[] found = named != null ? named : traceparent;
    return found == null ? "" : Text.clean(new String(found, UTF_8), MAX_REQUEST_ID_BYTES);
  }

  /** String.equalsIgnoreCase would also match letters that the other libraries tell apart. */
  private static boolean equalsIgnoringAsciiCase(String a, String b) {
    if (!a.equalsIgnoreCase(b)) {
      return false;
    }
    for (int i = 0; i < a.length(); i++) {
      if (a.charAt(i) != b.charAt(i) && (a.charAt(i) | b.charAt(i)) > 0x7f) {
        return false;
      }
    }
    return true;
  }

  private static RetryWrapper decode(Header header) {
    // The JDK's decoder would accept missing padding.
    if (header == null || header.value() == null || header.value().length % 4 != 0) {
      return null;
    }
    try {
      return RetryWrapper.parseFrom(Base64.getDecoder().decode(header.value()));
    } catch (IllegalArgumentException | InvalidProtocolBufferException unreadable) {
      return null;
    }
  }

  /** False if the header was copied onto another record. */
  private static boolean describes(RetryWrapper state, ConsumerRecord<byte[], byte[]> raw) {
    String target =
        state.getTargetTopic().isEmpty() ? state.getOriginal().getTopic() : state.getTargetTopic();
    if (!target.equals(raw.topic()) || !state.hasPayloadCrc32()) {
      return false;
    }
    CRC32 crc = new CRC32();
    if (raw.key() != null) {
      crc.update(raw.key());
    }
    if (raw.value() != null) {
      crc.update(raw.value());
    }
    return state.getPayloadCrc32() == (int) crc.getValue();
  }
}
