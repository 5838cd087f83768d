package io.retryd.bench;

import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The Kafka settings that all contestants share. */
final class Settings {
  private Settings() {}

  static Map<String, Object> consumer(String brokers, String group) {
    return new HashMap<>(
        Map.of(
            "bootstrap.servers",
            brokers,
            "group.id",
            group,
            "auto.offset.reset",
            "earliest",
            "enable.auto.commit",
            false,
            "key.deserializer",
            ByteArrayDeserializer.class,
            "value.deserializer",
            ByteArrayDeserializer.class));
  }

  static Map<String, Object> producer(String brokers, int lingerMs) {
    return Map.of(
        "bootstrap.servers",
        brokers,
        "acks",
        "all",
        "linger.ms",
        lingerMs,
        "batch.size",
        lingerMs == 0 ? 16 * 1024 : 256 * 1024,
        "key.serializer",
        ByteArraySerializer.class,
        "value.serializer",
        ByteArraySerializer.class);
  }

  /** A thread that dies would otherwise leave the benchmark waiting. */
  static void exitOnAnyError() {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
  }
}
