package io.retryd.drivers;

import io.retryd.RetryConsumer;
import java.util.List;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Runs a scenario in the ready loop. */
final class LoopDriver {
  private LoopDriver() {}

  public static void main(String[] arguments) {
    Scenario scenario = new Scenario(arguments);
    RetryConsumer<byte[], byte[]> consumer =
        scenario
            .settings(scenario.option("--group"))
            .consumer(scenario.consumerConfig(), new ByteArrayDeserializer(), new Scenario.Picky());
    Scenario.onTermination(consumer::stop);
    consumer.subscribe(List.of(scenario.option("--topic")), scenario);
    consumer.run(scenario::handle);
  }
}
