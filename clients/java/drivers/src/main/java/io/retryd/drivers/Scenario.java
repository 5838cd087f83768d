package io.retryd.drivers;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import io.retryd.Delivery;
import io.retryd.Event;
import io.retryd.NeverRetryException;
import io.retryd.OnDead;
import io.retryd.Policy;
import io.retryd.RetryAfterException;
import io.retryd.Retryd;
import io.retryd.Scheduler;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** What both drivers share: the command line, the handler and the events on standard output. */
final class Scenario implements ConsumerRebalanceListener {
  private static final List<String> SWITCHES =
      List.of("--latest", "--halt", "--batch", "--manual", "--ordered", "--quiet", "--schedule");

  private final Map<String, String> options = new HashMap<>();
  private final Oracle oracle;
  private boolean isReady;

  /** Is given each value before the handler succeeds or fails. */
  Consumer<byte[]> output = value -> {};

  /** Fails as Confluent's deserializers do on "undecodable" and "unreachable". */
  static final class Picky extends ByteArrayDeserializer {
    private final Set<String> met = ConcurrentHashMap.newKeySet();

    @Override
    public byte[] deserialize(String topic, byte[] data) {
      if (text(data).startsWith("undecodable")) {
        throw new SerializationException("boom");
      }
      if (text(data).startsWith("unreachable") && met.add(text(data))) {
        throw new SerializationException("Error retrieving a schema", new ConnectException("boom"));
      }
      return data;
    }
  }

