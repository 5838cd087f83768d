package io.retryd;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RetriableException;

/**
 * Remembers what the application wants committed, and commits as much of it as is safe. Every
 * commit of a consumer with order off goes through here.
 */
final class Commits {
  private static final long INTERVAL_AFTER_ERROR_NS = Duration.ofSeconds(1).toNanos();

  private final Consumer<?, ?> consumer;
  private final ToLongFunction<TopicPartition> ceiling;
  private final Map<TopicPartition, Progress> assigned = new HashMap<>();
  private long intervalNs = Duration.ofMillis(100).toNanos();
  private boolean isCatchingUp;
  private long nextCatchUpNs = System.nanoTime();

  private static final class Progress {
    /** After the last record that the application was given. */
    long handed = -1;

    /** After the last record read, if that may be one that the application never sees. */
    OffsetAndMetadata read;

    /** Whether the application has asked to commit all that it was given. */
    boolean isDone = true;

    OffsetAndMetadata wanted;
    OffsetAndMetadata confirmed;
  }

  Commits(Consumer<?, ?> consumer, ToLongFunction<TopicPartition> ceiling) {
    this.consumer = consumer;
    this.ceiling = ceiling;
  }

  /** Sets the least time from the end of one catch-up to the start of the next. */
  void setInterval(Duration interval) {
    intervalNs = interval.toNanos();
  }

  void add(TopicPartition partition) {
    assigned.putIfAbsent(partition, new Progress());
  }

  void remove(TopicPartition partition) {
    assigned.remove(partition);
  }

  Set<TopicPartition> partitions() {
    return Set.copyOf(assigned.keySet());
  }

  /** Notes that the application is given the records before this offset. */
  void handed(TopicPartition partition, long next) {
    Progress progress = assigned.get(partition);
    progress.handed = next;
    progress.read = null;
    progress.isDone = false;
  }

  /** Notes how far a poll got. Nobody else would commit the records that it left out. */
  void read(TopicPartition partition, OffsetAndMetadata next) {
    Progress progress = assigned.get(partition);
    progress.read = next;
    if (progress.isDone) {
      progress.wanted = at(next, progress.wanted);
    }
  }

  /** Transactions commit the partition from here on, and an earlier wish would undo them. */
  void withdraw(TopicPartition partition) {
    assigned.get(partition).wanted = null;
  }

  /** Asks for a commit, which the next catch-up makes. */
  void want(TopicPartition partition, OffsetAndMetadata offset) {
    Progress progress = assigned.get(partition);
    if (progress != null) {
      progress.isDone = offset.offset() >= progress.handed;
      boolean hasReadOn = offset.offset() == progress.handed && progress.read != null;
      progress.wanted = hasReadOn ? at(progress.read, offset) : offset;
    }
  }

  /** A null timeout is the consumer's default. */
  void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout) {
    offsets.forEach(this::want);
    flush(offsets.keySet(), timeout);
  }

  void commitAsync(Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
    offsets.forEach(this::want);
    sendAsync(outstanding(offsets.keySet()), callback);
  }

  /** Commits what is wanted and safe on these partitions, and waits for the broker. */
  void flush(Collection<TopicPartition> partitions, Duration timeout) {
    Map<TopicPartition, OffsetAndMetadata> safe = outstanding(partitions);
    if (safe.isEmpty()) {
      return;
    }
    try {
      if (timeout == null) {
        consumer.commitSync(safe);
      } else {
        consumer.commitSync(safe, timeout);
      }
      confirm(safe);
    } catch (RebalanceInProgressException | RetriableException e) {
      // A caller that repeated this commit itself might do so after the partition has left and
      // come back, when nothing here remembers the wrappers that were abandoned.
      Retryd.LOG.warn("The commit of {} is put off: {}", safe.keySet(), e.toString());
    }
  }

  /** Starts committing what has become safe, if the last such commit is long enough ago. */
  void catchUp() {
    if (isCatchingUp || nextCatchUpNs - System.nanoTime() > 0) {
      return;
    }
    Map<TopicPartition, OffsetAndMetadata> safe = outstanding(assigned.keySet());
    if (safe.isEmpty()) {
      return;
    }
    isCatchingUp = true;
    try {
      sendAsync(safe, (offsets, error) -> caughtUp(error));
    } catch (RuntimeException e) {
      isCatchingUp = false;
      throw e;
    }
  }

  /** Whether catchUp will have anything to do. */
  boolean isBehind() {
    return !outstanding(assigned.keySet()).isEmpty();
  }

  private void caughtUp(Exception error) {
    isCatchingUp = false;
    long waitNs = error == null ? intervalNs : Math.max(intervalNs, INTERVAL_AFTER_ERROR_NS);
    nextCatchUpNs = System.nanoTime() + waitNs;
    if (error != null) {
      Retryd.LOG.warn("A commit failed and will be repeated: {}", error.toString());
    }
  }

  private void sendAsync(Map<TopicPartition, OffsetAndMetadata> safe, OffsetCommitCallback then) {
    consumer.commitAsync(
        safe,
        (offsets, error) -> {
          if (error == null) {
            confirm(safe);
          }
          if (then != null) {
            then.onComplete(safe, error);
          }
        });
  }

  private Map<TopicPartition, OffsetAndMetadata> outstanding(Collection<TopicPartition> among) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    for (TopicPartition partition : among) {
      Progress progress = assigned.get(partition);
      if (progress != null && progress.wanted != null) {
        long limit = ceiling.applyAsLong(partition);
        OffsetAndMetadata safe =
            progress.wanted.offset() <= limit
                ? progress.wanted
                : new OffsetAndMetadata(limit, progress.wanted.metadata());
        if (!safe.equals(progress.confirmed)) {
          offsets.put(partition, safe);
        }
      }
    }
    return offsets;
  }

  private void confirm(Map<TopicPartition, OffsetAndMetadata> offsets) {
    offsets.forEach(
        (partition, offset) -> {
          Progress progress = assigned.get(partition);
          if (progress != null) {
            progress.confirmed = offset;
          }
        });
  }

  /** That position, with the application's metadata. */
  private static OffsetAndMetadata at(OffsetAndMetadata position, OffsetAndMetadata described) {
    String metadata = described == null ? "" : described.metadata();
    return new OffsetAndMetadata(position.offset(), position.leaderEpoch(), metadata);
  }
}
