package io.retryd.drivers;

import io.retryd.Delivery;
import io.retryd.spring.RetrydListeners;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;

/** Runs a scenario in a Kafka listener: of records, or with --batch [--manual] of batches. */
@EnableKafka
final class SpringDriver {
  private static final String TOPIC = "#{@scenario.option('--topic')}";

  public static void main(String[] arguments) {
    Scenario scenario = new Scenario(arguments);
    AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
    context.registerBean("scenario", Scenario.class, () -> scenario);
    context.register(SpringDriver.class, listener(scenario));
    Scenario.onTermination(context::close);
    context.refresh();
  }

  @Bean
  static RetrydListeners retryd(Scenario scenario) {
    return new RetrydListeners(scenario::settings);
  }

  @Bean
  static ConcurrentKafkaListenerContainerFactory<byte[], byte[]> kafkaListenerContainerFactory(
      Scenario scenario) {
    var factory = new ConcurrentKafkaListenerContainerFactory<byte[], byte[]>();
    factory.setConsumerFactory(
        new DefaultKafkaConsumerFactory<>(
            scenario.consumerConfig(),
            new ByteArrayDeserializer(),
            scenario.has("--batch")
                ? new ErrorHandlingDeserializer<>(new Scenario.Picky())
                : new Scenario.Picky()));
    factory.setContainerCustomizer(
        container -> container.getContainerProperties().setConsumerRebalanceListener(scenario));
    if (scenario.has("--manual")) {
      factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.MANUAL);
    }
    return factory;
  }

  private static Class<?> listener(Scenario scenario) {
    if (!scenario.has("--batch")) {
      return Records.class;
    }
    return scenario.has("--manual") ? ManualBatches.class : Batches.class;
  }

  record Records(Scenario scenario) {
    @KafkaListener(topics = TOPIC)
    void listen(ConsumerRecord<byte[], byte[]> record) {
      scenario.handle(Delivery.of(record));
    }
  }

  record Batches(Scenario scenario) {
    @KafkaListener(topics = TOPIC, batch = "true")
    void listen(List<ConsumerRecord<byte[], byte[]>> records) {
      for (int i = 0; i < records.size(); i++) {
        try {
          scenario.handle(Delivery.of(records.get(i)));
        } catch (RuntimeException e) {
          throw i % 2 == 0
              ? new BatchListenerFailedException("by index", e, i)
              : new BatchListenerFailedException("by record", e, records.get(i));
        }
      }
    }
  }

  record ManualBatches(Scenario scenario) {
    @KafkaListener(topics = TOPIC, batch = "true")
    void listen(List<ConsumerRecord<byte[], byte[]>> records, Acknowledgment acknowledgment) {
      new Batches(scenario).listen(records);
      acknowledgment.acknowledge();
    }
  }
}
