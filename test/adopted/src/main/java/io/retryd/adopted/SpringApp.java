package io.retryd.adopted;

import java.util.Map;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.apache.kafka.common.serialization.IntegerSerializer;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.serializer.DelegatingByTypeSerializer;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.FixedBackOff;

/** One listener with a DeadLetterPublishingRecoverer, and one with a retry topic of Spring's. */
@Configuration
@EnableKafka
public class SpringApp {
  static void launch() {
    new AnnotationConfigApplicationContext(SpringApp.class).registerShutdownHook();
  }

  @KafkaListener(topics = "${prefix}-recoverer", groupId = "${prefix}-recoverer")
  void withRecoverer(String value) {
    Frameworks.save("recoverer", value);
  }

  @RetryableTopic(
      attempts = "2",
      backOff = @BackOff(delay = 100),
      autoCreateTopics = "false",
      autoStartDltHandler = "false")
  @KafkaListener(topics = "${prefix}-retryable", groupId = "${prefix}-retryable")
  void withRetryTopic(String value) {
    Frameworks.save("retryable", value);
  }

  @Bean
  KafkaTemplate<Object, Object> kafkaTemplate() {
    Map<Class<?>, Serializer<?>> byType =
        Map.of(
            byte[].class, new ByteArraySerializer(),
            Integer.class, new IntegerSerializer(),
            String.class, new StringSerializer());
    return new KafkaTemplate<>(
        new DefaultKafkaProducerFactory<>(
            Map.of("bootstrap.servers", Frameworks.BROKERS),
            new DelegatingByTypeSerializer(byType),
            new DelegatingByTypeSerializer(byType)));
  }

  @Bean
  ConcurrentKafkaListenerContainerFactory<Integer, String> kafkaListenerContainerFactory(
      KafkaTemplate<Object, Object> template) {
    var factory = new ConcurrentKafkaListenerContainerFactory<Integer, String>();
    factory.setConsumerFactory(
        new DefaultKafkaConsumerFactory<>(
            Map.of("bootstrap.servers", Frameworks.BROKERS, "auto.offset.reset", "earliest"),
            () -> new ErrorHandlingDeserializer<>(new IntegerDeserializer()),
            StringDeserializer::new));
    factory.getContainerProperties().setPollTimeout(200);
    factory.setCommonErrorHandler(
        new DefaultErrorHandler(
            new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, 0)));
    return factory;
  }

  @Bean
  TaskScheduler scheduler() {
    return new ThreadPoolTaskScheduler();
  }
}
