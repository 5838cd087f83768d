package io.retryd;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** The result of a poll, which has next offsets only from kafka-clients 4. */
final class Polls {
  private static final boolean HAS_NEXT_OFFSETS =
      Stream.of(ConsumerRecords.class.getMethods())
          .anyMatch(method -> method.getName().equals("nextOffsets"));

  private Polls() {}

  /** A copy, completed from the records where an old client or an interceptor gave none. */
  static Map<TopicPartition, OffsetAndMetadata> nextOffsets(ConsumerRecords<?, ?> polled) {
    Map<TopicPartition, OffsetAndMetadata> next =
        new HashMap<>(HAS_NEXT_OFFSETS ? polled.nextOffsets() : Map.of());
    for (TopicPartition partition : polled.partitions()) {
      List<? extends ConsumerRecord<?, ?>> records = polled.records(partition);
      if (!records.isEmpty()) {
        next.putIfAbsent(partition, Session.after(records.get(records.size() - 1)));
      }
    }
    return next;
  }

  @SuppressWarnings({"deprecation", "removal"}) // The only constructor of kafka-clients 3.
  static <K, V> ConsumerRecords<K, V> of(
      Map<TopicPartition, List<ConsumerRecord<K, V>>> records,
      Map<TopicPartition, OffsetAndMetadata> next) {
    return HAS_NEXT_OFFSETS ? new ConsumerRecords<>(records, next) : new ConsumerRecords<>(records);
  }
}
