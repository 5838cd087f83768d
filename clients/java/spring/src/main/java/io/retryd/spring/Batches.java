package io.retryd.spring;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.listener.BatchListenerFailedException;

/** Converts between a batch's two forms, and finds a record in it. */
final class Batches {
  private Batches() {}

  static List<ConsumerRecord<?, ?>> listOf(ConsumerRecords<?, ?> batch) {
    List<ConsumerRecord<?, ?>> records = new ArrayList<>(batch.count());
    batch.forEach(records::add);
    return records;
  }

  /** Iterates in the list's order, by which an acknowledgment counts. */
  @SuppressWarnings({"deprecation", "removal"}) // The only constructor of kafka-clients 3.
  static ConsumerRecords<?, ?> of(List<? extends ConsumerRecord<?, ?>> records) {
    List<ConsumerRecord<Object, Object>> inOrder = records.stream().map(Batches::erased).toList();
    Map<TopicPartition, List<ConsumerRecord<Object, Object>>> grouped = new LinkedHashMap<>();
    for (ConsumerRecord<Object, Object> record : inOrder) {
      grouped.computeIfAbsent(partitionOf(record), unused -> new ArrayList<>()).add(record);
    }
    return new ConsumerRecords<>(grouped) {
      @Override
      public Iterator<ConsumerRecord<Object, Object>> iterator() {
        return inOrder.iterator();
      }
    };
  }

  /** What to commit once these records, as they were read, are dealt with. */
  static Map<TopicPartition, OffsetAndMetadata> offsetsAfter(List<ConsumerRecord<?, ?>> records) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new LinkedHashMap<>();
    records.forEach(
        each -> offsets.put(partitionOf(each), new OffsetAndMetadata(each.offset() + 1)));
    return offsets;
  }

  /** Negative if the exception names none of these records. */
  static int indexOfFailed(
      BatchListenerFailedException named, List<? extends ConsumerRecord<?, ?>> records) {
    ConsumerRecord<?, ?> failed = named.getRecord();
    if (failed == null) {
      return named.getIndex() < records.size() ? named.getIndex() : -1;
    }
    int same = records.indexOf(failed); // A retry can be in one batch with its original.
    for (int i = 0; same < 0 && i < records.size(); i++) {
      ConsumerRecord<?, ?> each = records.get(i);
      if (each.offset() == failed.offset() && partitionOf(each).equals(partitionOf(failed))) {
        return i;
      }
    }
    return same;
  }

  @SuppressWarnings("unchecked") // Its key and value are not looked at.
  static ConsumerRecord<Object, Object> erased(ConsumerRecord<?, ?> record) {
    return (ConsumerRecord<Object, Object>) record;
  }

  private static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
    return new TopicPartition(record.topic(), record.partition());
  }
}
