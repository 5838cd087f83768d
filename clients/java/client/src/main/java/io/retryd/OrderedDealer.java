package io.retryd;

import io.retryd.KeyOrder.Turn;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Deals records in their keys' order.
 *
 * <p>A record stays in its queue until it is over, and a table moves only past the head of a queue.
 * So a table can be committed at any moment, and a record that is not called is simply dealt again.
 * A batch looks ahead without moving anything. It ends where an outcome could change a later turn:
 * at a second record of a key, or when failures could fill the table.
 */
final class OrderedDealer implements Dealer {
  private final Retryd settings;
  private final Inbox inbox;
  private final Pairs pairs;
  private final Outcomes outcomes;

  /** The keys that the hand has looked ahead to, and whether each one's record can change it. */
  private final Map<Long, Boolean> keysAhead = new HashMap<>();

  private final Set<Pair> dealtFrom = new HashSet<>();
  private Transactions transactions;

  OrderedDealer(Retryd settings, Inbox inbox, Pairs pairs, Outcomes outcomes) {
    this.settings = settings;
    this.inbox = inbox;
    this.pairs = pairs;
    this.outcomes = outcomes;
  }

  /** From now on, these commit each failure with its table. */
  void include(Transactions transactions) {
    this.transactions = transactions;
  }

  @Override
  public <K, V> void deal(Inbox.Queue queue, Hand<K, V> hand) {
    Pair pair = pairs.of(queue.partition);
    if (!queue.isChecked && queue.partition.equals(pair.source)) {
      return;
    }
    while (advance(pair, queue, Long.MAX_VALUE) && !queue.records.isEmpty()) {
      Arrival head = queue.records.getFirst();
      boolean wasOver = head.isOver;
      pick(pair, queue, hand);
      if (wasOver || !head.isOver) { // Otherwise it could not be deserialized.
        return;
      }
    }
  }

  @Override
  public void endHand() {
    if (!keysAhead.isEmpty()) {
      keysAhead.clear();
    }
  }

  @Override
  public void conclude(Arrival arrival) {
    if (!arrival.isDropped) {
      settle(arrival);
    } else if (arrival.failure != null && inbox.queue(arrival.reading.partition()) != null) {
      outcomes.publish(KeyOrder.NONE, arrival); // A seek has passed it, so it may not come again.
    }
  }

  /** Moves on past what is over, no further than was looked ahead. False if that was undone. */
  boolean settle(Arrival arrival) {
    TopicPartition partition = arrival.reading.partition();
    Inbox.Queue queue = inbox.queue(partition);
    Pair pair = pairs.of(partition);
    if (arrival.isDropped || pair.order == null || queue.handed.isEmpty()) {
      return false;
    }
    if (transactions != null) {
      dealtFrom.add(pair); // An earlier transaction of this poll has taken its copy.
    }
    return advance(pair, queue, queue.handed.get(queue.handed.size() - 1).offset());
  }

  /** The commits of all pairs that have dealt a record since this was last called. */
  Map<TopicPartition, OffsetAndMetadata> takeCopies() {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    for (Pair pair : dealtFrom) {
      if (pair.order != null) {
        offsets.putAll(pair.copy());
        pair.markClean();
      }
    }
    dealtFrom.clear();
    return offsets;
  }

  /** False if a transaction failed, so that the pair starts again from its commit. */
  private boolean advance(Pair pair, Inbox.Queue queue, long lastOffset) {
    Map<Arrival, Outgoing> failed = null;
    Arrival last = null;
    for (Arrival head;
        (head = queue.records.peekFirst()) != null && head.offset() <= lastOffset; ) {
      Turn turn = pair.order.turnOf(head.reading);
      if (turn == Turn.WAIT) {
        reportFull(pair, head);
      }
      if (turn == Turn.WAIT || (turn == Turn.CALL && !isOver(head)) || clashes(head, turn)) {
        break;
      }
      // What lies before a record that was called must not wait, or that could not be committed.
      if (lastOffset == Long.MAX_VALUE && isChased(pair, head, turn)) {
        break;
      }
      if (turn == Turn.FOLLOW && !head.reading.isOwn()) {
        pair.chase.follow(head.reading.keyHash(), head.offset(), Outcomes.monotonicMs());
      }
      queue.records.removeFirst();
      pair.isDirty = true;
      if (transactions != null && turn == Turn.CALL && head.failure != null) {
        failed = failed == null ? new LinkedHashMap<>() : failed;
        failed.put(head, outcomes.conclude(pair.order, head));
        last = head;
      } else {
        // A repeated follower is passed over, so it needs no transaction.
        outcomes.publish(pair.order, head);
      }
    }
    if (failed == null) {
      return true;
    }
    if (!transactions.commit(failed, pair.copy(), last)) {
      pairs.restart();
      return false;
    }
    pair.markClean();
    return true;
  }

  private <K, V> void pick(Pair pair, Inbox.Queue queue, Hand<K, V> hand) {
    int room = pair.order.room();
    for (Arrival arrival : queue.records) {
      Turn turn = pair.order.turnOf(arrival.reading);
      if (turn == Turn.WAIT
          || isOver(arrival)
          || clashes(arrival, turn)
          || isChased(pair, arrival, turn)) {
        return;
      }
      if (turn == Turn.CALL) {
        if (arrival.reading.isKeyedSource() && room-- == 0) {
          return;
        }
        Delivery<K, V> delivery = outcomes.begin(arrival, hand.decoder(), hand.nowMs());
        if (delivery == null) {
          return;
        }
        hand.records().add(delivery);
        if (transactions != null) {
          dealtFrom.add(pair);
        }
      }
      if (hand.isFull()) {
        return;
      }
      if (hasKey(arrival.reading)) {
        keysAhead.put(arrival.reading.keyHash(), changesKey(turn));
      }
    }
  }

  /** After an aborted transaction a failed record is read again, and is not called again. */
  private boolean isOver(Arrival arrival) {
    if (transactions != null) {
      transactions.recall(arrival);
    }
    return arrival.isOver;
  }

  private boolean clashes(Arrival arrival, Turn turn) {
    if (keysAhead.isEmpty() || !hasKey(arrival.reading)) {
      return false;
    }
    Boolean earlierChangesKey = keysAhead.get(arrival.reading.keyHash());
    return earlierChangesKey != null && (earlierChangesKey || changesKey(turn));
  }

  private static boolean isChased(Pair pair, Arrival arrival, Turn turn) {
    return turn == Turn.FOLLOW
        && !arrival.reading.isOwn()
        && pair.chase.holds(pair.order.table, arrival.reading.keyHash(), Outcomes.monotonicMs());
  }

  private static boolean hasKey(Reading reading) {
    return reading.isKeyedSource() || reading.place() != null;
  }

  private static boolean changesKey(Turn turn) {
    return turn == Turn.CALL || turn == Turn.FINISH;
  }

  private void reportFull(Pair pair, Arrival arrival) {
    if (pair.reports.allows()) {
      String reason = "its table is full, with " + pair.order.table.keys.size() + " blocked keys";
      Retryd.LOG.warn("Pausing {}, {}: {}", pair.source, reason, arrival.delivery());
      settings.report(Event.Kind.BLOCKED, arrival.delivery(), reason);
    }
  }
}
