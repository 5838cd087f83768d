package io.retryd;

import java.util.List;

/** Picks the records that the application gets. There is one for each way of committing. */
interface Dealer {
  /** The records that are being picked for one poll, or for one step of a {@link Round}. */
  record Hand<K, V>(Decoder<K, V> decoder, int limit, long nowMs, List<Delivery<K, V>> records) {
    boolean isFull() {
      return records.size() >= limit;
    }
  }

  /** Adds those of a queue's records whose turn has come, and sees to those that need no call. */
  <K, V> void deal(Inbox.Queue queue, Hand<K, V> hand);

  /** Follows the last deal for a hand. */
  default void endHand() {}

  /** Call once a record that was dealt is over. */
  void conclude(Arrival arrival);
}
