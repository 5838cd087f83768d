package io.retryd;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.Deserializer;

/**
 * A RetryConsumer's state. Each public method stands in for the one of RetryConsumer with the same
 * signature; ConsumerProxy passes the others to the underlying consumer.
 */
final class Session<K, V> {
  /** How soon a long, idle poll sees to an own topic that has appeared. */
  private static final Duration IDLE_SLICE = Duration.ofSeconds(1);

  /** The same while records wait in the inbox, for a pace that may rise or a hold that may end. */
  private static final Duration WAITING_SLICE = Duration.ofMillis(100);

  /** How long polls may be answered from the inbox alone. */
  private static final long MAX_UNPOLLED_MS = 100;

  final Consumer<byte[], byte[]> consumer;
  final Commits commits;
  private final Retryd settings;
  private final Decoder<K, V> decoder;
  private final Publisher publisher;
  private final Inbox inbox;
  private final Outcomes outcomes;
  private final TableCommits tableCommits;
  private final Pairs pairs;
  private final OrderedDealer ordered;
  private final Calls<K, V> calls;
  private final Assignment assignment;
  private final Subscription subscription;
  private final Cluster cluster;
  private final Loop<K, V> loop = new Loop<>(this);
  private final Function<String, TransactionalSender> openTransactions;
  private Transactions transactions;
  private long polledAtMs = Outcomes.monotonicMs() - MAX_UNPOLLED_MS;
  private boolean isClosed;

  Session(
      Retryd settings,
      Consumer<byte[], byte[]> consumer,
      Decoder<K, V> decoder,
      Sender sender,
      Function<String, TransactionalSender> openTransactions,
      Cluster cluster,
      boolean pinsStart) {
    this.settings = settings;
    this.consumer = consumer;
    this.decoder = decoder;
    this.openTransactions = openTransactions;
    this.cluster = cluster;
    publisher = new Publisher(settings, sender);
    commits = new Commits(consumer, publisher::ceiling);
    inbox = new Inbox(settings, consumer);
    outcomes = new Outcomes(settings, publisher);
    tableCommits = new TableCommits(consumer, publisher);
    pairs = new Pairs(settings, consumer, inbox, cluster, tableCommits, this::readsOwnTopicOf);
    assignment = new Assignment(settings, consumer, publisher, commits, inbox, pairs, pinsStart);
    subscription = new Subscription(settings, cluster, consumer, assignment);
    ordered = settings.isOrdered() ? new OrderedDealer(settings, inbox, pairs, outcomes) : null;
    Dealer dealer = ordered != null ? ordered : new PlainDealer(outcomes, commits);
    calls = new Calls<>(settings, inbox, assignment, commits, outcomes, decoder, dealer);
  }

  static <K, V> Session<K, V> open(
      Retryd settings,
      Map<String, ?> config,
      Deserializer<K> keys,
      Deserializer<V> values,
      Function<Map<String, Object>, Consumer<byte[], byte[]>> open) {
    Map<String, Object> consumerConfig = Configs.consumer(config, settings);
    Map<String, ?> user = new HashMap<>(config);
    String reset = String.valueOf(config.get(ConsumerConfig.AUTO_OFFSET_RESET_CONFIG)).trim();
    boolean pinsStart = !reset.equals("earliest") && !reset.equals("none");
    Deque<Runnable> undo = new ArrayDeque<>();
    try {
      Decoder<K, V> decoder = Decoder.of(config, keys, values);
      undo.push(decoder::close);
      Consumer<byte[], byte[]> consumer = open.apply(consumerConfig);
      undo.push(consumer::close);
      Admin admin = Admin.create(Configs.admin(config));
      Cluster cluster = new Topics(settings, admin);
      undo.push(cluster::close);
      Sender sender = Sender.open(config, admin);
      Function<String, TransactionalSender> transactional =
          id ->
              new TransactionalSender(
                  compression -> new KafkaProducer<>(Configs.transactional(user, compression, id)),
                  topic -> Topics.describe(admin, topic));
      Session<K, V> session =
          new Session<>(settings, consumer, decoder, sender, transactional, cluster, pinsStart);
      Configs.commitInterval(config).ifPresent(session.commits::setInterval);
      return session;
    } catch (RuntimeException e) {
      undo.forEach(Runnable::run);
      throw e;
    }
  }

  public void subscribe(Collection<String> topics) {
    subscribe(topics, null);
  }

  public void subscribe(Collection<String> topics, ConsumerRebalanceListener listener) {
    if (topics.isEmpty()) {
      unsubscribe();
    } else {
      subscription.toTopics(List.copyOf(topics), listener);
    }
  }

