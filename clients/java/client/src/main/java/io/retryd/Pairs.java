package io.retryd;

import java.security.SecureRandom;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;

/**
 * The partitions of an ordered consumer. It starts each pair from its commit, starts a new table
 * where the source jumps, and keeps a split pair from being read. With order off it stays empty.
 */
final class Pairs {
  private static final SecureRandom EPOCHS = new SecureRandom();

  private final Retryd settings;
  private final Consumer<?, ?> consumer;
  private final Inbox inbox;
  private final Cluster cluster;
  private final TableCommits commits;
  private final Predicate<String> readsOwnTopicOf;
  private final Map<TopicPartition, Pair> byPartition = new HashMap<>();
  private final Set<Pair> all = new LinkedHashSet<>();
  private final Throttle splitChecks = new Throttle(Publisher.REPORT_INTERVAL);
  private final Throttle starts = new Throttle(Duration.ofSeconds(1));

  Pairs(
      Retryd settings,
      Consumer<?, ?> consumer,
      Inbox inbox,
      Cluster cluster,
      TableCommits commits,
      Predicate<String> readsOwnTopicOf) {
    this.settings = settings;
    this.consumer = consumer;
    this.inbox = inbox;
    this.cluster = cluster;
    this.commits = commits;
    this.readsOwnTopicOf = readsOwnTopicOf;
  }

  /** Null if the partition is not assigned, or order is off. */
  Pair of(TopicPartition partition) {
    return byPartition.get(partition);
  }

  void add(TopicPartition partition) {
    String topic = partition.topic();
    boolean isOwn = settings.isOwnTopic(topic);
    TopicPartition partner =
        new TopicPartition(
            isOwn ? settings.sourceOf(topic) : settings.ownTopic(topic), partition.partition());
    Pair pair =
        byPartition.getOrDefault(
            partner, isOwn ? new Pair(partner, partition) : new Pair(partition, partner));
    byPartition.put(partition, pair);
    all.add(pair);
    pair.hasOwn |= isOwn;
    pair.hasSource |= !isOwn;
    pair.use(null);
    starts.reset();
  }

  void remove(TopicPartition partition) {
    Pair pair = byPartition.remove(partition);
    if (pair != null) {
      pair.hasOwn &= !partition.equals(pair.own);
      pair.hasSource &= !partition.equals(pair.source);
      pair.hasSought &= pair.hasSource;
      pair.use(null);
      if (!pair.hasOwn && !pair.hasSource) {
        all.remove(pair);
      }
    }
  }

  /** These partitions, and the other halves of their pairs. */
  Set<TopicPartition> withPartners(Collection<TopicPartition> partitions) {
    Set<TopicPartition> both = new LinkedHashSet<>(partitions);
    pairsOf(partitions).forEach(pair -> both.addAll(pair.assigned()));
    return both;
  }

  /** Whether the partition waits for its pair to be started. */
  boolean holds(TopicPartition partition) {
    Pair pair = byPartition.get(partition);
    return pair != null && pair.order == null;
  }

  /** Notes a seek by the application, to an offset or with -1 to either end. */
  void sought(TopicPartition partition, long offset) {
    Pair pair = byPartition.get(partition);
    if (pair != null && partition.equals(pair.source)) {
      pair.hasSought = pair.order == null || pair.order.table.next != offset;
    }
  }

  /** Forgets all that is not committed. The next poll goes on from the commits. */
  void restart() {
    all.forEach(pair -> pair.use(null));
    for (TopicPartition partition : byPartition.keySet()) {
      // After a seek of the application's, nothing else goes back to what was fetched.
      if (inbox.queue(partition) != null && inbox.has(partition)) {
        inbox.seek(partition, inbox.position(partition));
      } else {
        inbox.drop(partition);
      }
    }
  }

  void catchUp() {
    commits.catchUp(all);
  }

  boolean isBehind() {
    return commits.isBehind(all);
  }

  void flush(Collection<TopicPartition> partitions) {
    commits.flush(pairsOf(partitions));
  }

  /** Starts the pairs that are whole, and sees to the others. Blocks only if there are any. */
  void beforePoll() {
    List<Pair> stopped = all.stream().filter(pair -> pair.order == null).toList();
    List<Pair> split = stopped.stream().filter(pair -> !isWhole(pair)).toList();
    if (stopped.size() > split.size()
        && starts.allows()
        && start(stopped.stream().filter(this::isWhole).toList())) {
      starts.reset(); // Only a start that failed delays the next.
    }
    if (!split.isEmpty() && splitChecks.allows()) {
      mend(split);
    }
  }

