package io.retryd;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * The records that Kafka's consumer has returned and whose turn has not come. A partition is paused
 * while it has any here, so it has at most one poll's. Every seek goes through here.
 */
final class Inbox {
  private final Retryd settings;
  private final Consumer<?, ?> consumer;
  private final Map<TopicPartition, Queue> queues = new HashMap<>();
  private final Deque<Queue> waiting = new ArrayDeque<>();
  private int largestPoll = 1;
  private long drops;

  /** One assigned partition's records. */
  static final class Queue {
    final TopicPartition partition;
    final Deque<Arrival> records = new ArrayDeque<>();

    /** What the application has been given since it last polled. */
    final List<Arrival> handed = new ArrayList<>();

    /** For an ordered source: whether these records are known to follow on from its table. */
    boolean isChecked;

    private OffsetAndMetadata end;
    private boolean isWaiting;

    private Queue(TopicPartition partition) {
      this.partition = partition;
    }

    /** Where reading goes on, or null if nothing has been fetched since a seek. */
    OffsetAndMetadata next() {
      return records.isEmpty() ? end : new OffsetAndMetadata(records.getFirst().offset());
    }
  }

  Inbox(Retryd settings, Consumer<?, ?> consumer) {
    this.settings = settings;
    this.consumer = consumer;
  }

  void add(TopicPartition partition) {
    queues.computeIfAbsent(partition, Queue::new);
  }

  void remove(TopicPartition partition) {
    drop(partition);
    waiting.remove(queues.remove(partition));
  }

  /** Null if the partition is not assigned. */
  Queue queue(TopicPartition partition) {
    return queues.get(partition);
  }

  Collection<Queue> queues() {
    return queues.values();
  }

  /** The queues that may have something to see to, in the order of their turns. */
  Collection<Queue> waiting() {
    while (!waiting.isEmpty() && waiting.getFirst().records.isEmpty()) {
      waiting.removeFirst().isWaiting = false;
    }
    return waiting;
  }

  /** Lets the next partition go first, so that a slow one starves no other. */
  void rotate() {
    if (!waiting().isEmpty()) {
      waiting.add(waiting.removeFirst());
    }
  }

  boolean has(TopicPartition partition) {
    return !queues.get(partition).records.isEmpty();
  }

  /** No more than max.poll.records. */
  int largestPoll() {
    return largestPoll;
  }

  /** Rises with each seek and revocation. */
  long drops() {
    return drops;
  }

  /** Returns the queues that it has moved on, with records or without. */
  List<Queue> fill(ConsumerRecords<byte[], byte[]> polled) {
    largestPoll = Math.max(largestPoll, polled.count());
    List<Queue> filled = new ArrayList<>();
    Polls.nextOffsets(polled)
        .forEach(
            (partition, next) -> {
              Queue queue = queues.get(partition);
              polled
                  .records(partition)
                  .forEach(raw -> queue.records.add(new Arrival(Reading.of(settings, raw))));
              queue.end = next;
              queue.isChecked = false;
              wake(queue);
              // A probe must not wait for a call that hangs on each other partition.
              if (!queue.records.isEmpty() && queue.records.getFirst().reading.hasOutage()) {
                waiting.remove(queue);
                waiting.addFirst(queue);
              }
              filled.add(queue);
            });
    return filled;
  }

  /** Makes a record that was taken out the next of its queue. */
  void putBack(Queue queue, Arrival arrival) {
    queue.records.addFirst(arrival);
    wake(queue);
  }

  /** The next offset that is not dealt with, which is behind Kafka's position if any wait here. */
  long position(TopicPartition partition, LongSupplier kafkas) {
    Queue queue = queues.get(partition);
    return queue == null || queue.records.isEmpty() ? kafkas.getAsLong() : queue.next().offset();
  }

  long position(TopicPartition partition) {
    return position(partition, () -> consumer.position(partition));
  }

  void seek(TopicPartition partition, OffsetAndMetadata offset) {
    consumer.seek(partition, offset);
    drop(partition);
  }

  void seek(TopicPartition partition, long offset) {
    consumer.seek(partition, offset);
    drop(partition);
  }

  /** Forgets a partition's records, after a seek that was made elsewhere. */
  void drop(TopicPartition partition) {
    Queue queue = queues.get(partition);
    if (queue != null) {
      drops++;
      for (Collection<Arrival> arrivals : List.of(queue.records, queue.handed)) {
        arrivals.forEach(arrival -> arrival.isDropped = true);
        arrivals.clear();
      }
      queue.end = null;
    }
  }

  private void wake(Queue queue) {
    if (!queue.isWaiting) {
      queue.isWaiting = true;
      waiting.add(queue);
    }
  }
}
