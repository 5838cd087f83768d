package io.retryd;

import static io.retryd.OwnTopicSettings.HEADROOM_BYTES;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.InvalidPartitionsException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** The checks on source topics, and the creation and mending of the group's own. */
record Topics(Retryd settings, Admin admin) implements Cluster {
  static final String CHOOSE_ORIGINAL = "policy.to(Policy.Destination.ORIGINAL_TOPIC)";

  private static final Pattern LEGAL_NAME = Pattern.compile("(?!\\.\\.?$)[a-zA-Z0-9._-]{1,249}");
  private static final Duration NEW_TOPIC_GRACE = Duration.ofSeconds(5);
  private static final Duration CREATED_TOPIC_GRACE = Duration.ofSeconds(30);
  private static final Duration POLL_DELAY = Duration.ofMillis(100);

  static boolean isLegalName(String topic) {
    return LEGAL_NAME.matcher(topic).matches();
  }

  static void checkName(String role, String topic) {
    if (!isLegalName(topic)) {
      throw new IllegalArgumentException(
          "%s \"%s\" is not a valid topic name: Kafka allows up to 249 of a-z A-Z 0-9 . _ -"
              .formatted(role, topic));
    }
  }

  static Future<TopicDescription> describe(Admin admin, String topic) {
    return admin.describeTopics(List.of(topic)).topicNameValues().get(topic);
  }

  /** For a consumer that will not ask again, so the own topic cannot wait for its source. */
  List<String> prepareAll(Collection<String> sources) {
    Set<String> topics = new LinkedHashSet<>(sources);
    for (String source : sources.stream().filter(each -> !settings.isOwnTopic(each)).toList()) {
      if (settings.usesOwnTopic()) {
        checkName("the group's own topic", settings.ownTopic(source));
        if (awaitPresent(() -> partitionsOf(source), NEW_TOPIC_GRACE).isEmpty()) {
          throw new KafkaException(
              "cannot create the group's own topic: " + source + " does not exist");
        }
      }
      if ((prepare(source) && settings.usesOwnTopic()) || hasOwnTopic(source)) {
        mendOwnTopic(source);
        topics.add(settings.ownTopic(source));
      }
    }
    return List.copyOf(topics);
  }

  @Override
  public boolean prepare(String source) {
    String own = settings.ownTopic(source);
    if (settings.usesOwnTopic()) {
      checkName("the group's own topic", own);
    }
    Optional<Integer> partitions = partitionsOf(source);
    if (partitions.isEmpty()) {
      Retryd.LOG.warn("The topic {} does not exist yet", source);
    } else if (!settings.usesOwnTopic()) {
      refuseCompacted(source);
    } else if (partitionsOf(own).isEmpty()) {
      create(own, partitions.get(), configOf(source).orElse(Map.of()));
    }
    return partitions.isPresent();
  }

  @Override
  public boolean hasOwnTopic(String source) {
    String own = settings.ownTopic(source);
    try {
      return isLegalName(own) && partitionsOf(own).isPresent();
    } catch (KafkaException e) {
      if (e.getCause() instanceof AuthorizationException && !settings.usesOwnTopic()) {
        return false;
      }
      throw e;
    }
  }

  @Override
  public void mendOwnTopic(String source) {
    String own = settings.ownTopic(source);
    Map<String, String> theirs = configOf(source).orElse(Map.of());
    Map<String, String> ours =
        awaitPresent(() -> configOf(own))
            .orElseThrow(() -> new KafkaException("the group's own topic " + own + " is gone"));
    alter(own, OwnTopicSettings.toKeepRetries(theirs, ours), "could delete waiting retries");
    tryAlter(own, OwnTopicSettings.unreported(ours), "has unreported settings");
    String fault = "has no room for the largest retry";
    if (!tryAlter(own, OwnTopicSettings.toFitRetries(theirs, ours, HEADROOM_BYTES), fault)) {
      tryAlter(own, OwnTopicSettings.toFitRetries(theirs, ours, 0), fault);
    }
  }

  private boolean tryAlter(String own, Map<String, String> changes, String fault) {
    try {
      alter(own, changes, fault);
      return true;
    } catch (InterruptException e) {
      throw e;
    } catch (KafkaException e) {
      Retryd.LOG.warn(e.getMessage());
      return false;
    }
  }

  @Override
  public void matchPartitions(String source) {
    String own = settings.ownTopic(source);
    // In this order, another member's growing of the own topic cannot look like a surplus.
    Optional<Integer> ours = awaitPresent(() -> partitionsOf(own));
    Optional<Integer> theirs = partitionsOf(source);
    if (ours.isEmpty() || theirs.isEmpty() || ours.equals(theirs)) {
      return;
    }
    String fault =
        "ordered needs as many partitions in %s as in %s, which have %d and %d"
            .formatted(own, source, ours.get(), theirs.get());
    String remedy =
        "Run: kafka-topics.sh --bootstrap-server BROKERS --alter --topic %s --partitions %d";
    if (ours.get() > theirs.get()) {
      throw new KafkaException(fault + ". " + remedy.formatted(source, ours.get()));
    }
    try {
      await(admin.createPartitions(Map.of(own, NewPartitions.increaseTo(theirs.get()))).all());
      Retryd.LOG.info("Gave the group's own topic {} {} partitions", own, theirs.get());
    } catch (ExecutionException e) {
      if (!(e.getCause() instanceof InvalidPartitionsException)) { // Another member was first.
        throw new KafkaException(
            fault + ": " + e.getCause() + ". " + remedy.formatted(own, theirs.get()), e.getCause());
      }
    }
  }

