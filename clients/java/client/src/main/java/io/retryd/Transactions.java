package io.retryd;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;

/**
 * Failures, for an application that commits its offsets in Kafka transactions. A failed record's
 * wrapper and offset are committed together, once all before it in its partition is committed. So a
 * poll ends a partition's records before a failed one, and the next poll commits it.
 *
 * <p>The application must end its transactions before each poll. Call from the consumer's thread.
 */
public final class Transactions {
  private static final long FIRST_HOLD_NS = Duration.ofMillis(100).toNanos();
  private static final long MAX_HOLD_NS = Duration.ofSeconds(5).toNanos();

  private final Retryd settings;
  private final Consumer<?, ?> consumer;
  private final Supplier<ConsumerGroupMetadata> group;
  private final TransactionalSender sender;
  private final Inbox inbox;
  private final Outcomes outcomes;
  private final Pairs pairs;

  /** Null with order off. With order on, it deals, and a rewind is a restart of the pairs. */
  private final OrderedDealer ordered;

  private final Map<TopicPartition, Span> lastPoll = new HashMap<>();

  /** Rewound to the start of a span, of which any part may turn out to be committed. */
  private final Map<TopicPartition, Span> inDoubt = new HashMap<>();

  private final Map<TopicPartition, NavigableMap<Long, Verdict>> failures = new HashMap<>();
  private final Map<TopicPartition, Hold> holds = new HashMap<>();

  private boolean isPerRecord;

  private record Span(long first, long end) {}

  private record Hold(long lengthNs, long endNs) {}

  Transactions(
      Retryd settings,
      Consumer<?, ?> consumer,
      Supplier<ConsumerGroupMetadata> group,
      TransactionalSender sender,
      Inbox inbox,
      Outcomes outcomes,
      Pairs pairs,
      OrderedDealer ordered) {
    this.settings = settings;
    this.consumer = consumer;
    this.group = group;
    this.sender = sender;
    this.inbox = inbox;
    this.outcomes = outcomes;
    this.pairs = pairs;
    this.ordered = ordered;
  }

  /**
   * Says that each record's transaction ends before the next record is taken. Only then does a poll
   * under {@link RetryConsumer#oneByOne} return more than one record, since an abort brings back
   * only the last.
   */
  public Transactions perRecord() {
    isPerRecord = true;
    return this;
  }

  boolean isPerRecord() {
    return isPerRecord;
  }

  /**
   * With order on, a transaction must commit these offsets, which carry the blocked keys. Call
   * {@link RetryConsumer#handled} for its records, and then send these last. With order off there
   * are none.
   */
  public Map<TopicPartition, OffsetAndMetadata> orderedOffsets() {
    return ordered == null ? Map.of() : ordered.takeCopies();
  }

  /**
   * Call after a transaction was aborted, or may have been, and drop the rest of the poll. The next
   * polls return what is not committed again, except the failed records, which go to retryd.
   *
   * @param failed the records to blame, if any
   */
  public void aborted(Collection<? extends ConsumerRecord<?, ?>> failed, Throwable error) {
    for (ConsumerRecord<?, ?> record : failed) {
      Delivery<?, ?> delivery = Delivery.of(record);
      if (inbox.queue(delivery.readFrom()) != null) {
        outcomes.end(delivery.arrival, settings.judge(error));
        note(delivery.arrival);
      }
    }
    rewind();
  }

  /**
   * The quicker way with a transaction for each record: call after aborting this record's, when all
   * before it are committed. It blocks until the wrapper and the offset are committed.
   *
   * @return true to go on with the poll; false to drop the rest of it, as after {@link #aborted}
   */
  public boolean commitFailure(ConsumerRecord<?, ?> record, Throwable error) {
    Arrival arrival = Delivery.of(record).arrival;
    outcomes.end(arrival, settings.judge(error));
    boolean isCommitted =
        ordered != null
            ? ordered.settle(arrival)
            : commit(
                Map.of(arrival, outcomes.conclude(KeyOrder.NONE, arrival)), past(arrival), arrival);
    if (!isCommitted) {
      rewind();
    }
    return isCommitted;
  }

  /** Asking for a commit waits until every transaction that could change it has ended. */
  void beforePoll() {
    if (inDoubt.isEmpty()) {
      return;
    }
    Map<TopicPartition, OffsetAndMetadata> committed = consumer.committed(inDoubt.keySet());
    inDoubt.forEach(
        (partition, span) -> {
          OffsetAndMetadata found = committed.get(partition);
          // A commit outside the span is from before a seek by the application.
          if (found != null && found.offset() > span.first && found.offset() <= span.end) {
            inbox.seek(partition, found);
          }
        });
    inDoubt.clear();
  }

