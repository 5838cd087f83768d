package io.retryd;

import io.retryd.Table.Blocked;
import org.apache.kafka.clients.producer.ProducerRecord;
import retryd.v1.Retry.Order;

/**
 * Decides whose turn it is on a source partition and its own partition, and what to send once a
 * record is dealt with. With no table it keeps no order. No I/O.
 */
final class KeyOrder {
  /** For a consumer with order off. */
  static final KeyOrder NONE = new KeyOrder(null, 0);

  /** Null if there is none. */
  final Table table;

  private final int capacity;

  /** What becomes of a record. */
  enum Turn {
    CALL,
    /** Its key is free, and the table is full. */
    WAIT,
    FOLLOW,
    /** It is finished already, or another group's. */
    PASS,
    /** A marker, which is finished without a call. */
    FINISH
  }

  /** Either may be null. The receipt goes first. */
  record Sends(ProducerRecord<byte[], byte[]> receipt, Outgoing wrapper) {}

  KeyOrder(Table table, int capacity) {
    this.table = table;
    this.capacity = capacity;
  }

  /** How many more keys can be entered. */
  int room() {
    return capacity - table.keys.size();
  }

  /** Whether it has a place in an order of which this table knows nothing. */
  boolean isStranger(Reading reading) {
    Order place = reading.place();
    return place != null && (table == null || place.getEpoch() != table.epoch);
  }

  /** Changes nothing. */
  Turn turnOf(Reading reading) {
    if (reading.isForAnotherGroup()) {
      return Turn.PASS;
    }
    Order place = reading.place();
    if (place == null) {
      if (table == null || !reading.isKeyedSource()) {
        return Turn.CALL;
      }
      if (!table.keys.isEmpty() && table.keys.containsKey(reading.keyHash())) {
        return Turn.FOLLOW;
      }
      return room() > 0 ? Turn.CALL : Turn.WAIT;
    }
    if (!isStranger(reading)) {
      long done = table.done(place.getKeyHash());
      if (place.getOffset() <= done) {
        return Turn.PASS;
      }
      if (place.getOffset() >= table.next || (place.hasAfter() && place.getAfter() > done)) {
        return Turn.FOLLOW;
      }
    }
    return place.getIsMarker() ? Turn.FINISH : Turn.CALL;
  }

  /**
   * Moves the table past a record whose turn is not to wait.
   *
   * @param failure null unless it was called and failed
   */
  Sends conclude(Reading reading, Verdict failure, long nowMs) {
    Turn turn = turnOf(reading);
    Verdict counted = turn == Turn.CALL ? failure : null;
    Sends sends =
        reading.place() == null
            ? concludeUnplaced(reading, turn, counted, nowMs)
            : concludePlaced(reading, turn, counted, nowMs);
    if (table != null && reading.isOwn()) {
      table.own = reading.raw().offset() + 1;
    } else if (table != null) {
      table.next = reading.raw().offset() + 1;
    }
    return sends;
  }

  private Sends concludeUnplaced(Reading reading, Turn turn, Verdict failure, long nowMs) {
    long offset = reading.raw().offset();
    Outgoing wrapper = null;
    if (turn == Turn.FOLLOW) {
      Blocked key = table.keys.get(reading.keyHash());
      wrapper = Wrappers.follower(reading, placeFor(reading).setAfter(key.tail()).build());
      table.keys.put(reading.keyHash(), new Blocked(key.done(), offset));
    } else if (failure != null) {
      boolean isOrdered = table != null && reading.isKeyedSource();
      wrapper =
          Wrappers.wrap(reading, failure, nowMs, isOrdered ? placeFor(reading).build() : null);
      if (wrapper.isOrdered()) {
        table.keys.put(reading.keyHash(), new Blocked(offset - 1, offset));
      }
    }
    return new Sends(Receipts.answer(reading, failure, null), wrapper);
  }

  private Sends concludePlaced(Reading reading, Turn turn, Verdict failure, long nowMs) {
    Order place = reading.place();
    long offset = place.getOffset();
    Outgoing wrapper = null;
    if (turn == Turn.FOLLOW) {
      long after = offset >= table.next ? offset : place.getAfter();
      wrapper = Wrappers.follower(reading, place.toBuilder().setAfter(after).build());
    } else if (failure != null) {
      wrapper = Wrappers.wrap(reading, failure, nowMs, place);
    }
    boolean isFinished = wrapper == null || !wrapper.isOrdered();
    if (isStranger(reading)) {
      return new Sends(
          Receipts.answer(reading, failure, isFinished ? offset : offset - 1), wrapper);
    }
    if (isFinished && turn != Turn.PASS) {
      table.keys.computeIfPresent(
          place.getKeyHash(),
          (hash, key) -> offset >= key.tail() ? null : new Blocked(offset, key.tail()));
    }
    return new Sends(Receipts.answer(reading, failure, table.done(place.getKeyHash())), wrapper);
  }

  private Order.Builder placeFor(Reading reading) {
    return Order.newBuilder()
        .setKeyHash(reading.keyHash())
        .setEpoch(table.epoch)
        .setPartition(reading.raw().partition())
        .setOffset(reading.raw().offset());
  }
}
