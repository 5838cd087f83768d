package io.retryd;

import static org.apache.kafka.common.config.TopicConfig.CLEANUP_POLICY_COMPACT;
import static org.apache.kafka.common.config.TopicConfig.CLEANUP_POLICY_CONFIG;
import static org.apache.kafka.common.config.TopicConfig.CLEANUP_POLICY_DELETE;
import static org.apache.kafka.common.config.TopicConfig.MAX_MESSAGE_BYTES_CONFIG;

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
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** The start-up checks on source topics, and the creation of the group's own. Blocks. */
record Topics(Retryd settings, Admin admin) {
  private static final Pattern LEGAL_NAME = Pattern.compile("(?!\\.\\.?$)[a-zA-Z0-9._-]{1,249}");
  private static final long HEADROOM_BYTES = 64 * 1024;
  private static final Duration SOURCE_GRACE = Duration.ofSeconds(5);
  private static final Duration POLL_DELAY = Duration.ofMillis(100);

  static void checkName(String role, String topic) {
    if (!LEGAL_NAME.matcher(topic).matches()) {
      throw new IllegalArgumentException(
          "%s \"%s\" is not a valid topic name: Kafka allows up to 249 of a-z A-Z 0-9 . _ -"
              .formatted(role, topic));
    }
  }

  static Future<TopicDescription> describe(Admin admin, String topic) {
    return admin.describeTopics(List.of(topic)).topicNameValues().get(topic);
  }

  List<String> prepare(Collection<String> sources) {
    Set<String> topics = new LinkedHashSet<>(sources);
    for (String source : sources) {
      if (settings.usesOwnTopic()) {
        String own = settings.ownTopic(source);
        checkName("the group's own topic", own);
        createOrVerify(own, source);
        topics.add(own);
      } else if (configOf(source).filter(Topics::isCompacted).isPresent()) {
        throw new KafkaException(
            source
                + " is compacted, so a late retry on it would overwrite a newer value. Use the"
                + " group's own topic: policy.to(Policy.Destination.OWN_TOPIC)");
      }
    }
    return List.copyOf(topics);
  }

  private void createOrVerify(String own, String source) {
    if (partitionsOf(own).isEmpty() && create(own, source)) {
      return;
    }
    if (configOf(own).filter(Topics::isCompacted).isPresent()) {
      throw new KafkaException(
          "the group's own topic %s is compacted and would drop retries: set cleanup.policy=delete"
              .formatted(own));
    }
  }

  /** False if another member was first. */
  private boolean create(String own, String source) {
    Optional<Integer> partitions = awaitSource(source);
    if (partitions.isEmpty()) {
      throw new KafkaException(
          "cannot create the group's own topic " + own + ": " + source + " does not exist");
    }
    Map<String, String> config = new HashMap<>();
    config.put(CLEANUP_POLICY_CONFIG, CLEANUP_POLICY_DELETE);
    configOf(source)
        .map(found -> Long.parseLong(found.get(MAX_MESSAGE_BYTES_CONFIG).value()))
        .map(bytes -> Math.min(bytes + HEADROOM_BYTES, Integer.MAX_VALUE))
        .ifPresent(bytes -> config.put(MAX_MESSAGE_BYTES_CONFIG, bytes.toString()));
    NewTopic topic = new NewTopic(own, partitions, Optional.empty()).configs(config);
    try {
      await(admin.createTopics(List.of(topic)).all());
      return true;
    } catch (ExecutionException e) {
      if (e.getCause() instanceof TopicExistsException) {
        return false;
      }
      throw failure("create the group's own topic " + own, e);
    }
  }

  /** Brokers learn of a topic a moment after its creation. */
  private Optional<Integer> awaitSource(String source) {
    long started = System.nanoTime();
    Optional<Integer> partitions = partitionsOf(source);
    while (partitions.isEmpty() && System.nanoTime() - started < SOURCE_GRACE.toNanos()) {
      LockSupport.parkNanos(POLL_DELAY.toNanos());
      partitions = partitionsOf(source);
    }
    return partitions;
  }

  private Optional<Integer> partitionsOf(String topic) {
    try {
      return Optional.of(await(describe(admin, topic)).partitions().size());
    } catch (ExecutionException e) {
      if (e.getCause() instanceof UnknownTopicOrPartitionException) {
        return Optional.empty();
      }
      throw failure("describe " + topic, e);
    }
  }

  /** Empty, after a warning, if the topic is missing or its settings may not be read. */
  private Optional<Config> configOf(String topic) {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    try {
      return Optional.of(await(admin.describeConfigs(List.of(resource)).values().get(resource)));
    } catch (ExecutionException e) {
      if (e.getCause() instanceof AuthorizationException
          || e.getCause() instanceof UnknownTopicOrPartitionException) {
        Retryd.LOG.warn("Cannot check the settings of {}: {}", topic, e.getMessage());
        return Optional.empty();
      }
      throw failure("read the settings of " + topic, e);
    }
  }

  private static boolean isCompacted(Config config) {
    return config.get(CLEANUP_POLICY_CONFIG).value().contains(CLEANUP_POLICY_COMPACT);
  }

  private static KafkaException failure(String action, ExecutionException e) {
    return new KafkaException("cannot " + action + ": " + e.getCause(), e.getCause());
  }

  static <T> T await(Future<T> future) throws ExecutionException {
    try {
      return future.get();
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }
}