  public void subscribe(Pattern pattern) {
    subscribe(pattern, null);
  }

  public void subscribe(Pattern pattern, ConsumerRebalanceListener listener) {
    subscription.toPattern(pattern, listener);
  }

  public void assign(Collection<TopicPartition> partitions) {
    subscription.toPartitions(List.copyOf(partitions));
  }

  public void unsubscribe() {
    subscription.end();
    if (consumer.subscription().isEmpty()) { // No revocation will come.
      assignment.release(commits.partitions());
    }
    try {
      consumer.unsubscribe();
    } finally {
      assignment.notifying(null).onPartitionsLost(commits.partitions());
    }
  }

  /** Polls in short slices while there are acknowledgements or commits to see to. */
  public ConsumerRecords<K, V> poll(Duration timeout) {
    long startNs = System.nanoTime();
    long timeoutNs = TimeUnit.NANOSECONDS.convert(timeout);
    long leftNs = timeoutNs;
    calls.beforePoll();
    publisher.serve();
    boolean isRecent = Outcomes.monotonicMs() - polledAtMs < MAX_UNPOLLED_MS;
    ConsumerRecords<K, V> records = isRecent ? calls.next() : ConsumerRecords.empty();
    while (records.isEmpty()) {
      fetch(isRecent || inbox.waiting().isEmpty() ? leftNs : 0);
      isRecent = true;
      records = calls.next();
      leftNs = timeoutNs - (System.nanoTime() - startNs);
      if (leftNs <= 0) {
        break;
      }
    }
    return records;
  }

  public void oneByOne(Duration limit) {
    calls.oneByOne(limit);
  }

  public boolean isPollDue() {
    return calls.isPollDue();
  }

  public void putBack(List<? extends ConsumerRecord<K, V>> rest) {
    refuseWithTransactions("putBack");
    calls.putBack(rest);
  }

  public boolean isOrdered() {
    return settings.isOrdered();
  }

  public void failed(ConsumerRecord<K, V> record, Throwable error) {
    refuseWithTransactions("failed");
    calls.end(Delivery.of(record).arrival, settings.judge(error));
    publisher.serve();
  }

  public void handled(ConsumerRecord<K, V> record) {
    settings.report(Event.Kind.HANDLED, Delivery.of(record), "");
    calls.end(Delivery.of(record).arrival, null);
    publisher.serve();
  }

  public void run(Handler<K, V> handler) {
    refuseWithTransactions("run");
    loop.run(handler);
  }

  public Transactions transactions(String transactionalId) {
    refuseWithTransactions("transactions");
    TransactionalSender sender = openTransactions.apply(transactionalId);
    sender.start();
    transactions =
        new Transactions(
            settings, consumer, this::groupMetadata, sender, inbox, outcomes, pairs, ordered);
    assignment.include(transactions);
    tableCommits.expectTransactions();
    if (ordered != null) {
      ordered.include(transactions);
    }
    calls.use(transactions);
    return transactions;
  }

  public void stop() {
    loop.stop();
  }

  public void commitSync() {
    commitSync(positions(), null);
  }

  public void commitSync(Duration timeout) {
    commitSync(positions(), timeout);
  }

