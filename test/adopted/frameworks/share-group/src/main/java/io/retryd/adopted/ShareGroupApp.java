package io.retryd.adopted;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Rejects its first record, and prints the others. */
public final class ShareGroupApp {
  private ShareGroupApp() {}

  /** Runs until it is killed. */
  public static void main(String[] args) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", System.getenv("BROKERS"),
            "group.id", System.getenv("GROUP"),
            "share.acknowledgement.mode", "explicit");
    var text = new StringDeserializer();
    try (var consumer = new KafkaShareConsumer<>(settings, text, text)) {
      consumer.subscribe(List.of(System.getenv("TOPIC")));
      boolean hasFailed = false;
      while (true) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          consumer.acknowledge(record, hasFailed ? AcknowledgeType.ACCEPT : AcknowledgeType.REJECT);
          if (hasFailed) {
            System.out.println("saved " + record.value());
          }
          hasFailed = true;
        }
      }
    }
  }
}
