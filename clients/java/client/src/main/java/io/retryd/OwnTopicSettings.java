package io.retryd;

import static org.apache.kafka.common.config.TopicConfig.CLEANUP_POLICY_COMPACT;
import static org.apache.kafka.common.config.TopicConfig.CLEANUP_POLICY_CONFIG;
import static org.apache.kafka.common.config.TopicConfig.CLEANUP_POLICY_DELETE;
import static org.apache.kafka.common.config.TopicConfig.MAX_MESSAGE_BYTES_CONFIG;
import static org.apache.kafka.common.config.TopicConfig.RETENTION_BYTES_CONFIG;
import static org.apache.kafka.common.config.TopicConfig.RETENTION_MS_CONFIG;

import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;

/** Decides which of an own topic's settings fall short, and what they must become. No I/O. */
final class OwnTopicSettings {
  /** What a topic is taken to have before its creation, so that every setting is given. */
  static final Map<String, String> UNSET =
      Map.of(CLEANUP_POLICY_CONFIG, CLEANUP_POLICY_COMPACT, RETENTION_BYTES_CONFIG, "0");

  static final long HEADROOM_BYTES = 64 * 1024;

  private static final long MIN_RETENTION_MS = Duration.ofDays(14).toMillis();

  private OwnTopicSettings() {}

  /** The changes without which a waiting retry could be deleted. */
  static Map<String, String> toKeepRetries(Map<String, String> source, Map<String, String> own) {
    Map<String, String> changes = new TreeMap<>();
    long neededMs = Math.max(limit(source, RETENTION_MS_CONFIG), MIN_RETENTION_MS);
    if (limit(own, RETENTION_MS_CONFIG) < neededMs) {
      changes.put(RETENTION_MS_CONFIG, String.valueOf(neededMs == Long.MAX_VALUE ? -1 : neededMs));
    }
    if (own.containsKey(RETENTION_BYTES_CONFIG)
        && limit(own, RETENTION_BYTES_CONFIG) < Long.MAX_VALUE) {
      changes.put(RETENTION_BYTES_CONFIG, "-1");
    }
    if (isCompacted(own)) {
      changes.put(CLEANUP_POLICY_CONFIG, CLEANUP_POLICY_DELETE);
    }
    return changes;
  }

  /** The change without which the source's largest record would not fit with retryd's headers. */
  static Map<String, String> toFitRetries(
      Map<String, String> source, Map<String, String> own, long headroomBytes) {
    long sourceBytes = Math.min(limit(source, MAX_MESSAGE_BYTES_CONFIG), Integer.MAX_VALUE);
    long neededBytes = Math.min(sourceBytes + headroomBytes, Integer.MAX_VALUE);
    return sourceBytes > 0 && limit(own, MAX_MESSAGE_BYTES_CONFIG) < neededBytes
        ? Map.of(MAX_MESSAGE_BYTES_CONFIG, String.valueOf(neededBytes))
        : Map.of();
  }

  /** What it should have where the broker does not say what it has. */
  static Map<String, String> unreported(Map<String, String> own) {
    Map<String, String> changes =
        new TreeMap<>(
            Map.of(CLEANUP_POLICY_CONFIG, CLEANUP_POLICY_DELETE, RETENTION_BYTES_CONFIG, "-1"));
    changes.keySet().removeAll(own.keySet());
    return changes;
  }

  static boolean isCompacted(Map<String, String> config) {
    return config.getOrDefault(CLEANUP_POLICY_CONFIG, "").contains(CLEANUP_POLICY_COMPACT);
  }

  /** Kafka's -1 for no limit becomes the largest. One that the broker does not report is 0. */
  private static long limit(Map<String, String> config, String name) {
    long value = Long.parseLong(config.getOrDefault(name, "0").trim());
    return value < 0 ? Long.MAX_VALUE : value;
  }
}
