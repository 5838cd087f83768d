package io.retryd;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Derives the settings of the three Kafka clients from the user's consumer settings. */
final class Configs {
  private Configs() {}

  static Map<String, Object> consumer(Map<String, ?> user, Retryd settings) {
    String group = settings.group;
    Map<String, Object> config = new HashMap<>(user);
    Object otherGroup = config.put(ConsumerConfig.GROUP_ID_CONFIG, group);
    if (otherGroup != null && !otherGroup.equals(group)) {
      throw new IllegalArgumentException(
          "group.id is \"" + otherGroup + "\", but Retryd was built for \"" + group + "\"");
    }
    Object autoCommit = config.put(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, false);
    if (Boolean.parseBoolean(String.valueOf(autoCommit).trim())) {
      throw new IllegalArgumentException(
          "enable.auto.commit=true would commit a failed record before its wrapper is safe");
    }
    config.put(ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG, ByteArrayDeserializer.class);
    config.put(ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG, ByteArrayDeserializer.class);
    if (settings.isOrdered()) {
      keepPairsTogether(config);
    }
    return config;
  }

  /** For settings that Kafka's consumer has accepted. */
  static Optional<Duration> commitInterval(Map<String, ?> user) {
    return Optional.ofNullable(user.get(ConsumerConfig.AUTO_COMMIT_INTERVAL_MS_CONFIG))
        .map(given -> Duration.ofMillis(Long.parseLong(given.toString().trim())));
  }

  /** Only a range assignor gives one member the same partition of two topics. */
  private static void keepPairsTogether(Map<String, Object> config) {
    String protocol = String.valueOf(config.get(ConsumerConfig.GROUP_PROTOCOL_CONFIG)).trim();
    boolean isRemote = protocol.equalsIgnoreCase("consumer");
    String name =
        isRemote
            ? ConsumerConfig.GROUP_REMOTE_ASSIGNOR_CONFIG
            : ConsumerConfig.PARTITION_ASSIGNMENT_STRATEGY_CONFIG;
    String range = isRemote ? "range" : RangeAssignor.class.getName();
    Object given = config.put(name, range);
    // It may be a text, a class or a list of either.
    if (given != null && !List.of(given.toString().split("[\\[\\],\\s]+")).contains(range)) {
      throw new IllegalArgumentException(
          ("%s=%s could assign a partition and its retries to different consumers, so it cannot be"
                  + " used with ordered: leave it out, or use %s")
              .formatted(name, given, range));
    }
    // When partitions are added, pairs are split until the group hears that the own topic grew.
    config.putIfAbsent(ConsumerConfig.METADATA_MAX_AGE_CONFIG, 5000);
  }

  /** Keeps the connection settings, and those unknown to Kafka, which a login plug-in may read. */
  static Map<String, Object> admin(Map<String, ?> user) {
    Set<String> shared = AdminClientConfig.configNames();
    Set<String> consumers = ConsumerConfig.configNames();
    Set<String> producers = ProducerConfig.configNames();
    Map<String, Object> config = new HashMap<>(user);
    config
        .keySet()
        .removeIf(
            key -> !shared.contains(key) && (consumers.contains(key) || producers.contains(key)));
    config.computeIfPresent(AdminClientConfig.CLIENT_ID_CONFIG, (key, id) -> id + "-retryd");
    config.put(AdminClientConfig.RETRIES_CONFIG, Integer.MAX_VALUE);
    config.put(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG, 20_000);
    config.put(AdminClientConfig.DEFAULT_API_TIMEOUT_MS_CONFIG, 30_000);
    return config;
  }

  static Map<String, Object> producer(Map<String, ?> user, Compression compression) {
    Map<String, Object> config = admin(user);
    config.put(ProducerConfig.KEY_SERIALIZER_CLASS_CONFIG, ByteArraySerializer.class);
    config.put(ProducerConfig.VALUE_SERIALIZER_CLASS_CONFIG, ByteArraySerializer.class);
    config.put(ProducerConfig.ACKS_CONFIG, "all");
    config.put(ProducerConfig.ENABLE_IDEMPOTENCE_CONFIG, true);
    // Older clients split a refused batch for ever if this is above the topic's limit. A retry
    // topic has this much beyond the largest record.
    config.put(ProducerConfig.BATCH_SIZE_CONFIG, 64 * 1024);
    config.put(ProducerConfig.LINGER_MS_CONFIG, 5);
    config.put(ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG, 30_000);
    // A send must never hold up the consumer's thread, nor find its metadata expired.
    config.put(ProducerConfig.MAX_BLOCK_MS_CONFIG, 0);
    config.put(ProducerConfig.METADATA_MAX_IDLE_CONFIG, Integer.MAX_VALUE);
    // The broker decides what is too large, and Publisher bounds the memory.
    config.put(ProducerConfig.MAX_REQUEST_SIZE_CONFIG, Integer.MAX_VALUE);
    config.put(ProducerConfig.BUFFER_MEMORY_CONFIG, Integer.MAX_VALUE);
    if (compression == Compression.USUAL) {
      config.put(ProducerConfig.COMPRESSION_TYPE_CONFIG, "lz4");
      user.keySet().stream()
          .filter(key -> key.startsWith("compression."))
          .forEach(key -> config.put(key, user.get(key)));
      return config;
    }
    config.computeIfPresent(ProducerConfig.CLIENT_ID_CONFIG, (key, id) -> id + "-" + compression);
    switch (compression) {
      case STRONGEST_ZSTD -> squeeze(config, "zstd", 19); // Higher levels take hundreds of MiB.
      case STRONGEST_GZIP -> squeeze(config, "gzip", 9);
      default -> config.put(ProducerConfig.COMPRESSION_TYPE_CONFIG, "none");
    }
    return config;
  }

  /** For TransactionalSender, which blocks. */
  static Map<String, Object> transactional(
      Map<String, ?> user, Compression compression, String id) {
    Map<String, Object> config = producer(user, compression);
    config.put(ProducerConfig.CLIENT_ID_CONFIG, id);
    config.put(ProducerConfig.TRANSACTIONAL_ID_CONFIG, id);
    // After a crash, retryd cannot read past the open transaction for this long.
    config.put(ProducerConfig.TRANSACTION_TIMEOUT_CONFIG, 10_000);
    config.put(ProducerConfig.LINGER_MS_CONFIG, 0);
    config.put(ProducerConfig.MAX_BLOCK_MS_CONFIG, 30_000);
    return config;
  }

  /** For Squeezer, whose thread may block. */
  private static void squeeze(Map<String, Object> config, String codec, int level) {
    config.put(ProducerConfig.COMPRESSION_TYPE_CONFIG, codec);
    config.put("compression." + codec + ".level", level);
    // The time to compress counts against it, and that is long on a machine short of CPU.
    config.put(ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG, 120_000);
    config.put(ProducerConfig.LINGER_MS_CONFIG, 0);
    config.put(ProducerConfig.MAX_BLOCK_MS_CONFIG, 30_000);
  }
}
