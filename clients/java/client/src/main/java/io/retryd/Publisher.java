package io.retryd;

import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableSet;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;

/**
 * Keeps each failed record's wrapper until the broker acknowledges it, and sends it again for as
 * long as that takes. Call from the consumer's thread only.
 */
final class Publisher {
  static final int MAX_WRAPPERS = 10_000;
  static final long MAX_BYTES = 32L << 20;
  static final Duration TICK = Duration.ofMillis(10);
  static final Duration REPORT_INTERVAL = Duration.ofSeconds(5);

  private static final long FIRST_BACKOFF_NS = Duration.ofMillis(100).toNanos();
  private static final long MAX_BACKOFF_NS = Duration.ofSeconds(5).toNanos();

  private final Retryd settings;
  private final Sender sender;
  private final Map<TopicPartition, Backlog> backlogs = new HashMap<>();
  private final BlockingQueue<Outcome> outcomes = new LinkedBlockingQueue<>();
  private final Queue<Pending> backingOff =
      new PriorityQueue<>((a, b) -> Long.signum(a.dueNs - b.dueNs));
  private long nextSerial;
  private int count;
  private long sizeBytes;

  private static final class Pending {
    Delivery<?, ?> delivery;
    TopicPartition partition;
    Outgoing wrapper;
    long serial;
    Future<?> result;
    long backoffNs;
    long dueNs;
  }

  /** One partition's unacknowledged wrappers. Never empty. */
  private static final class Backlog {
    final NavigableSet<Pending> byOffset =
        new TreeSet<>(
            Comparator.<Pending>comparingLong(pending -> pending.delivery.readOffset())
                .thenComparingLong(pending -> pending.serial));
    int refused;
    final Throttle reports = new Throttle(REPORT_INTERVAL);
  }

  private record Outcome(Pending pending, Throwable error) {}

  Publisher(Retryd settings, Sender sender) {
    this.settings = settings;
    this.sender = sender;
    settings.tiers.values().forEach(sender::expect);
    sender.expect(settings.deadLetterTopic);
  }

  void publish(Delivery<?, ?> delivery, Outgoing wrapper) {
    Pending pending = new Pending();
    pending.delivery = delivery;
    pending.partition = delivery.readFrom();
    pending.wrapper = wrapper;
    pending.serial = nextSerial++;
    backlogs.computeIfAbsent(pending.partition, unused -> new Backlog()).byOffset.add(pending);
    count++;
    sizeBytes += wrapper.record().value().length;
    send(pending);
  }

  /** For a receipt: nothing waits for it, and retryd has a timer for its loss. */
  void sendOnce(ProducerRecord<byte[], byte[]> record) {
    sender.send(record);
  }

  /** Takes in what the broker has answered, and repeats what is due. Does not block. */
  void serve() {
    sender.serve();
    for (Outcome outcome; (outcome = outcomes.poll()) != null; ) {
      conclude(outcome);
    }
    while (!backingOff.isEmpty() && backingOff.peek().dueNs - System.nanoTime() <= 0) {
      send(backingOff.remove());
    }
  }

  /** Serves until these partitions have nothing unacknowledged, and says whether they got there. */
  boolean settle(Collection<TopicPartition> partitions, Duration timeout) {
    long deadlineNs = System.nanoTime() + timeout.toNanos();
    for (serve(); partitions.stream().anyMatch(backlogs::containsKey); serve()) {
      if (deadlineNs - System.nanoTime() <= 0) {
        return false;
      }
      try {
        Outcome outcome = outcomes.poll(TICK.toNanos(), TimeUnit.NANOSECONDS);
        if (outcome != null) {
          conclude(outcome);
        }
      } catch (InterruptedException e) {
        throw new InterruptException(e);
      }
    }
    return true;
  }

  /** Gives up a partition's wrappers. Its next owner reads their records again. */
  void abandon(TopicPartition partition) {
    Backlog backlog = backlogs.remove(partition);
    if (backlog == null) {
      return;
    }
    Retryd.LOG.warn(
        "Leaving {} with {} wrappers unacknowledged; it will be read again from: {}",
        partition,
        backlog.byOffset.size(),
        backlog.byOffset.first().delivery);
    backingOff.removeIf(pending -> pending.partition.equals(partition));
    for (Pending pending : backlog.byOffset) {
      pending.result.cancel(false);
      uncount(pending);
    }
  }

  /** The highest offset that may be committed. */
  long ceiling(TopicPartition partition) {
    Backlog backlog = backlogs.get(partition);
    return backlog == null ? Long.MAX_VALUE : backlog.byOffset.first().delivery.readOffset();
  }

  /** Whether reading should pause: one of its wrappers was refused, or too many are in flight. */
  boolean holds(TopicPartition partition) {
    Backlog backlog = backlogs.get(partition);
    return (backlog != null && backlog.refused > 0)
        || count >= MAX_WRAPPERS
        || sizeBytes >= MAX_BYTES;
  }

  /** Whether serve will have anything to do. */
  boolean isBusy() {
    return count > 0 || sender.isLookingUp();
  }

  void close() {
    sender.close();
  }

  private void send(Pending pending) {
    CompletableFuture<Void> result = sender.send(pending.wrapper.record());
    pending.result = result;
    result.whenComplete((unused, error) -> outcomes.add(new Outcome(pending, error)));
  }

  private void conclude(Outcome outcome) {
    Pending pending = outcome.pending;
    Backlog backlog = backlogs.get(pending.partition);
    if (backlog == null || !backlog.byOffset.contains(pending)) {
      return; // Abandoned.
    }
    if (outcome.error == null) {
      acknowledged(backlog, pending);
    } else {
      refused(backlog, pending, outcome.error);
    }
  }

  private void acknowledged(Backlog backlog, Pending pending) {
    backlog.byOffset.remove(pending);
    if (backlog.byOffset.isEmpty()) {
      backlogs.remove(pending.partition);
    }
    if (pending.backoffNs > 0 && --backlog.refused == 0) {
      Retryd.LOG.info("No longer holding {}: {}", pending.partition, pending.delivery);
    }
    uncount(pending);
    settings.reportPublished(pending.delivery, pending.wrapper);
  }

  private void refused(Backlog backlog, Pending pending, Throwable error) {
    if (pending.backoffNs == 0) {
      backlog.refused++;
    }
    pending.backoffNs = Math.min(Math.max(2 * pending.backoffNs, FIRST_BACKOFF_NS), MAX_BACKOFF_NS);
    pending.dueNs = System.nanoTime() + pending.backoffNs;
    backingOff.add(pending);
    if (backlog.reports.allows()) {
      String reason = "cannot publish to " + pending.wrapper.record().topic() + ": " + error;
      Retryd.LOG.error("Holding {}, {}: {}", pending.partition, reason, pending.delivery);
      settings.report(Event.Kind.HELD, pending.delivery, reason);
    }
  }

  private void uncount(Pending pending) {
    count--;
    sizeBytes -= pending.wrapper.record().value().length;
  }
}
