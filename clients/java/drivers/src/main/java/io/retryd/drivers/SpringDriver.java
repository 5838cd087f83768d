package io.retryd.drivers;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.retryd.Delivery;
import io.retryd.spring.RetrydListeners;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.StreamSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.event.ConsumerStoppedEvent;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.converter.BatchMessagingMessageConverter;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.messaging.handler.annotation.Header;

/**
 * Runs a scenario in a Kafka listener: of records, or with --batch [--manual] of batches. It leaves
 * out the value of --filter, and with --output TOPIC writes each value there in a transaction.
 */
@EnableKafka
final class SpringDriver {
  private static final String TOPIC = "#{@scenario.option('--topic')}";

  public static void main(String[] arguments) {
    Scenario scenario = new Scenario(arguments);
    if (scenario.has("--schedule")) {
      scenario.schedule();
      return;
    }
    AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
    context.registerBean("scenario", Scenario.class, () -> scenario);
    context.register(SpringDriver.class, listener(scenario));
    context.addApplicationListener(
        event -> {
          if (event instanceof ConsumerStoppedEvent stopped
              && stopped.getReason() != ConsumerStoppedEvent.Reason.NORMAL) {
            Scenario.die(
                new IllegalStateException("the container stopped: " + stopped.getReason()));
          }
        });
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
    BatchMessagingMessageConverter converter = new BatchMessagingMessageConverter();
    converter.setRawRecordHeader(true);
    factory.setBatchMessageConverter(converter);
    if (scenario.has("--filter")) {
      factory.setRecordFilterStrategy(
          record -> Arrays.equals(record.value(), scenario.option("--filter").getBytes(UTF_8)));
    }
    if (scenario.has("--manual")) {
      factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.MANUAL);
    }
    if (scenario.has("--output")) {
      factory.getContainerProperties().setKafkaAwareTransactionManager(transactions(scenario));
    }
    return factory;
  }

  private static KafkaTransactionManager<byte[], byte[]> transactions(Scenario scenario) {
    var producers =
        new DefaultKafkaProducerFactory<>(
            Map.of(
                "bootstrap.servers",
                scenario.option("--brokers"),
                "linger.ms",
                0,
                "max.request.size",
                1 << 22),
            new ByteArraySerializer(),
            new ByteArraySerializer());
    producers.setTransactionIdPrefix(scenario.option("--group") + "-");
    producers.createProducer().close(); // Aborts what a killed driver left open.
    var template = new KafkaTemplate<>(producers);
    AtomicBoolean isFenced = new AtomicBoolean();
    scenario.output =
        value -> {
          template.send(scenario.option("--output"), value);
          template.flush();
          if (Arrays.equals(value, "fence".getBytes(UTF_8)) && !isFenced.getAndSet(true)) {
            // A new factory takes the same transactional id, as another instance would.
            producers.copyWithConfigurationOverride(Map.of()).createProducer().close();
          }
        };
    return new KafkaTransactionManager<>(producers);
  }

  private static Class<?> listener(Scenario scenario) {
    if (!scenario.has("--batch")) {
      return Records.class;
    }
    return scenario.has("--manual") ? ManualBatches.class : Batches.class;
  }

  private static void agree(List<ConsumerRecord<byte[], byte[]>> records, List<String> topics) {
    if (!records.stream().map(ConsumerRecord::topic).toList().equals(topics)) {
      throw new AssertionError("the received-topic header says " + topics);
    }
  }

  record Records(Scenario scenario) {
    @KafkaListener(topics = TOPIC)
    void listen(
        ConsumerRecord<byte[], byte[]> record, @Header(KafkaHeaders.RECEIVED_TOPIC) String topic) {
      agree(List.of(record), List.of(topic));
      scenario.handle(Delivery.of(record));
    }
  }

  record Batches(Scenario scenario) {
    @KafkaListener(topics = TOPIC, batch = "true")
    void listen(
        List<byte[]> values,
        @Header(KafkaHeaders.RAW_DATA) List<ConsumerRecord<byte[], byte[]>> records,
        @Header(KafkaHeaders.RECEIVED_TOPIC) List<String> topics) {
      agree(records, topics);
      handle(records);
    }

    void handle(List<ConsumerRecord<byte[], byte[]>> records) {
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
    void listen(ConsumerRecords<byte[], byte[]> batch, Acknowledgment acknowledgment) {
      new Batches(scenario).handle(StreamSupport.stream(batch.spliterator(), false).toList());
      acknowledgment.acknowledge();
    }
  }
}
