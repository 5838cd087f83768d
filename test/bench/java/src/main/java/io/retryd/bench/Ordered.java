package io.retryd.bench;

import io.retryd.Policy;
import io.retryd.RetryConsumer;
import io.retryd.Retryd;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.support.TopicPartitionOffset;
import org.springframework.util.backoff.FixedBackOff;

/** Reads one ledger with order off, with order on and with Spring's blocking retries. */
public record Ordered(String brokers, String topic, int partitions, String prefix) {
  private static final Duration DELAY = Duration.ofSeconds(1);
  private static final int PAIRS = 7;

  /** Takes its components, then the events for no failure, for failures and for Spring. */
  public static void main(String[] args) throws InterruptedException {
    Settings.exitOnAnyError();
    Ordered race = new Ordered(args[0], args[1], Integer.parseInt(args[2]), args[3]);
    int count = Integer.parseInt(args[4]);
    int failing = Integer.parseInt(args[5]);
    Ledger.write(race.brokers, race.topic, race.partitions, count);
    List<Double> plain = new ArrayList<>();
    List<Double> ordered = new ArrayList<>();
    // The first pair warms up, and each goes first in turn.
    for (int run = 0; run < 2 * (PAIRS + 1); run++) {
      boolean isOrdered = (run + 1) / 2 % 2 == 1;
      double rate = race.retryd("run" + run, isOrdered, count, false);
      if (run >= 2) {
        (isOrdered ? ordered : plain).add(rate);
      }
    }
    double ours = race.retryd("failing", true, failing, true);
    double theirs = race.blocking(Integer.parseInt(args[6]));
    System.out.printf(
        "{\"plain\": %s, \"ordered\": %s, \"failing\": %s, \"blocking\": %s}%n",
        plain, ordered, ours, theirs);
    Runtime.getRuntime().halt(0);
  }

  private double retryd(String name, boolean isOrdered, int count, boolean fails)
      throws InterruptedException {
    String group = topic + "-" + name;
    RetryConsumer<byte[], byte[]> consumer =
        Retryd.builder(group)
            .policy(Policy.of(DELAY))
            .ordered(isOrdered)
            .prefix(prefix)
            .build()
            .consumer(Settings.consumer(brokers, group), null, null);
    consumer.subscribe(List.of(topic));
    Ledger ledger = new Ledger(count, partitions, fails);
    new Thread(() -> consumer.run(record -> ledger.handle(record.value()))).start();
    double rate = ledger.perSecond();
    consumer.stop();
    return rate;
  }

  /** Each thread is given a partition, so that no rebalance holds it up. */
  private double blocking(int count) throws InterruptedException {
    Ledger ledger = new Ledger(count, partitions, true);
    ContainerProperties properties =
        new ContainerProperties(
            IntStream.range(0, partitions)
                .mapToObj(partition -> new TopicPartitionOffset(topic, partition))
                .toArray(TopicPartitionOffset[]::new));
    MessageListener<byte[], byte[]> listener = record -> ledger.handle(record.value());
    properties.setMessageListener(listener);
    properties.setPollTimeoutWhilePaused(Duration.ofMillis(1));
    DefaultErrorHandler retries = new DefaultErrorHandler(new FixedBackOff(DELAY.toMillis(), 1));
    retries.setSeekAfterError(false); // Otherwise each failure fetches the rest of its poll again.
    var container =
        new ConcurrentMessageListenerContainer<byte[], byte[]>(
            new DefaultKafkaConsumerFactory<>(Settings.consumer(brokers, topic + "-blocking")),
            properties);
    container.setConcurrency(partitions);
    container.setCommonErrorHandler(retries);
    container.start();
    return ledger.perSecond();
  }
}
