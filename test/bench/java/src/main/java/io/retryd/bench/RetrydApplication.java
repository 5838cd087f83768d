package io.retryd.bench;

import io.retryd.Policy;
import io.retryd.RetryConsumer;
import io.retryd.Retryd;
import java.time.Duration;
import java.util.List;

/** The application on retryd's Java client. */
public final class RetrydApplication {
  private RetrydApplication() {}

  /** Takes the brokers, the topic, the number of threads and retryd's prefix. */
  public static void main(String[] args) throws InterruptedException {
    Settings.exitOnAnyError();
    String topic = args[1];
    Policy policy = Policy.of(Duration.ofSeconds(1)).to(Policy.Destination.OWN_TOPIC);
    Retryd retryd = Retryd.builder(topic).policy(policy).prefix(args[3]).build();
    Rounds rounds = new Rounds();
    for (int i = 0; i < Integer.parseInt(args[2]); i++) {
      RetryConsumer<byte[], byte[]> consumer =
          retryd.consumer(Settings.consumer(args[0], topic), null, null);
      consumer.subscribe(List.of(topic));
      new Thread(() -> consumer.run(record -> rounds.handle(record.value(), record.attempt() > 0)))
          .start();
    }
    rounds.serve();
  }
}
