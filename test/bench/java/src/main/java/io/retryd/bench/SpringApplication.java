package io.retryd.bench;

import java.time.Duration;
import org.apache.kafka.clients.consumer.ConsumerRecord;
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
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer.HeaderNames.HeadersToAdd;
import org.springframework.kafka.retrytopic.DltStrategy;
import org.springframework.kafka.retrytopic.RetryTopicConfigurationSupport;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** The same application on Spring Kafka's non-blocking retries. */
@EnableKafka
@Configuration
public class SpringApplication extends RetryTopicConfigurationSupport {
  private static final Rounds ROUNDS = new Rounds();

  /** Takes the brokers, the topic, the number of threads for each topic and the ack mode. */
  public static void main(String[] args) throws InterruptedException {
    Settings.exitOnAnyError();
    System.setProperty("brokers", args[0]);
    System.setProperty("topic", args[1]);
    System.setProperty("threads", args[2]);
    System.setProperty("ack", args[3]);
    new AnnotationConfigApplicationContext(SpringApplication.class, Listener.class);
    ROUNDS.serve();
  }

  static class Listener {
    private final String topic = System.getProperty("topic");

    @RetryableTopic(
        attempts = "2",
        backOff = @BackOff(delay = 1000),
        autoCreateTopics = "false",
        dltStrategy = DltStrategy.NO_DLT)
    @KafkaListener(topics = "${topic}", groupId = "${topic}")
    void handle(ConsumerRecord<byte[], byte[]> record) throws InterruptedException {
      ROUNDS.handle(record.value(), !record.topic().equals(topic));
    }
  }

  @Override
  protected void configureCustomizers(CustomizersConfigurer customizers) {
    // Otherwise each failure drops the rest of the poll and fetches it again.
    customizers.customizeErrorHandler(handler -> handler.setSeekAfterError(false));
    customizers.customizeDeadLetterPublishingRecoverer(
        recoverer -> {
          // retryd's wrapper carries no stack trace either.
          recoverer.excludeHeader(HeadersToAdd.EX_STACKTRACE);
          // Otherwise each failure asks the broker for the retry topic's partitions.
          recoverer.setVerifyPartition(false);
        });
  }

  @Bean
  ConcurrentKafkaListenerContainerFactory<byte[], byte[]> kafkaListenerContainerFactory() {
    var factory = new ConcurrentKafkaListenerContainerFactory<byte[], byte[]>();
    factory.setConsumerFactory(
        new DefaultKafkaConsumerFactory<>(
            Settings.consumer(System.getProperty("brokers"), System.getProperty("topic"))));
    factory.setConcurrency(Integer.getInteger("threads"));
    ContainerProperties properties = factory.getContainerProperties();
    properties.setAckMode(ContainerProperties.AckMode.valueOf(System.getProperty("ack")));
    // These two bound how late a paused partition is resumed.
    properties.setPollTimeout(50);
    properties.setPollTimeoutWhilePaused(Duration.ofMillis(10));
    return factory;
  }

  // Spring awaits each send, so lingering would only add to every failure.
  @Bean
  KafkaTemplate<byte[], byte[]> kafkaTemplate() {
    return new KafkaTemplate<>(
        new DefaultKafkaProducerFactory<>(Settings.producer(System.getProperty("brokers"), 0)));
  }

  @Bean
  TaskScheduler taskScheduler() {
    return new ThreadPoolTaskScheduler();
  }
}
