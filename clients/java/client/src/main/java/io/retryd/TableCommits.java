package io.retryd;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.OffsetMetadataTooLarge;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RetriableException;

/** Commits copies of the tables, each once the wrappers from before it are acknowledged. */
final class TableCommits {
  private static final int KAFKAS_ROOM = 4096;
  private static final int MIN_ROOM = 128;

  private final Consumer<?, ?> consumer;
  private final Publisher publisher;
  private final Throttle timer = new Throttle(Duration.ofMillis(250));
  private boolean isCommitting;
  private boolean isTransactional;
  private int room;

  TableCommits(Consumer<?, ?> consumer, Publisher publisher) {
    this.consumer = consumer;
    this.publisher = publisher;
  }

  /** From now on a table may be ahead of a transaction that is still open, except during a poll. */
  void expectTransactions() {
    isTransactional = true;
  }

  /** The most bytes of metadata that the broker takes, or 0 if that is not known yet. */
  int room() {
    return room;
  }

  /** Commits this table, padded. Says whether that worked. */
  boolean learnRoom(Pair pair, Table table) {
    Map<TopicPartition, OffsetAndMetadata> offsets = pair.copyOf(table);
    String text = table.text();
    for (int tried = KAFKAS_ROOM; ; tried /= 2) {
      String padded = text + ".".repeat(Math.max(tried - 1 - text.length(), 0));
      offsets.put(pair.source, new OffsetAndMetadata(table.next, padded));
      try {
        room = commit(offsets) ? tried : 0;
        return room > 0;
      } catch (OffsetMetadataTooLarge e) {
        if (tried / 2 < MIN_ROOM) {
          throw new KafkaException(
              "ordered needs the broker's offset.metadata.max.bytes to be at least "
                  + Math.max(MIN_ROOM, text.length()),
              e);
        }
      }
    }
  }

  /** Call during a poll. Starts committing what has moved on, at most four times a second. */
  void catchUp(Collection<Pair> pairs) {
    if (isCommitting || !isBehind(pairs) || !timer.allows()) {
      return;
    }
    List<Pair> dirty = pairs.stream().filter(pair -> pair.isDirty).toList();
    Map<TopicPartition, OffsetAndMetadata> offsets = safeCopies(dirty);
    Runnable repeat = () -> dirty.forEach(pair -> pair.isDirty = pair.order != null);
    boolean isSent = false;
    try {
      // A commit that was still on its way could land after a later transaction's, and undo it.
      isSent = isTransactional || offsets.isEmpty() ? commit(offsets) : send(offsets, repeat);
    } finally {
      if (!isSent) {
        isCommitting = false;
        repeat.run();
      }
    }
  }

  /** Whether catchUp will have anything to do. */
  boolean isBehind(Collection<Pair> pairs) {
    return pairs.stream().anyMatch(pair -> pair.isDirty);
  }

  /** Commits what is safe of pairs that are about to be let go. */
  void flush(Collection<Pair> pairs) {
    if (!isTransactional) {
      commit(safeCopies(pairs.stream().filter(pair -> pair.order != null).toList()));
    }
  }

  /** Waits for the broker. False if the commit is not safe yet, or failed for a passing reason. */
  boolean commit(Map<TopicPartition, OffsetAndMetadata> offsets) {
    if (!isSafe(offsets)) {
      return false;
    }
    try {
      if (!offsets.isEmpty()) {
        consumer.commitSync(offsets, Assignment.SETTLE_TIMEOUT);
      }
      return true;
    } catch (RebalanceInProgressException | RetriableException | CommitFailedException e) {
      Retryd.LOG.warn("The commit of {} is put off: {}", offsets.keySet(), e.toString());
      return false;
    }
  }

  private boolean send(Map<TopicPartition, OffsetAndMetadata> offsets, Runnable repeat) {
    isCommitting = true;
    consumer.commitAsync(
        offsets,
        (unused, error) -> {
          isCommitting = false;
          if (error != null) {
            Retryd.LOG.warn("A commit failed and will be repeated: {}", error.toString());
            repeat.run();
          }
        });
    return true;
  }

  /** Under steady failures the newest copy is never safe, so an older one is kept until it is. */
  private Map<TopicPartition, OffsetAndMetadata> safeCopies(Collection<Pair> pairs) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    for (Pair pair : pairs) {
      Map<TopicPartition, OffsetAndMetadata> newest = pair.copy();
      if (isSafe(newest)) {
        offsets.putAll(newest);
        pair.markClean();
      } else if (pair.unsafeCopy == null) {
        pair.unsafeCopy = newest;
      } else if (isSafe(pair.unsafeCopy)) {
        offsets.putAll(pair.unsafeCopy);
        pair.unsafeCopy = newest;
      }
    }
    return offsets;
  }

  private boolean isSafe(Map<TopicPartition, OffsetAndMetadata> offsets) {
    return offsets.entrySet().stream()
        .allMatch(each -> each.getValue().offset() <= publisher.ceiling(each.getKey()));
  }
}
