package io.retryd.adopted;

import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.LogAndContinueExceptionHandler;
import org.apache.kafka.streams.errors.LogAndContinueProcessingExceptionHandler;
import org.apache.kafka.streams.kstream.Consumed;

/** A Kafka Streams application with a dead-letter topic. */
final class StreamsApp {
  private StreamsApp() {}

  static void launch() {
    String topic = Frameworks.PREFIX + "-streams";
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(topic, Consumed.with(Serdes.Integer(), Serdes.String()))
        .foreach((key, value) -> Frameworks.save("streams", value));
    Map<String, Object> config =
        Map.of(
            "application.id",
            topic,
            "bootstrap.servers",
            Frameworks.BROKERS,
            "state.dir",
            "streams",
            "errors.dead.letter.queue.topic.name",
            topic + "-dlt",
            "deserialization.exception.handler",
            LogAndContinueExceptionHandler.class,
            "processing.exception.handler",
            LogAndContinueProcessingExceptionHandler.class);
    new KafkaStreams(builder.build(), new StreamsConfig(config)).start();
  }
}