  public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets) {
    commitSync(offsets, null);
  }

  public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout) {
    publisher.serve();
    if (settings.isOrdered()) {
      calls.committed(offsets);
    } else {
      commits.commitSync(offsets, timeout);
    }
  }

  public void commitAsync() {
    commitAsync(null);
  }

  public void commitAsync(OffsetCommitCallback callback) {
    commitAsync(positions(), callback);
  }

  public void commitAsync(
      Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
    publisher.serve();
    if (settings.isOrdered()) {
      calls.committed(offsets);
      if (callback != null) {
        callback.onComplete(Map.of(), null);
      }
    } else {
      commits.commitAsync(offsets, callback);
    }
  }

  /** A transaction needs this to commit offsets, which it does behind our back. */
  public ConsumerGroupMetadata groupMetadata() {
    if (!publisher.settle(commits.partitions(), Assignment.SETTLE_TIMEOUT)) {
      throw new TimeoutException("offsets cannot be committed: a wrapper is still unacknowledged");
    }
    return consumer.groupMetadata();
  }

  public void seek(TopicPartition partition, long offset) {
    inbox.seek(partition, offset);
    pairs.sought(partition, offset);
  }

  public void seek(TopicPartition partition, OffsetAndMetadata offset) {
    inbox.seek(partition, offset);
    pairs.sought(partition, offset.offset());
  }

  public void seekToBeginning(Collection<TopicPartition> partitions) {
    consumer.seekToBeginning(partitions);
    soughtAnEnd(partitions);
  }

  public void seekToEnd(Collection<TopicPartition> partitions) {
    consumer.seekToEnd(partitions);
    soughtAnEnd(partitions);
  }

  public long position(TopicPartition partition) {
    return inbox.position(partition);
  }

  public long position(TopicPartition partition, Duration timeout) {
    return inbox.position(partition, () -> consumer.position(partition, timeout));
  }

  public void pause(Collection<TopicPartition> partitions) {
    assignment.pause(subscription.withCompanions(partitions));
  }

  public void resume(Collection<TopicPartition> partitions) {
    assignment.resume(subscription.withCompanions(partitions));
  }

  public Set<TopicPartition> paused() {
    return assignment.pausedByUser();
  }

  /** Takes the call that closes the underlying consumer, of which there are several. */
  void close(Runnable closeConsumer) {
    if (isClosed) {
      return;
    }
    isClosed = true;
    boolean wasInterrupted = Thread.interrupted();
    try {
      assignment.beforeClose();
    } catch (KafkaException e) {
      Retryd.LOG.warn("The last commit failed, so some records will be read again", e);
    } finally {
      try {
        closeConsumer.run();
      } finally {
        publisher.close();
        if (transactions != null) {
          transactions.close();
        }
        cluster.close();
        decoder.close();
        if (wasInterrupted) {
          Thread.currentThread().interrupt();
        }
      }
    }
  }

  private void refuseWithTransactions(String method) {
    if (transactions != null) {
      throw new IllegalStateException(method + " cannot be called after transactions");
    }
  }

  private Map<TopicPartition, OffsetAndMetadata> positions() {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    for (TopicPartition partition : commits.partitions()) {
      // An ordered record stays in the inbox while the application has it.
      long next = settings.isOrdered() ? Long.MAX_VALUE : inbox.position(partition);
      offsets.put(partition, new OffsetAndMetadata(next));
    }
    return offsets;
  }

  /** To Kafka, no partition means all. */
  private void soughtAnEnd(Collection<TopicPartition> partitions) {
    for (TopicPartition partition : partitions.isEmpty() ? commits.partitions() : partitions) {
      inbox.drop(partition);
      pairs.sought(partition, -1);
    }
  }

  private boolean readsOwnTopicOf(String source) {
    return subscription.readsOwnTopicOf(source);
  }

  /** Polls Kafka's consumer into the inbox, for no longer than until something else is due. */
  private void fetch(long leftNs) {
    publisher.serve();
    commits.catchUp();
    pairs.catchUp();
    subscription.serve();
    assignment.beforePoll();
    if (transactions != null) {
      transactions.beforePoll();
    }
    long sliceNs = Math.min(leftNs, longestSlice().toNanos());
    // Kafka drops a fraction of a millisecond, so the last one would be spent spinning.
    Duration slice = Duration.ofMillis(sliceNs > 0 ? Math.max(sliceNs / 1_000_000, 1) : 0);
    ConsumerRecords<byte[], byte[]> polled = consumer.poll(slice);
    polledAtMs = Outcomes.monotonicMs();
    prepareTopicsOf(polled);
    for (Inbox.Queue queue : inbox.fill(polled)) {
      if (transactions != null) {
        commits.withdraw(queue.partition);
      } else if (queue.records.isEmpty() && !settings.isOrdered()) {
        commits.read(queue.partition, queue.next());
      }
    }
    pairs.afterPoll();
  }

  private Duration longestSlice() {
    boolean isBusy = publisher.isBusy() || commits.isBehind() || pairs.isBehind();
    long sliceMs = (isBusy ? Publisher.TICK : IDLE_SLICE).toMillis();
    if (!inbox.waiting().isEmpty()) {
      sliceMs = Math.min(Math.min(sliceMs, WAITING_SLICE.toMillis()), outcomes.takeWaitMs());
    }
    return Duration.ofMillis(sliceMs);
  }

  /** If a topic cannot be prepared, the whole poll is read again. */
  private void prepareTopicsOf(ConsumerRecords<byte[], byte[]> polled) {
    try {
      for (TopicPartition partition : polled.partitions()) {
        if (polled.records(partition).stream().anyMatch(raw -> !settings.shouldSkip(raw))) {
          subscription.beforeReading(partition.topic());
        }
      }
    } catch (RuntimeException e) {
      for (TopicPartition partition : polled.partitions()) {
        polled.records(partition).stream()
            .findFirst()
            .ifPresent(first -> consumer.seek(partition, first.offset()));
      }
      throw e;
    }
  }

  static OffsetAndMetadata after(ConsumerRecord<?, ?> record) {
    return new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), "");
  }
}