  Scenario(String[] arguments) {
    for (Iterator<String> words = List.of(arguments).iterator(); words.hasNext(); ) {
      String name = words.next();
      options.put(name, SWITCHES.contains(name) ? "" : words.next());
    }
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> die(error));
    oracle = has("--ask") ? new Oracle(option("--ask")) : null;
  }

  /** Halting skips the shutdown hook, which would report success. */
  static void die(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  /** Obeys the lines of standard input, for --schedule. */
  void schedule() {
    Retryd settings = settings(options.getOrDefault("--group", "any"));
    var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines();
    try (var scheduler =
        settings.scheduler(consumerConfig(), new StringSerializer(), new StringSerializer())) {
      lines.forEach(line -> print(event(obey(scheduler, line) ? "done" : "refused")));
    }
  }

  private boolean obey(Scheduler<String, String> scheduler, String line) {
    try {
      if (line.startsWith("cancel ")) {
        scheduler.cancel(line.split(" ", 2)[1]);
        return true;
      }
      String[] words = line.split(" ", 4);
      scheduler.schedule(
          new ProducerRecord<>(option("--topic"), "k", words[3]),
          Instant.ofEpochMilli(Long.parseLong(words[2])),
          words[1].equals("-") ? null : words[1]);
      return true;
    } catch (IllegalArgumentException | KafkaException e) {
      e.printStackTrace();
      return false;
    }
  }

  /** Makes SIGTERM run this and then exit with status 0. */
  static void onTermination(Runnable stop) {
    Runnable hook =
        () -> {
          stop.run();
          Runtime.getRuntime().halt(0);
        };
    Runtime.getRuntime().addShutdownHook(new Thread(hook));
  }

  boolean has(String name) {
    return options.containsKey(name);
  }

  public String option(String name) {
    return options.get(name);
  }

  Map<String, Object> consumerConfig() {
    Map<String, Object> config = new HashMap<>();
    config.put("bootstrap.servers", option("--brokers"));
    config.put("group.id", option("--group"));
    config.put("auto.offset.reset", has("--latest") ? "latest" : "earliest");
    if (has("--output")) {
      config.put("group.instance.id", "only"); // A restart need not wait for the session to end.
      config.put("fetch.max.wait.ms", 50);
    }
    if (has("--protocol")) {
      config.put("group.protocol", option("--protocol"));
    } else {
      int sessionMs = Integer.parseInt(options.getOrDefault("--session-ms", "6000"));
      config.put("session.timeout.ms", sessionMs);
      config.put("heartbeat.interval.ms", has("--session-ms") ? sessionMs / 3 : 1000);
    }
    if (has("--commit-ms")) {
      config.put("auto.commit.interval.ms", option("--commit-ms"));
    }
    if (has("--max-poll-ms")) {
      config.put("max.poll.interval.ms", option("--max-poll-ms"));
    }
    return config;
  }

  Retryd settings(String group) {
    Policy policy = policy(options.getOrDefault("--policy", "tiered"));
    if (has("--destination")) {
      String name = option("--destination").toUpperCase(Locale.ROOT) + "_TOPIC";
      policy = policy.to(Policy.Destination.valueOf(name));
    }
    Retryd.Builder builder = Retryd.builder(group).policy(policy).metrics(this::report);
    builder.unavailable(Oracle.LISTED).ordered(has("--ordered"));
    if (has("--on-dead")) {
      builder.onDead(OnDead.valueOf(option("--on-dead").toUpperCase(Locale.ROOT)));
    }
    if (has("--patience")) {
      builder.patience(Duration.ofMillis(Long.parseLong(option("--patience"))));
    }
    return builder.prefix(option("--prefix")).build();
  }

  void handle(Delivery<byte[], byte[]> delivery) {
    output.accept(delivery.value());
    if (oracle != null) {
      oracle.handle(delivery);
      return;
    }
    String value = text(delivery.value());
    RuntimeException failure = failure(value, delivery.attempt());
    JsonObject line = event("handled");
    line.addProperty("ok", failure == null);
    line.addProperty("id", delivery.id());
    line.addProperty("attempt", delivery.attempt());
    line.addProperty("replays", delivery.replays());
    line.addProperty("request_id", delivery.requestId());
    line.addProperty("topic", delivery.originalTopic());
    line.addProperty("offset", delivery.originalOffset());
    line.addProperty("timestamp_ms", delivery.originalTimestamp());
    line.addProperty("record_topic", delivery.topic());
    line.addProperty("key", base64(delivery.key()));
    line.addProperty("value", base64(delivery.value()));
    if (!has("--quiet")) {
      print(line);
    }
    if (has("--halt") && value.startsWith("halt")) {
      Runtime.getRuntime().halt(137);
    }
    if (failure != null) {
      throw failure;
    }
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    if (!isReady && !partitions.isEmpty()) {
      isReady = true;
      print(event("ready"));
    }
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {}

  private RuntimeException failure(String value, int attempt) {
    if (value.startsWith("fatal")) {
      return new NeverRetryException("boom");
    }
    if (value.startsWith("after:")) {
      Duration delay = Duration.ofMillis(Long.parseLong(value.split("\\D+")[1]));
      return attempt == 0 ? new RetryAfterException(delay, "boom") : null;
    }
    return breaksRule(value, attempt) ? new IllegalStateException("boom") : null;
  }

  private boolean breaksRule(String value, int attempt) {
    String rule = options.getOrDefault("--fail", "never");
    String argument = rule.substring(rule.indexOf(':') + 1);
    if (rule.startsWith("below:")) {
      return attempt < Integer.parseInt(argument);
    }
    if (rule.startsWith("file:")) {
      return value.startsWith("db") && Files.exists(Path.of(argument));
    }
    return rule.equals("always");
  }

  private static Policy policy(String text) {
    return switch (text) {
      case "tiered" -> Policy.TIERED;
      case "exponential" -> Policy.EXPONENTIAL;
      default ->
          Policy.of(
              Arrays.stream(text.split(","))
                  .map(delay -> Duration.ofMillis(Long.parseLong(delay)))
                  .toArray(Duration[]::new));
    };
  }

  private void report(Event event) {
    boolean isPause = event.kind() == Event.Kind.HELD || event.kind() == Event.Kind.BLOCKED;
    if (isPause || (event.kind() != Event.Kind.HANDLED && !has("--quiet"))) {
      JsonObject line = event(event.kind().name().toLowerCase(Locale.ROOT));
      if (isPause) {
        line.addProperty("reason", event.reason());
      }
      print(line);
    }
  }

  private static JsonObject event(String name) {
    JsonObject line = new JsonObject();
    line.addProperty("event", name);
    return line;
  }

  private static void print(JsonObject line) {
    System.out.writeBytes((line + "\n").getBytes(UTF_8));
    System.out.flush();
  }

  private static String text(byte[] bytes) {
    return bytes == null ? "" : new String(bytes, ISO_8859_1);
  }

  private static String base64(byte[] bytes) {
    return bytes == null ? null : Base64.getEncoder().encodeToString(bytes);
  }
}
