package io.retryd;

import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;

/** Takes partitions on, pauses them and lets them go, without losing a failed record. */
final class Assignment implements ConsumerRebalanceListener {
  static final Duration SETTLE_TIMEOUT = Duration.ofSeconds(10);

  private final Retryd settings;
  private final Consumer<?, ?> consumer;
  private final Publisher publisher;
  private final Commits commits;
  private final Inbox inbox;
  private final Pairs pairs;
  private final boolean pinsStart;
  private final Set<TopicPartition> starting = new HashSet<>();
  private final Set<TopicPartition> pausedByUs = new HashSet<>();
  private final Set<TopicPartition> pausedByUser = new HashSet<>();
  private ConsumerRebalanceListener listener;
  private Transactions transactions;
  private Duration settleTimeout = SETTLE_TIMEOUT;

  /** With pinsStart, a partition that has no commit gets one before it is read. */
  Assignment(
      Retryd settings,
      Consumer<?, ?> consumer,
      Publisher publisher,
      Commits commits,
      Inbox inbox,
      Pairs pairs,
      boolean pinsStart) {
    this.settings = settings;
    this.consumer = consumer;
    this.publisher = publisher;
    this.commits = commits;
    this.inbox = inbox;
    this.pairs = pairs;
    this.pinsStart = pinsStart;
  }

  /** Passes rebalances on to the application's listener, which may be null. */
  Assignment notifying(ConsumerRebalanceListener listener) {
    this.listener = listener;
    return this;
  }

  /** From now on, also pauses what these hold, and has them forget what is let go. */
  void include(Transactions transactions) {
    this.transactions = transactions;
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    add(partitions);
    try {
      despiteWakeup(this::beforePoll);
    } finally {
      if (listener != null) {
        listener.onPartitionsAssigned(partitions);
      }
    }
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    try {
      if (listener != null) {
        listener.onPartitionsRevoked(partitions);
      }
    } finally {
      release(partitions);
    }
  }

  @Override
  public void onPartitionsLost(Collection<TopicPartition> partitions) {
    forget(partitions);
    if (listener != null) {
      listener.onPartitionsLost(partitions);
    }
  }

  /** Takes on these partitions with no group management, and lets the others go. */
  void assign(Collection<TopicPartition> partitions) {
    Set<TopicPartition> before = commits.partitions();
    if (consumer.subscription().isEmpty()) { // Otherwise the next call throws.
      release(before.stream().filter(each -> !partitions.contains(each)).toList());
    }
    consumer.assign(partitions);
    add(partitions.stream().filter(each -> !before.contains(each)).toList());
  }

  private void add(Collection<TopicPartition> partitions) {
    partitions.forEach(commits::add);
    partitions.forEach(inbox::add);
    if (settings.isOrdered()) {
      partitions.forEach(pairs::add);
    } else {
      starting.addAll(partitions);
    }
  }

  /** Waits for the partitions' wrappers, commits what is safe, and forgets them. */
  void release(Collection<TopicPartition> partitions) {
    try {
      settleAndCommit(partitions);
    } finally {
      forget(partitions);
    }
  }

  /** Waits and commits now, so that the revocation which follows need not wait again. */
  void beforeClose() {
    settleAndCommit(commits.partitions());
    settleTimeout = Duration.ZERO;
  }

  void beforePoll() {
    if (!starting.isEmpty()) {
      updatePauses(); // If the next step fails, they must not be read from the wrong place.
      fixStartOffsets();
      starting.clear();
    }
    try {
      pairs.beforePoll();
    } finally {
      updatePauses();
    }
  }

  void pause(Collection<TopicPartition> partitions) {
    consumer.pause(partitions);
    pausedByUser.addAll(partitions);
  }

  void resume(Collection<TopicPartition> partitions) {
    consumer.resume(partitions.stream().filter(each -> !pausedByUs.contains(each)).toList());
    partitions.forEach(pausedByUser::remove);
  }

  Set<TopicPartition> pausedByUser() {
    return Set.copyOf(pausedByUser);
  }

  boolean isPausedByUser(TopicPartition partition) {
    return pausedByUser.contains(partition);
  }

  /** Whether the partition's records in the inbox may be dealt. */
  boolean mayRead(TopicPartition partition) {
    return !isPausedByUser(partition) && !isHeld(partition);
  }

  private boolean isHeld(TopicPartition partition) {
    return starting.contains(partition)
        || pairs.holds(partition)
        || publisher.holds(partition)
        || (transactions != null && transactions.holds(partition));
  }

  private void updatePauses() {
    for (TopicPartition partition : commits.partitions()) {
      if (isHeld(partition) || inbox.has(partition)) {
        if (pausedByUs.add(partition)) {
          consumer.pause(List.of(partition));
        }
      } else if (pausedByUs.remove(partition) && !pausedByUser.contains(partition)) {
        consumer.resume(List.of(partition));
      }
    }
  }

  /**
   * The group's own topic starts at its earliest offset. Elsewhere the start is committed, or a
   * crash before the first commit would reset to a later end, past a failed record.
   */
  private void fixStartOffsets() {
    List<TopicPartition> own =
        starting.stream().filter(each -> settings.isOwnTopic(each.topic())).toList();
    if (own.isEmpty() && !pinsStart) {
      return;
    }
    Map<TopicPartition, OffsetAndMetadata> committed = consumer.committed(starting);
    consumer
        .beginningOffsets(own)
        .forEach(
            (partition, earliest) -> {
              OffsetAndMetadata found = committed.get(partition);
              if (found == null || found.offset() < earliest) {
                inbox.seek(partition, earliest);
              }
            });
    if (pinsStart) {
      List<TopicPartition> unread =
          starting.stream().filter(each -> committed.get(each) == null).toList();
      unread.forEach(each -> commits.want(each, new OffsetAndMetadata(consumer.position(each))));
      commits.flush(unread, null);
    }
  }

  private void settleAndCommit(Collection<TopicPartition> partitions) {
    publisher.settle(pairs.withPartners(partitions), settleTimeout);
    despiteWakeup(() -> pairs.flush(partitions));
    despiteWakeup(() -> commits.flush(partitions, SETTLE_TIMEOUT));
  }

  private void forget(Collection<TopicPartition> partitions) {
    for (TopicPartition partition : partitions) {
      commits.remove(partition);
      inbox.remove(partition);
      pairs.remove(partition);
      publisher.abandon(partition);
      starting.remove(partition);
      pausedByUs.remove(partition);
      pausedByUser.remove(partition);
      if (transactions != null) {
        transactions.forget(partition);
      }
    }
  }

  /** A wake-up is meant for a poll, so it is passed on once the step is done. */
  private void despiteWakeup(Runnable step) {
    try {
      step.run();
    } catch (WakeupException e) {
      despiteWakeup(step);
      consumer.wakeup();
    }
  }
}
