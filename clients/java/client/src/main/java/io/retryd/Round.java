package io.retryd;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * A poll's result that picks each record only once the one before has an outcome, and so can end at
 * any record. Only its first iterator picks; all else shows what has been picked so far.
 */
final class Round<K, V> extends ConsumerRecords<K, V> {
  private final List<Delivery<K, V>> picked = new ArrayList<>();
  private final Set<TopicPartition> partitions;
  private final Supplier<Delivery<K, V>> pick;
  private boolean hasBegun;

  /** Pick returns null to end it. The partitions are those that may come up. */
  @SuppressWarnings({"deprecation", "removal"}) // The only constructor of kafka-clients 3.
  Round(Delivery<K, V> first, Set<TopicPartition> partitions, Supplier<Delivery<K, V>> pick) {
    super(Map.of(first.readFrom(), List.of(first)));
    picked.add(first);
    this.partitions = partitions;
    this.pick = pick;
  }

  @Override
  public Iterator<ConsumerRecord<K, V>> iterator() {
    if (hasBegun) {
      return Collections.<ConsumerRecord<K, V>>unmodifiableList(picked).iterator();
    }
    hasBegun = true;
    return new Iterator<>() {
      private int index;

      @Override
      public boolean hasNext() {
        if (index == picked.size() && picked.get(index - 1).arrival.isOver) {
          Delivery<K, V> next = pick.get();
          if (next != null) {
            picked.add(next);
          }
        }
        return index < picked.size();
      }

      @Override
      public ConsumerRecord<K, V> next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return picked.get(index++);
      }
    };
  }

  @Override
  public List<ConsumerRecord<K, V>> records(TopicPartition partition) {
    return List.copyOf(picked.stream().filter(each -> each.readFrom().equals(partition)).toList());
  }

  @Override
  public Iterable<ConsumerRecord<K, V>> records(String topic) {
    return List.copyOf(picked.stream().filter(each -> each.topic().equals(topic)).toList());
  }

  @Override
  public Set<TopicPartition> partitions() {
    return partitions;
  }

  @Override
  public Map<TopicPartition, OffsetAndMetadata> nextOffsets() {
    Map<TopicPartition, OffsetAndMetadata> next = new HashMap<>();
    picked.forEach(each -> next.put(each.readFrom(), Session.after(each)));
    return next;
  }

  @Override
  public int count() {
    return picked.size();
  }
}
