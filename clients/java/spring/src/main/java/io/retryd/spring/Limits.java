package io.retryd.spring;

import java.time.Duration;
import java.util.stream.Stream;
import org.apache.kafka.common.errors.OffsetMetadataTooLarge;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;

/** What a container's settings allow retryd to do with its polls. */
record Limits(ContainerProperties properties, boolean hasTransactions) {
  boolean isManualAck() {
    return properties.getAckMode().name().startsWith("MANUAL");
  }

  /** Otherwise the container keeps an account of each poll's records, and expects them all. */
  boolean canEndPollsEarly() {
    boolean wouldIdleAfterEachRecord = round().isZero() && properties.getIdleBetweenPolls() > 0;
    return !(properties.isAsyncAcks() && isManualAck())
        && !properties.isSubBatchPerPartition()
        && !wouldIdleAfterEachRecord;
  }

  /** How long a record listener's calls may keep its container from polling. */
  Duration round() {
    if (properties.isFixTxOffsets() && hasTransactions) {
      return Duration.ZERO; // It takes a position that moves between two polls for a seek.
    }
    return Duration.ofSeconds(properties.getIdleBetweenPolls() > 0 ? 30 : 1);
  }

  /** Why the container cannot keep order, or null if it can. */
  String againstOrder() {
    if (isManualAck()) {
      return "it has manual acks, but a record counts as finished when the listener returns. Use"
          + " the ack mode BATCH";
    }
    if (properties.isSubBatchPerPartition()) {
      return "it has subBatchPerPartition, which splits a batch whose keys were checked as one";
    }
    if (properties.isFixTxOffsets() && hasTransactions) {
      return "it has fixTxOffsets, whose commits would erase the blocked keys";
    }
    return null;
  }

  /** Polling on cannot help if the broker has no room for the blocked keys. */
  static void stopIfHopeless(Exception error, MessageListenerContainer container) {
    if (Stream.<Throwable>iterate(error, each -> each != null, Throwable::getCause)
        .limit(8)
        .anyMatch(each -> each.getCause() instanceof OffsetMetadataTooLarge)) {
      container.stopAbnormally(() -> {});
    }
  }
}
