package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One consumer group's retry settings, and all that follows from them. Immutable. */
public final class Retryd {
  static final Logger LOG = LoggerFactory.getLogger(Retryd.class);

  final String group;
  final List<Long> delaysMs;
  final NavigableMap<Long, String> tiers = new TreeMap<>(Long::compareUnsigned);
  final String deadLetterTopic;
  final String requestIdHeader;
  private final Policy.Destination destination;
  private final String ownTopicSuffix;
  private final List<Class<? extends Throwable>> neverRetry;
  private final java.util.function.Consumer<Event> metrics;

  private Retryd(Builder builder) {
    group = builder.group;
    ownTopicSuffix = "." + group + ".retry";
    delaysMs = builder.policy.delays().stream().map(Duration::toMillis).toList();
    destination = builder.policy.destination();
    requestIdHeader = builder.requestIdHeader;
    neverRetry = List.copyOf(builder.neverRetry);
    metrics = builder.metrics;
    String prefix = builder.prefix;
    deadLetterTopic = Objects.requireNonNullElse(builder.deadLetterTopic, prefix + "-dlq");
    Topics.checkName("the dead-letter topic", deadLetterTopic);
    Map<Duration, String> standardTiers =
        Map.of(
            Duration.ofMinutes(1), prefix + "-act-00h01m",
            Duration.ofMinutes(5), prefix + "-act-00h05m",
            Duration.ofMinutes(30), prefix + "-act-00h30m",
            Duration.ofHours(1), prefix + "-act-01h00m");
    Objects.requireNonNullElse(builder.tiers, standardTiers).forEach(this::addTier);
  }

  /** Starts from the defaults: the tiered policy, on the topics that begin with "retry". */
  public static Builder builder(String group) {
    return new Builder(group);
  }

  /**
   * Opens a consumer in this group.
   *
   * @param config as for a KafkaConsumer; its connection settings also serve to publish wrappers
   * @param keys null to take key.deserializer from config; closed with the consumer
   * @param values null to take value.deserializer from config; closed with the consumer
   */
  public <K, V> RetryConsumer<K, V> consumer(
      Map<String, ?> config, Deserializer<K> keys, Deserializer<V> values) {
    return consumer(config, keys, values, KafkaConsumer::new);
  }

  /**
   * Opens a consumer in this group, for a framework that makes Kafka's consumers itself.
   *
   * @param open makes the underlying consumer from exactly the settings that it is given
   */
  public <K, V> RetryConsumer<K, V> consumer(
      Map<String, ?> config,
      Deserializer<K> keys,
      Deserializer<V> values,
      Function<Map<String, Object>, Consumer<byte[], byte[]>> open) {
    return ConsumerProxy.of(Session.open(this, config, keys, values, open));
  }

  /**
   * Runs the start-up checks and creates the group's own topics, for a plain KafkaConsumer.
   *
   * @return the topics to subscribe to: these, then the group's own that exist
   */
  public List<String> prepare(Admin admin, Collection<String> topics) {
    return new Topics(this, admin).prepareAll(topics);
  }

  /** Whether a plain KafkaConsumer's record is another group's redelivery. */
  public boolean shouldSkip(ConsumerRecord<byte[], byte[]> record) {
    return Reading.of(this, record).isForAnotherGroup();
  }

  /** The attempt, id and origin of a plain KafkaConsumer's record. */
  public Delivery<byte[], byte[]> delivery(ConsumerRecord<byte[], byte[]> record) {
    return Delivery.undecoded(Reading.of(this, record));
  }

  /**
   * What to send with a producer of your own after a plain KafkaConsumer's record has failed. Do
   * not commit past the record until the broker has acknowledged this.
   */
  public ProducerRecord<byte[], byte[]> wrap(
      ConsumerRecord<byte[], byte[]> record, Throwable error) {
    return Wrappers.wrap(Reading.of(this, record), judge(error), System.currentTimeMillis());
  }

  Verdict judge(Throwable error) {
    return Verdict.of(error, neverRetry);
  }

  boolean usesOwnTopic() {
    return destination == Policy.Destination.OWN_TOPIC;
  }

  boolean isOwnTopic(String topic) {
    return topic.endsWith(ownTopicSuffix);
  }

  String ownTopic(String topic) {
    return isOwnTopic(topic) ? topic : topic + ownTopicSuffix;
  }

  void report(Event.Kind kind, Delivery<?, ?> delivery, String reason) {
    try {
      metrics.accept(new Event(kind, delivery, reason));
    } catch (RuntimeException e) {
      LOG.warn("The metrics hook failed on {}: {}", kind, delivery, e);
    }
  }

  void reportPublished(Delivery<?, ?> delivery, String topic, String errorType) {
    if (topic.equals(deadLetterTopic)) {
      LOG.warn("Dead letter on {} after {}: {}", topic, errorType, delivery);
      report(Event.Kind.DEAD, delivery, "");
    } else {
      LOG.info("Retrying via {} after {}: {}", topic, errorType, delivery);
      report(Event.Kind.RETRIED, delivery, "");
    }
  }

  private void addTier(Duration delay, String topic) {
    Topics.checkName("the tier", topic);
    if (tiers.put(Policy.millis(delay), topic) != null) {
      throw new IllegalArgumentException("two tiers have the delay " + delay.toMillis() + " ms");
    }
  }

  /** Collects settings. An invalid one is an IllegalArgumentException, at the latest in build. */
  public static final class Builder {
    private final String group;
    private final List<Class<? extends Throwable>> neverRetry = new ArrayList<>();
    private Policy policy = Policy.TIERED;
    private String prefix = "retry";
    private Map<Duration, String> tiers;
    private String deadLetterTopic;
    private String requestIdHeader = "x-request-id";
    private java.util.function.Consumer<Event> metrics = event -> {};

    private Builder(String group) {
      this.group = required("the consumer group", group);
    }

    /** When and where failed records come back. */
    public Builder policy(Policy policy) {
      this.policy = Objects.requireNonNull(policy, "policy");
      return this;
    }

    /** Replaces "retry" in the names of the tiers and the dead-letter topic. */
    public Builder prefix(String prefix) {
      this.prefix = required("the prefix", prefix);
      return this;
    }

    /** Names the retry topics one by one, each under the shortest delay that it takes. */
    public Builder tiers(Map<Duration, String> tiers) {
      if (tiers.isEmpty()) {
        throw new IllegalArgumentException("at least one tier is required");
      }
      this.tiers = Map.copyOf(tiers);
      return this;
    }

    /** Names the dead-letter topic. */
    public Builder deadLetterTopic(String topic) {
      deadLetterTopic = required("the dead-letter topic", topic);
      return this;
    }

    /** Names the header that carries the request id. */
    public Builder requestIdHeader(String name) {
      requestIdHeader = required("the request-id header", name);
      return this;
    }

    /** Dead-letters a record at once if its error, or a cause of that, is of this type. */
    public Builder neverRetry(Class<? extends Throwable> type) {
      neverRetry.add(Objects.requireNonNull(type, "type"));
      return this;
    }

    /** Calls the hook for every event, on the consumer's thread. What it throws is only logged. */
    public Builder metrics(java.util.function.Consumer<Event> hook) {
      metrics = Objects.requireNonNull(hook, "hook");
      return this;
    }

    /** Checks the settings. Does no I/O. */
    public Retryd build() {
      return new Retryd(this);
    }

    private static String required(String what, String value) {
      if (value == null || value.isEmpty()) {
        throw new IllegalArgumentException(what + " is required");
      }
      return value;
    }
  }
}
