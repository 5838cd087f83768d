package io.retryd;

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

  static Map<TopicPartition, OffsetAndMetadata> nextOffsets(ConsumerRecords<?, ?> polled) {
    return HAS_NEXT_OFFSETS ? polled.nextOffsets() : Map.of();
  }

  @SuppressWarnings({"deprecation", "removal"}) // The only constructor of kafka-clients 3.
  static <K, V> ConsumerRecords<K, V> of(
      Map<TopicPartition, List<ConsumerRecord<K, V>>> records,
      Map<TopicPartition, OffsetAndMetadata> next) {
    return HAS_NEXT_OFFSETS ? new ConsumerRecords<>(records, next) : new ConsumerRecords<>(records);
  }
}