  /** Lets newly fetched records of the sources be read, after a new table where they need one. */
  void afterPoll() {
    for (Pair pair : all) {
      if (pair.order != null && !isWhole(pair)) {
        pair.use(null);
      }
      Inbox.Queue queue = inbox.queue(pair.source);
      if (pair.order != null && !queue.isChecked && !queue.records.isEmpty()) {
        queue.isChecked = !isJump(pair, queue) || jump(pair, queue.records.getFirst().offset());
      }
    }
  }

  /** A source that has no own topic has had no record for this group. */
  private boolean isWhole(Pair pair) {
    return pair.hasSource && (pair.hasOwn || !readsOwnTopicOf.test(pair.source.topic()));
  }

  private List<Pair> pairsOf(Collection<TopicPartition> partitions) {
    return partitions.stream().map(byPartition::get).filter(Objects::nonNull).distinct().toList();
  }

  /** A new epoch is committed before it is used, so that any wrapper's epoch can be known. */
  private boolean start(List<Pair> pairs) {
    var partitions = withPartners(pairs.stream().map(pair -> pair.source).toList());
    Map<TopicPartition, OffsetAndMetadata> committed = consumer.committed(partitions);
    Map<TopicPartition, Long> earliest = consumer.beginningOffsets(partitions);
    Map<Pair, Table> tables = new LinkedHashMap<>();
    Map<TopicPartition, OffsetAndMetadata> fresh = new HashMap<>();
    for (Pair pair : pairs) {
      OffsetAndMetadata found = committed.get(pair.source);
      if (found != null && !pair.hasSought) {
        inbox.seek(pair.source, found);
      }
      Table table = found == null ? null : Table.parse(found.metadata(), found.offset());
      long own = table == null ? Long.MAX_VALUE : table.own;
      if (pair.hasOwn) {
        OffsetAndMetadata itsOwn = committed.get(pair.own);
        own =
            Math.max(Math.min(own, itsOwn == null ? -1 : itsOwn.offset()), earliest.get(pair.own));
        inbox.seek(pair.own, own);
      }
      if (table != null && earliest.get(pair.source) > table.next) {
        Retryd.LOG.warn("{} starts after its commit, so its order starts anew", pair.source);
        table = null;
      }
      if (table == null) {
        table = newTable(inbox.position(pair.source), pair.hasOwn ? own : -1);
        fresh.putAll(pair.copyOf(table));
      } else {
        table.own = own;
      }
      tables.put(pair, table);
    }
    Pair first = pairs.get(0);
    if ((commits.room() == 0 && !commits.learnRoom(first, tables.get(first)))
        || !commits.commit(fresh)) {
      return false;
    }
    pairs.stream().filter(p -> fresh.containsKey(p.source)).forEach(p -> p.hasSought = false);
    tables.forEach(this::use);
    return true;
  }

  private boolean isJump(Pair pair, Inbox.Queue queue) {
    Table table = pair.order.table;
    long first = queue.records.getFirst().offset();
    // Compaction and transactions leave gaps too. Only the log's start tells them from retention.
    long logStart =
        first > table.next ? consumer.beginningOffsets(List.of(pair.source)).get(pair.source) : 0;
    return pair.hasSought || table.isJump(first, queue.records.getLast().offset(), logStart);
  }

  private boolean jump(Pair pair, long offset) {
    Table old = pair.order.table;
    Table table = newTable(offset, old.own);
    if (!commits.commit(pair.copyOf(table))) {
      return false;
    }
    Retryd.LOG.warn(
        "{} jumped from offset {} to {}, so its order starts a new epoch. {} keys were blocked",
        pair.source,
        old.next,
        offset,
        old.keys.size());
    pair.hasSought = false;
    use(pair, table);
    return true;
  }

  private void use(Pair pair, Table table) {
    pair.use(new KeyOrder(table, Table.capacity(commits.room())));
  }

  private static Table newTable(long next, long own) {
    return new Table(EPOCHS.nextLong() & Table.MASK_48, next, own);
  }

  /** Partitions that were added to a source are the usual cause. */
  private void mend(List<Pair> split) {
    Retryd.LOG.warn(
        "Not reading {}: ordered needs a source's partition and the own topic's of that number",
        split.stream().flatMap(pair -> pair.assigned().stream()).toList());
    for (String source : split.stream().map(pair -> pair.source.topic()).distinct().toList()) {
      try {
        cluster.matchPartitions(source);
      } catch (InterruptException e) {
        throw e;
      } catch (KafkaException e) {
        Retryd.LOG.error(e.getMessage());
      }
    }
  }
}
