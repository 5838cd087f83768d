package io.retryd.bench;

import io.retryd.Policy;
import io.retryd.RetryConsumer;
import io.retryd.Retryd;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/** Prints the CPU time of a record that succeeds, with the library or without. */
public final class Cost {
  private final long count;
  private long seen;
  private Duration atHalf;

  private Cost(long count) {
    this.count = count;
  }

  private static Duration cpuTime() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }

  private void handle(ConsumerRecord<byte[], byte[]> record) {
    if (++seen == count / 2) {
      atHalf = cpuTime();
    } else if (seen == count) {
      double cpuUs = cpuTime().minus(atHalf).toNanos() / 1e3 / (count - count / 2);
      System.out.println("{\"cpu_us\": " + cpuUs + "}");
      Runtime.getRuntime().halt(0);
    }
  }

  /** Takes "bare" or "library", the brokers, the topic, the group, the prefix and the count. */
  public static void main(String[] args) {
    Cost cost = new Cost(Long.parseLong(args[5]));
    Map<String, Object> config = Settings.consumer(args[1], args[3]);
    if (args[0].equals("library")) {
      Policy policy = Policy.TIERED.to(Policy.Destination.ORIGINAL_TOPIC);
      RetryConsumer<byte[], byte[]> consumer =
          Retryd.builder(args[3])
              .policy(policy)
              .prefix(args[4])
              .build()
              .consumer(config, null, null);
      consumer.subscribe(List.of(args[2]));
      consumer.run(cost::handle);
      return;
    }
    config.put("enable.auto.commit", true);
    try (var consumer = new KafkaConsumer<byte[], byte[]>(config)) {
      consumer.subscribe(List.of(args[2]));
      while (true) {
        consumer.poll(Duration.ofSeconds(1)).forEach(cost::handle);
      }
    }
  }
}