  @Override
  public Map<String, ? extends Future<?>> lookUp(Collection<String> topics) {
    return admin.describeTopics(topics).topicNameValues();
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }

  private void refuseCompacted(String source) {
    try {
      if (configOf(source).filter(OwnTopicSettings::isCompacted).isEmpty()) {
        return;
      }
    } catch (KafkaException e) {
      if (!(e.getCause() instanceof AuthorizationException)) {
        throw e;
      }
      Retryd.LOG.warn("Compaction is not checked: {}", e.getMessage());
      return;
    }
    throw new KafkaException(
        source
            + " is compacted, so a late retry on it would overwrite a newer value. Use the"
            + " group's own topic, which is the default destination");
  }

  private void create(String own, int partitions, Map<String, String> source) {
    Map<String, String> unset = OwnTopicSettings.UNSET;
    Map<String, String> wanted = new HashMap<>(OwnTopicSettings.toKeepRetries(source, unset));
    wanted.putAll(OwnTopicSettings.toFitRetries(source, unset, HEADROOM_BYTES));
    Throwable error = tryCreate(own, partitions, wanted);
    // A managed service may cap the size at the source's.
    if (error instanceof PolicyViolationException
        || error instanceof InvalidConfigurationException) {
      wanted.putAll(OwnTopicSettings.toFitRetries(source, unset, 0));
      error = tryCreate(own, partitions, wanted);
    }
    if (error != null && !(error instanceof TopicExistsException)) { // Another member was first.
      throw failure("create the group's own topic " + own + " with " + wanted, error);
    }
  }

  private Throwable tryCreate(String topic, int partitions, Map<String, String> config) {
    NewTopic request = new NewTopic(topic, Optional.of(partitions), Optional.empty());
    try {
      await(admin.createTopics(List.of(request.configs(config))).all());
      return null;
    } catch (ExecutionException e) {
      return e.getCause();
    }
  }

  private void alter(String own, Map<String, String> changes, String fault) {
    if (changes.isEmpty()) {
      return;
    }
    String text = changes.entrySet().stream().map(Object::toString).collect(joining(","));
    List<AlterConfigOp> steps =
        changes.entrySet().stream()
            .map(change -> new ConfigEntry(change.getKey(), change.getValue()))
            .map(entry -> new AlterConfigOp(entry, AlterConfigOp.OpType.SET))
            .toList();
    try {
      await(admin.incrementalAlterConfigs(Map.of(resource(own), steps)).all());
      Retryd.LOG.info("Set {} on the group's own topic {}", text, own);
    } catch (ExecutionException e) {
      throw new KafkaException(
          ("the group's own topic %s %s, and cannot be mended: %s. Run: kafka-configs.sh"
                  + " --bootstrap-server BROKERS --alter --topic %s --add-config %s")
              .formatted(own, fault, e.getCause(), own, text),
          e.getCause());
    }
  }

  /** For a topic that is known to have been created. A busy broker can be slow to hear of it. */
  static <T> Optional<T> awaitPresent(Supplier<Optional<T>> lookUp) {
    return awaitPresent(lookUp, CREATED_TOPIC_GRACE);
  }

  private static <T> Optional<T> awaitPresent(Supplier<Optional<T>> lookUp, Duration grace) {
    long startNs = System.nanoTime();
    Optional<T> found = lookUp.get();
    while (found.isEmpty() && System.nanoTime() - startNs < grace.toNanos()) {
      LockSupport.parkNanos(POLL_DELAY.toNanos());
      found = lookUp.get();
    }
    return found;
  }

  private Optional<Integer> partitionsOf(String topic) {
    return unlessMissing(describe(admin, topic), "describe " + topic)
        .map(found -> found.partitions().size());
  }

  private Optional<Map<String, String>> configOf(String topic) {
    return unlessMissing(
            admin.describeConfigs(List.of(resource(topic))).values().get(resource(topic)),
            "read the settings of " + topic + ", which takes the right DescribeConfigs")
        .map(
            config ->
                config.entries().stream()
                    .filter(entry -> entry.value() != null)
                    .collect(toMap(ConfigEntry::name, ConfigEntry::value)));
  }

  private static <T> Optional<T> unlessMissing(Future<T> answer, String action) {
    try {
      return Optional.of(await(answer));
    } catch (ExecutionException e) {
      if (e.getCause() instanceof UnknownTopicOrPartitionException) {
        return Optional.empty();
      }
      throw failure(action, e.getCause());
    }
  }

  private static ConfigResource resource(String topic) {
    return new ConfigResource(ConfigResource.Type.TOPIC, topic);
  }

  private static KafkaException failure(String action, Throwable cause) {
    return new KafkaException("cannot " + action + ": " + cause, cause);
  }

  static <T> T await(Future<T> future) throws ExecutionException {
    try {
      return future.get();
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }
}
