package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Hands the inbox's records to the application, and hears how each call ended. */
final class Calls<K, V> {
  /** How long calls may keep the consumer from polling, unless the application says otherwise. */
  static final Duration USUAL_ROUND = Duration.ofSeconds(1);

  private final Retryd settings;
  private final Inbox inbox;
  private final Assignment assignment;
  private final Commits commits;
  private final Outcomes outcomes;
  private final Decoder<K, V> decoder;
  private Dealer dealer;
  private Transactions transactions;
  private boolean isOneByOne;
  private long roundMs = USUAL_ROUND.toMillis();
  private long roundStartMs;

  Calls(
      Retryd settings,
      Inbox inbox,
      Assignment assignment,
      Commits commits,
      Outcomes outcomes,
      Decoder<K, V> decoder,
      Dealer dealer) {
    this.settings = settings;
    this.inbox = inbox;
    this.assignment = assignment;
    this.commits = commits;
    this.outcomes = outcomes;
    this.decoder = decoder;
    this.dealer = dealer;
  }

  void use(Transactions transactions) {
    this.transactions = transactions;
    dealer = transactions.dealer();
  }

  void oneByOne(Duration round) {
    isOneByOne = true;
    roundMs = round.toMillis();
  }

  /**
   * With order off, a record that the application said nothing of has succeeded. Those of a
   * partition that it has paused may still be in its hands.
   */
  void beforePoll() {
    Arrival unanswered = null;
    for (Inbox.Queue queue : inbox.queues()) {
      if (queue.handed.isEmpty() || assignment.isPausedByUser(queue.partition)) {
        continue;
      }
      for (Arrival arrival : queue.handed) {
        if (!arrival.isOver && settings.isOrdered()) {
          unanswered = arrival;
        } else if (!arrival.isOver) {
          end(arrival, null);
        }
      }
      queue.handed.clear();
    }
    inbox.rotate();
    if (unanswered != null) {
      throw new IllegalStateException(
          "with ordered, a record must be handled, failed or committed before the next poll, which"
              + " will return it again: "
              + unanswered.delivery());
    }
  }

  /** What a poll returns now. It may be empty. */
  ConsumerRecords<K, V> next() {
    roundStartMs = Outcomes.monotonicMs();
    List<Delivery<K, V>> dealt = deal(isOneByOne ? 1 : inbox.largestPoll(), roundStartMs);
    if (dealt.isEmpty()) {
      return ConsumerRecords.empty();
    }
    return isOneByOne ? roundFrom(dealt.get(0)) : batchOf(dealt);
  }

  /** The failure is null for a success. */
  void end(Arrival arrival, Verdict failure) {
    if (!arrival.isOver) {
      outcomes.end(arrival, failure);
      dealer.conclude(arrival);
    } else if (failure != null && settings.isOrdered()) {
      throw new IllegalStateException("it is too late to fail " + arrival.delivery());
    } else if (failure != null) {
      arrival.failure = failure;
      dealer.conclude(arrival);
    }
  }

  /** With order on, asking to commit past a record says that it has succeeded. */
  void committed(Map<TopicPartition, OffsetAndMetadata> offsets) {
    offsets.forEach(
        (partition, next) -> {
          Inbox.Queue queue = inbox.queue(partition);
          if (queue != null) {
            List.copyOf(queue.handed).stream()
                .filter(arrival -> arrival.offset() < next.offset())
                .forEach(arrival -> end(arrival, null));
          }
        });
  }

  boolean isPollDue() {
    return Outcomes.monotonicMs() - roundStartMs >= roundMs || outcomes.isPacing();
  }

  void putBack(List<? extends ConsumerRecord<K, V>> rest) {
    for (int i = rest.size() - 1; i >= 0; i--) {
      Arrival arrival = Delivery.of(rest.get(i)).arrival;
      if (arrival.isDropped) {
        continue;
      }
      Inbox.Queue queue = inbox.queue(arrival.reading.partition());
      int last = queue == null ? -1 : queue.handed.size() - 1;
      if (arrival.isOver || last < 0 || queue.handed.get(last) != arrival) {
        throw new IllegalArgumentException(
            "only the last poll's last records, in their order, can be put back: " + rest.get(i));
      }
      queue.handed.remove(last);
      if (!settings.isOrdered()) { // An ordered record is still in its queue.
        inbox.putBack(queue, arrival);
        commits.handed(queue.partition, arrival.offset());
      }
    }
  }

  private List<Delivery<K, V>> deal(int limit, long nowMs) {
    Dealer.Hand<K, V> hand = new Dealer.Hand<>(decoder, limit, nowMs, new ArrayList<>(1));
    List<Delivery<K, V>> dealt = hand.records();
    long drops = inbox.drops();
    try {
      for (Inbox.Queue queue : inbox.waiting()) {
        if (!queue.records.isEmpty() && assignment.mayRead(queue.partition)) {
          int before = dealt.size();
          dealer.deal(queue, hand);
          for (int i = before; i < dealt.size(); i++) {
            dealt.get(i).arrival.decoded = dealt.get(i);
            queue.handed.add(dealt.get(i).arrival);
          }
          if (hand.isFull()) {
            break;
          }
        }
      }
    } finally {
      dealer.endHand();
    }
    if (inbox.drops() != drops) { // A transaction failed on the way.
      dealt.removeIf(delivery -> delivery.arrival.isDropped);
    }
    return dealt;
  }

  /** A seek ends it, since whoever seeks expects the rest of a poll to be dropped. */
  private Round<K, V> roundFrom(Delivery<K, V> first) {
    Set<TopicPartition> partitions = new HashSet<>(Set.of(first.readFrom()));
    inbox.waiting().forEach(queue -> partitions.add(queue.partition));
    long drops = inbox.drops();
    return new Round<>(
        first,
        partitions,
        () -> {
          long nowMs = Outcomes.monotonicMs();
          boolean mayShareTransaction = transactions != null && !transactions.isPerRecord();
          if (mayShareTransaction || nowMs - roundStartMs >= roundMs || inbox.drops() != drops) {
            return null;
          }
          List<Delivery<K, V>> dealt = deal(1, nowMs);
          return dealt.isEmpty() ? null : dealt.get(0);
        });
  }

  private ConsumerRecords<K, V> batchOf(List<Delivery<K, V>> dealt) {
    Map<TopicPartition, List<ConsumerRecord<K, V>>> records = new LinkedHashMap<>();
    for (Delivery<K, V> delivery : dealt) {
      records.computeIfAbsent(delivery.readFrom(), unused -> new ArrayList<>()).add(delivery);
    }
    Map<TopicPartition, OffsetAndMetadata> next = new HashMap<>();
    records.forEach(
        (partition, some) ->
            next.put(
                partition,
                settings.isOrdered()
                    ? Session.after(some.get(some.size() - 1))
                    : inbox.queue(partition).next()));
    return Polls.of(records, next);
  }
}
