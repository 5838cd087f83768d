package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serializer;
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
  final long patienceMs;
  final OnDead onDead;
  final Tracing tracing;
  private final boolean isOrdered;
  private final Map<Class<? extends Throwable>, String> unavailable;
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
    unavailable = Map.copyOf(builder.unavailable);
    patienceMs = builder.patienceMs;
    isOrdered = builder.isOrdered;
    onDead = builder.onDead;
    if (isOrdered && !usesOwnTopic()) {
      throw new IllegalArgumentException(
          "ordered needs the group's own topic as the destination, not the original topic");
    }
    metrics = builder.metrics;
    tracing = builder.tracing != null ? builder.tracing : globalTracing();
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
   * Opens a producer of scheduled records. The group and the policy play no part in it.
   *
   * @param config Kafka's connection and security settings
   * @param keys closed with the scheduler
   * @param values closed with the scheduler
   */
  public <K, V> Scheduler<K, V> scheduler(
      Map<String, ?> config, Serializer<K> keys, Serializer<V> values) {
    return new Scheduler<>(this, config, keys, values);
  }

  /** Whether consumers keep order within a key. */
  public boolean isOrdered() {
    return isOrdered;
  }

  /**
   * Runs the start-up checks and creates the group's own topics, for a plain KafkaConsumer.
   *
   * @return the topics to subscribe to: these, then the group's own that exist
   */
  public List<String> prepare(Admin admin, Collection<String> topics) {
    refuseOrdered();
    return new Topics(this, admin).prepareAll(topics);
  }

  /** Whether a plain KafkaConsumer's record is another group's redelivery, or a marker. */
  public boolean shouldSkip(ConsumerRecord<byte[], byte[]> record) {
    return Reading.of(this, record).needsNoCall();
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
    refuseOrdered();
    Reading reading = Reading.of(this, record);
    return Wrappers.wrap(reading, judge(error), System.currentTimeMillis(), reading.place())
        .record();
  }

  /**
   * The receipt that a plain KafkaConsumer's record asks for, if any. Send it before the wrapper,
   * without waiting, also for a record that is skipped.
   *
   * @param error null unless the record has failed
   */
  public Optional<ProducerRecord<byte[], byte[]>> receipt(
      ConsumerRecord<byte[], byte[]> record, Throwable error) {
    refuseOrdered();
    Verdict failure = error == null ? null : judge(error);
    long nowMs = System.currentTimeMillis();
    return Optional.ofNullable(
        KeyOrder.NONE.conclude(Reading.of(this, record), failure, nowMs).receipt());
  }

  private void refuseOrdered() {
    if (isOrdered) {
      throw new IllegalStateException("ordered needs a RetryConsumer, not a plain KafkaConsumer");
    }
  }

  Verdict judge(Throwable error) {
    return Verdict.of(error, neverRetry, unavailable);
  }

  String shortestTier() {
    return tiers.firstEntry().getValue();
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

  String sourceOf(String ownTopic) {
    return ownTopic.substring(0, ownTopic.length() - ownTopicSuffix.length());
  }

  void report(Event.Kind kind, Delivery<?, ?> delivery, String reason) {
    try {
      metrics.accept(new Event(kind, delivery, reason));
    } catch (RuntimeException e) {
      LOG.warn("The metrics hook failed on {}: {}", kind, delivery, e);
    }
  }

  void reportPublished(Delivery<?, ?> delivery, Outgoing wrapper) {
    String topic = wrapper.record().topic();
    String error = wrapper.errorType();
    switch (wrapper.kind()) {
      case DEAD -> LOG.warn("Dead letter on {} after {}: {}", topic, error, delivery);
      case RETRIED -> LOG.info("Retrying via {} after {}: {}", topic, error, delivery);
      case UNAVAILABLE -> LOG.info("Waiting out an outage after {}: {}", error, delivery);
      default -> LOG.debug("Waiting behind an earlier record of its key: {}", delivery);
    }
    report(wrapper.kind(), delivery, "");
  }

  private static Tracing globalTracing() {
    try {
      Class.forName("io.opentelemetry.api.GlobalOpenTelemetry");
      return new OpenTelemetryTracing();
    } catch (ClassNotFoundException absent) {
      return Tracing.NONE;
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
    private final Map<Class<? extends Throwable>, String> unavailable = new HashMap<>();
    private long patienceMs = Duration.ofHours(24).toMillis();
    private boolean isOrdered;
    private Tracing tracing;
    private OnDead onDead = OnDead.BLOCK;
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

    /** Takes an error of this type, or one caused by it, to say that no record can succeed. */
    public Builder unavailable(Class<? extends Throwable> type) {
      return unavailable(type, "");
    }

    /** Takes an error of this type, or one caused by it, to say that this dependency is down. */
    public Builder unavailable(Class<? extends Throwable> type, String dependency) {
      unavailable.put(
          Objects.requireNonNull(type, "type"), Objects.requireNonNull(dependency, "dependency"));
      return this;
    }

    /** How long a record may wait out an outage before it spends retries. 24 hours by default. */
    public Builder patience(Duration patience) {
      if (patience.isNegative()) {
        throw new IllegalArgumentException("the patience cannot be negative: " + patience);
      }
      patienceMs = TimeUnit.MILLISECONDS.convert(patience);
      return this;
    }

    /** Whether a record waits until every earlier record of its key is finished. */
    public Builder ordered(boolean isOrdered) {
      this.isOrdered = isOrdered;
      return this;
    }

    /** What a dead letter does to the later records of its key. */
    public Builder onDead(OnDead onDead) {
      this.onDead = Objects.requireNonNull(onDead, "onDead");
      return this;
    }

    /** Calls the hook for every event, on the consumer's thread. What it throws is only logged. */
    public Builder metrics(java.util.function.Consumer<Event> hook) {
      metrics = Objects.requireNonNull(hook, "hook");
      return this;
    }

    /** In place of the global OpenTelemetry, which is used if that is on the class path. */
    public Builder tracing(Tracing tracing) {
      this.tracing = Objects.requireNonNull(tracing, "tracing");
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
