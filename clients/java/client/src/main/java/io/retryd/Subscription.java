package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;

/**
 * Makes a consumer read what the application asked for, and every own topic of those sources that
 * exists or comes to exist. A missing one is watched for, since subscribing might auto-create it.
 */
final class Subscription {
  private static final long LOOK_UP_INTERVAL_NS = Duration.ofSeconds(5).toNanos();

  private final Retryd settings;
  private final Cluster cluster;
  private final Consumer<?, ?> consumer;
  private final Assignment assignment;
  private final Set<String> sources = new HashSet<>();
  private final Set<String> prepared = new HashSet<>();
  private final Set<String> withOwnTopic = new LinkedHashSet<>();
  private final Map<String, Future<?>> lookUps = new HashMap<>();

  /** With assigned partitions: the partitions of the own topic that go with each. */
  private final Map<TopicPartition, List<TopicPartition>> companions = new HashMap<>();

  private Runnable apply = () -> {};
  private long nextLookUpNs;

  Subscription(Retryd settings, Cluster cluster, Consumer<?, ?> consumer, Assignment assignment) {
    this.settings = settings;
    this.cluster = cluster;
    this.consumer = consumer;
    this.assignment = assignment;
  }

  void toTopics(List<String> topics, ConsumerRebalanceListener listener) {
    start(
        topics,
        () -> {
          List<String> all = Stream.concat(topics.stream(), ownTopics()).distinct().toList();
          consumer.subscribe(all, assignment.notifying(listener));
        });
  }

  void toPattern(Pattern pattern, ConsumerRebalanceListener listener) {
    // A pattern may match other groups' own topics. Were each given an own topic in turn, two
    // groups would never stop creating them. Only a record for this group shows one to be a source.
    start(
        consumer.listTopics().keySet().stream()
            .filter(pattern.asMatchPredicate())
            .filter(topic -> !topic.endsWith(".retry"))
            .toList(),
        () -> {
          String own = ownTopics().map(t -> "|" + Pattern.quote(t)).collect(Collectors.joining());
          Pattern wider = Pattern.compile(pattern.pattern() + own, pattern.flags());
          consumer.subscribe(wider, assignment.notifying(listener));
        });
  }

  void toPartitions(List<TopicPartition> partitions) {
    List<String> topics = partitions.stream().map(TopicPartition::topic).distinct().toList();
    for (String topic : topics) {
      if (settings.usesOwnTopic() && !partitions.containsAll(partitionsOf(topic))) {
        throw new IllegalArgumentException(
            ("only some partitions of %s are assigned, but a retry may return to any partition of"
                    + " the group's own topic: subscribe, assign them all, or use %s")
                .formatted(topic, Topics.CHOOSE_ORIGINAL));
      }
    }
    start(topics, () -> assign(partitions));
  }

  void end() {
    sources.clear();
    prepared.clear();
    withOwnTopic.clear();
    lookUps.clear();
    companions.clear();
    apply = () -> {};
  }

  /** Call before the application gets a record of this topic, which may be new. Can block. */
  void beforeReading(String topic) {
    if (!prepared.contains(topic) && prepare(topic)) {
      apply.run();
    }
  }

  /** Takes up the own topics that have appeared. Blocks only then. */
  void serve() {
    if (nextLookUpNs - System.nanoTime() <= 0 && lookUps.isEmpty()) {
      nextLookUpNs = System.nanoTime() + LOOK_UP_INTERVAL_NS;
      consumer.assignment().forEach(partition -> sources.add(partition.topic()));
      List<String> watched =
          sources.stream()
              .filter(source -> !withOwnTopic.contains(source) && !settings.isOwnTopic(source))
              .map(settings::ownTopic)
              .filter(Topics::isLegalName)
              .toList();
      if (!watched.isEmpty()) {
        lookUps.putAll(cluster.lookUp(watched));
      }
    }
    if (!lookUps.isEmpty() && lookUps.values().stream().allMatch(Future::isDone)) {
      List<String> found =
          sources.stream().filter(each -> succeeded(lookUps.get(settings.ownTopic(each)))).toList();
      lookUps.clear();
      found.stream().filter(each -> !settings.isOwnTopic(each)).forEach(this::takeUp);
    }
  }

  boolean readsOwnTopicOf(String source) {
    return withOwnTopic.contains(source);
  }

  /** These partitions, and the own topic's that are paused and resumed with them. */
  List<TopicPartition> withCompanions(Collection<TopicPartition> partitions) {
    List<TopicPartition> all = new ArrayList<>(partitions);
    partitions.forEach(each -> all.addAll(companions.getOrDefault(each, List.of())));
    return all;
  }

  private void start(Collection<String> topics, Runnable apply) {
    end();
    topics.forEach(this::prepare);
    this.apply = apply;
    nextLookUpNs = System.nanoTime() + LOOK_UP_INTERVAL_NS;
    apply.run();
  }

  /** Whether there is now one more own topic to read. */
  private boolean prepare(String source) {
    if (settings.isOwnTopic(source)) {
      prepared.add(source);
      return false;
    }
    sources.add(source);
    boolean exists = cluster.prepare(source);
    boolean hasOwn = (exists && settings.usesOwnTopic()) || cluster.hasOwnTopic(source);
    if (hasOwn) {
      cluster.mendOwnTopic(source);
    }
    if (hasOwn && settings.isOrdered()) {
      cluster.matchPartitions(source);
    }
    if (exists) {
      prepared.add(source);
    }
    return hasOwn && withOwnTopic.add(source);
  }

  /** Whatever its settings are, reading it loses less than leaving it. */
  private void takeUp(String source) {
    if (withOwnTopic.add(source)) {
      Retryd.LOG.info("Now reading {} too", settings.ownTopic(source));
      try {
        apply.run();
      } catch (RuntimeException e) {
        withOwnTopic.remove(source);
        throw e;
      }
    }
    try {
      cluster.mendOwnTopic(source);
    } catch (InterruptException e) {
      throw e;
    } catch (KafkaException e) {
      Retryd.LOG.error("Retries may be lost: {}", e.getMessage());
    }
  }

  private void assign(List<TopicPartition> partitions) {
    companions.clear();
    for (String source : withOwnTopic) {
      int count = Math.max(partitionsOf(source).size(), 1);
      for (TopicPartition own : ownPartitionsOf(source, settings.isOrdered() ? count : 1)) {
        TopicPartition with = new TopicPartition(source, own.partition() % count);
        companions.computeIfAbsent(with, unused -> new ArrayList<>()).add(own);
      }
    }
    assignment.assign(withCompanions(partitions));
    assignment.pause(withCompanions(assignment.pausedByUser()));
  }

  /** The consumer's broker may not have heard of a topic that was just created or grown. */
  private List<TopicPartition> ownPartitionsOf(String source, int atLeast) {
    String own = settings.ownTopic(source);
    return Topics.awaitPresent(
            () -> Stream.of(partitionsOf(own)).filter(p -> p.size() >= atLeast).findAny())
        .orElseThrow(() -> new KafkaException("cannot find the partitions of " + own));
  }

  private List<TopicPartition> partitionsOf(String topic) {
    List<PartitionInfo> found = consumer.partitionsFor(topic);
    return found.stream().map(each -> new TopicPartition(topic, each.partition())).toList();
  }

  private Stream<String> ownTopics() {
    return withOwnTopic.stream().map(settings::ownTopic);
  }

  private static boolean succeeded(Future<?> done) {
    try {
      if (done != null) {
        Topics.await(done);
      }
      return done != null;
    } catch (ExecutionException missingOrForbidden) {
      return false;
    }
  }
}
