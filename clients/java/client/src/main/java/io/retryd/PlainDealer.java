package io.retryd;

/** Deals records as they come, for an application that says what to commit. */
record PlainDealer(Outcomes outcomes, Commits commits) implements Dealer {
  @Override
  public <K, V> void deal(Inbox.Queue queue, Hand<K, V> hand) {
    int before = hand.records().size();
    while (!queue.records.isEmpty() && !hand.isFull()) {
      Arrival head = queue.records.getFirst();
      Delivery<K, V> delivery = null;
      if (!head.reading.needsNoCall()) {
        delivery = outcomes.begin(head, hand.decoder(), hand.nowMs());
        if (delivery == null && !head.isOver) {
          break;
        }
      }
      queue.records.removeFirst();
      if (delivery == null) {
        outcomes.publish(KeyOrder.NONE, head);
      } else {
        hand.records().add(delivery);
      }
    }
    int after = hand.records().size();
    if (after > before) {
      commits.handed(queue.partition, hand.records().get(after - 1).offset() + 1);
    }
    if (queue.records.isEmpty() || !hand.isFull()) {
      commits.read(queue.partition, queue.next());
    }
  }

  @Override
  public void conclude(Arrival arrival) {
    outcomes.publish(KeyOrder.NONE, arrival);
  }
}