  Dealer dealer() {
    return ordered != null ? ordered : new Unordered();
  }

  /** Ends a record that is read again as it ended before, if it failed then. */
  void recall(Arrival arrival) {
    if (!failures.isEmpty() && !arrival.isOver) {
      arrival.failure = failuresOf(arrival.reading.partition()).get(arrival.offset());
      arrival.isOver = arrival.failure != null;
    }
  }

  boolean holds(TopicPartition partition) {
    Hold hold = holds.get(partition);
    return hold != null && hold.endNs - System.nanoTime() > 0;
  }

  void forget(TopicPartition partition) {
    List.of(lastPoll, inDoubt, failures, holds).forEach(state -> state.remove(partition));
  }

  void close() {
    sender.close();
  }

  /** Commits the wrappers of a partition's records up to last. If not, it holds the partition. */
  boolean commit(
      Map<Arrival, Outgoing> failed, Map<TopicPartition, OffsetAndMetadata> offsets, Arrival last) {
    TopicPartition partition = last.reading.partition();
    try {
      sender.commit(failed.values().stream().map(Outgoing::record).toList(), offsets, group.get());
    } catch (RuntimeException e) {
      failed.keySet().forEach(this::note);
      hold(partition, failed.keySet().stream().findFirst().orElse(last).delivery(), e);
      return false;
    }
    holds.remove(partition);
    failuresOf(partition).headMap(last.offset(), true).clear();
    failed.forEach((arrival, wrapper) -> settings.reportPublished(arrival.delivery(), wrapper));
    return true;
  }

  private static Map<TopicPartition, OffsetAndMetadata> past(Arrival last) {
    return Map.of(last.reading.partition(), Session.after(last.reading.raw()));
  }

  private void hold(TopicPartition partition, Delivery<?, ?> delivery, RuntimeException error) {
    Hold last = holds.get(partition);
    long lengthNs = last == null ? FIRST_HOLD_NS : Math.min(2 * last.lengthNs, MAX_HOLD_NS);
    holds.put(partition, new Hold(lengthNs, System.nanoTime() + lengthNs));
    if (!(error instanceof InterruptException)) {
      Retryd.LOG.error("Holding {}, {}: {}", partition, error.toString(), delivery);
      settings.report(Event.Kind.HELD, delivery, error.toString());
    }
  }

  private void note(Arrival failed) {
    failuresOf(failed.reading.partition()).put(failed.offset(), failed.failure);
  }

  private void rewind() {
    lastPoll.forEach(this::rewind);
    pairs.restart();
  }

  /** Seeks at once, so that nobody takes the position for what is done. */
  private void rewind(TopicPartition partition, Span span) {
    inbox.seek(partition, span.first);
    inDoubt.put(partition, span);
  }

  private NavigableMap<Long, Verdict> failuresOf(TopicPartition partition) {
    return failures.computeIfAbsent(partition, unused -> new TreeMap<>());
  }

  /** Deals the records that are for the application, and commits those that precede them. */
  private final class Unordered implements Dealer {
    @Override
    public <K, V> void deal(Inbox.Queue queue, Hand<K, V> hand) {
      List<Delivery<K, V>> dealt = hand.records();
      int before = dealt.size();
      if (before == 0) {
        lastPoll.clear();
      }
      long first = queue.records.getFirst().offset();
      failuresOf(queue.partition).headMap(first).clear();
      Map<Arrival, Outgoing> leading = new LinkedHashMap<>();
      Arrival lastLeading = null;
      for (; !queue.records.isEmpty() && !hand.isFull(); queue.records.removeFirst()) {
        Arrival head = queue.records.getFirst();
        recall(head);
        if (!head.isOver && !head.reading.needsNoCall()) {
          Delivery<K, V> delivery = outcomes.begin(head, hand.decoder(), hand.nowMs());
          if (delivery != null) {
            dealt.add(delivery);
            continue;
          }
          if (!head.isOver) {
            break;
          }
        }
        if (head.failure != null && dealt.size() > before) {
          note(head);
          break;
        }
        Outgoing wrapper = outcomes.conclude(KeyOrder.NONE, head);
        if (wrapper != null) {
          leading.put(head, wrapper);
        }
        lastLeading = dealt.size() == before ? head : lastLeading;
      }
      if (lastLeading != null && !commit(leading, past(lastLeading), lastLeading)) {
        dealt.subList(before, dealt.size()).clear();
        rewind(queue.partition, new Span(first, lastLeading.offset() + 1));
      } else if (dealt.size() > before) {
        lastPoll.put(queue.partition, new Span(dealt.get(before).offset(), queue.next().offset()));
      }
    }

    @Override
    public void conclude(Arrival succeeded) {
      outcomes.conclude(KeyOrder.NONE, succeeded);
    }
  }
}
