package io.retryd.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.time.Duration;
import java.util.Map;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.KafkaAdmin;

/** The peer of test/outage: Spring Kafka's retry topics, with a handler that asks an oracle. */
@Configuration
public class SpringOutage extends SpringApplication {
  /** Takes a driver's flags, of which it uses --brokers, --topic, --group and --ask. */
  public static void main(String[] args) {
    Settings.exitOnAnyError();
    for (int i = 0; i < args.length; i += 2) {
      System.setProperty(args[i].substring(2), args[i + 1]);
    }
    System.setProperty("threads", "1");
    System.setProperty("ack", "BATCH");
    new AnnotationConfigApplicationContext(SpringOutage.class, Asker.class);
  }

  static class Asker {
    private record Oracle(Socket socket, BufferedReader answers) {}

    private final ThreadLocal<Oracle> oracles = new ThreadLocal<>();

    @RetryableTopic(
        attempts = "9",
        backOff = @BackOff(delay = 500, multiplier = 2, maxDelay = 30_000),
        numPartitions = "4",
        autoStartDltHandler = "false")
    @KafkaListener(topics = "${topic}", groupId = "${group}")
    void handle(byte[] value) throws IOException {
      if (oracles.get() == null) {
        String[] address = System.getProperty("ask").split(":");
        var socket = new Socket(address[0], Integer.parseInt(address[1]));
        var answers = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
        oracles.set(new Oracle(socket, answers));
      }
      Oracle oracle = oracles.get();
      String line = "0 0 " + new String(value, UTF_8) + "\n";
      oracle.socket().getOutputStream().write(line.getBytes(UTF_8));
      if (!"ok".equals(oracle.answers().readLine())) {
        throw new IllegalStateException("the database is down");
      }
    }
  }

  // With eight topics to poll, the benchmark's short timeouts would keep a core busy.
  @Bean
  @Override
  ConcurrentKafkaListenerContainerFactory<byte[], byte[]> kafkaListenerContainerFactory() {
    var factory = super.kafkaListenerContainerFactory();
    factory.getContainerProperties().setPollTimeout(500);
    factory.getContainerProperties().setPollTimeoutWhilePaused(Duration.ofMillis(100));
    return factory;
  }

  @Bean
  KafkaAdmin kafkaAdmin() {
    return new KafkaAdmin(Map.of("bootstrap.servers", System.getProperty("brokers")));
  }
}
