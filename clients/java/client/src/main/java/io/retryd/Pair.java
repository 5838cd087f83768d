package io.retryd;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** A source partition and the own topic's partition of the same number, which share a table. */
final class Pair {
  final TopicPartition source;
  final TopicPartition own;
  final Throttle reports = new Throttle(Publisher.REPORT_INTERVAL);
  final Chase chase = new Chase();
  boolean hasSource;
  boolean hasOwn;

  /** Null until it has been started from its commit. Neither partition is read before that. */
  KeyOrder order;

  /** Whether the application has sought on the source since the table was started. */
  boolean hasSought;

  /** Whether the table has moved on from the last copy that was sent to be committed. */
  boolean isDirty;

  /** A copy that waits for its wrappers, or null. */
  Map<TopicPartition, OffsetAndMetadata> unsafeCopy;

  Pair(TopicPartition source, TopicPartition own) {
    this.source = source;
    this.own = own;
  }

  /** Those of its partitions that are assigned. */
  List<TopicPartition> assigned() {
    return hasSource && hasOwn ? List.of(source, own) : List.of(hasSource ? source : own);
  }

  /** What to commit for its table as it is now. */
  Map<TopicPartition, OffsetAndMetadata> copy() {
    return copyOf(order.table);
  }

  Map<TopicPartition, OffsetAndMetadata> copyOf(Table table) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    offsets.put(source, new OffsetAndMetadata(table.next, table.text()));
    if (hasOwn) {
      offsets.put(own, new OffsetAndMetadata(table.own));
    }
    return offsets;
  }

  /** Takes a table that is committed, or with null waits to be started again. */
  void use(KeyOrder committed) {
    order = committed;
    markClean();
  }

  /** Call when a copy of the table as it is now goes to be committed. */
  void markClean() {
    isDirty = false;
    unsafeCopy = null;
  }
}
