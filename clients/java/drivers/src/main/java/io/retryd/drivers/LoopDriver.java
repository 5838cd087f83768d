package io.retryd.drivers;

import io.retryd.RetryConsumer;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Runs a scenario in the ready loop. It also takes --pattern REGEX or --assign 0,1,... */
final class LoopDriver {
  private LoopDriver() {}

  public static void main(String[] arguments) {
    Scenario scenario = new Scenario(arguments);
    if (scenario.has("--schedule")) {
      scenario.schedule();
      return;
    }
    RetryConsumer<byte[], byte[]> consumer =
        scenario
            .settings(scenario.option("--group"))
            .consumer(scenario.consumerConfig(), new ByteArrayDeserializer(), new Scenario.Picky());
    Scenario.onTermination(consumer::stop);
    if (scenario.has("--pattern")) {
      consumer.subscribe(Pattern.compile(scenario.option("--pattern")), scenario);
    } else if (scenario.has("--assign")) {
      consumer.assign(
          Stream.of(scenario.option("--assign").split(","))
              .map(each -> new TopicPartition(scenario.option("--topic"), Integer.parseInt(each)))
              .toList());
    } else {
      consumer.subscribe(List.of(scenario.option("--topic")), scenario);
    }
    consumer.run(scenario::handle);
  }
}
