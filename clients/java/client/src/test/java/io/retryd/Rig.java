package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.MockConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.clients.producer.MockProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A RetryConsumer with two partitions, on Kafka's mocks. The test plays the broker. */
final class Rig {
  static final TopicPartition FIRST = new TopicPartition("orders", 0);
  static final TopicPartition SECOND = new TopicPartition("orders", 1);

  final List<Event> events = new ArrayList<>();
  final Set<String> missingTopics = new HashSet<>();
  final Map<TopicPartition, Long> committed = new HashMap<>();
  final List<ConsumerRecord<String, String>> polled = new ArrayList<>();
  final Map<Compression, MockProducer<byte[], byte[]>> producers = new ConcurrentHashMap<>();
  final RetryConsumer<String, String> consumer;
  MockProducer<byte[], byte[]> producer;
  RuntimeException commitError;
  RuntimeException prepareError;

  final MockConsumer<byte[], byte[]> raw =
      new MockConsumer<>("earliest") {
        @Override
        public synchronized void commitAsync(
            Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
          if (commitError == null) {
            offsets.forEach((partition, offset) -> committed.put(partition, offset.offset()));
          } else if (callback == null) {
            throw commitError;
          }
          if (callback != null) {
            callback.onComplete(offsets, commitError);
          }
        }
      };

  private final Map<TopicPartition, Long> ends = new HashMap<>();

  /** Like Spring's JSON deserializer, it removes its type header. */
  private static final class Values implements Deserializer<String> {
    @Override
    public String deserialize(String topic, Headers headers, byte[] data) {
      headers.remove("type");
      return deserialize(topic, data);
    }

    @Override
    public String deserialize(String topic, byte[] data) {
      String text = new String(data, UTF_8);
      if (text.equals("undecodable")) {
        throw new SerializationException("boom");
      }
      return text;
    }
  }

  /** The source does not exist until it has been subscribed to. */
  private final class WithoutOwnTopics implements Cluster {
    @Override
    public boolean prepare(String source) {
      if (prepareError != null) {
        throw prepareError;
      }
      return raw.subscription().contains(source);
    }

    @Override
    public boolean hasOwnTopic(String source) {
      return false;
    }

    @Override
    public void mendOwnTopic(String source) {}

    @Override
    public void matchPartitions(String source) {}

    @Override
    public Map<String, Future<?>> lookUp(Collection<String> topics) {
      return Map.of();
    }

    @Override
    public void close() {}
  }

  Rig(String... missing) {
    missingTopics.addAll(List.of(missing));
    Retryd settings =
        Retryd.builder("billing")
            .policy(Policy.TIERED.to(Policy.Destination.ORIGINAL_TOPIC))
            .metrics(this::hook)
            .build();
    Decoder<String, String> decoder = new Decoder<>(new StringDeserializer(), new Values());
    Sender sender = new Sender(this::openProducer, this::lookUp);
    Cluster cluster = new WithoutOwnTopics();
    consumer =
        ConsumerProxy.of(new Session<>(settings, raw, decoder, sender, null, cluster, false));
    consumer.subscribe(List.of("orders"));
    raw.updateBeginningOffsets(Map.of(FIRST, 0L, SECOND, 0L));
    raw.rebalance(List.of(FIRST, SECOND));
  }

  /** Appends a record, with a type header and a request id. */
  ConsumerRecord<byte[], byte[]> write(TopicPartition partition, String value) {
    long offset = ends.merge(partition, 1L, Long::sum) - 1;
    ConsumerRecord<byte[], byte[]> record =
        new ConsumerRecord<>("orders", partition.partition(), offset, null, value.getBytes(UTF_8));
    record.headers().add("type", new byte[0]).add("x-request-id", ("r" + offset).getBytes(UTF_8));
    raw.addRecord(record);
    return record;
  }

  /** Polls once, and fails each record whose value starts with "bad". */
  void step() {
    for (ConsumerRecord<String, String> record : consumer.poll(Duration.ZERO)) {
      polled.add(record);
      if (record.value().startsWith("bad")) {
        consumer.failed(record, new IllegalStateException("boom"));
      }
    }
  }

  void stepUntil(BooleanSupplier condition) throws InterruptedException {
    for (step(); !condition.getAsBoolean(); step()) {
      Thread.sleep(1);
    }
  }

  List<Event> events(Event.Kind kind) {
    return events.stream().filter(event -> event.kind() == kind).toList();
  }

  private void hook(Event event) {
    events.add(event);
    if (events.size() == 1) {
      throw new IllegalStateException("a broken hook must change nothing");
    }
  }

  private MockProducer<byte[], byte[]> openProducer(Compression compression) {
    var opened =
        new MockProducer<>(false, null, new ByteArraySerializer(), new ByteArraySerializer());
    producers.put(compression, opened);
    if (compression == Compression.USUAL) {
      producer = opened;
    }
    return opened;
  }

  private Future<?> lookUp(String topic) {
    return missingTopics.contains(topic)
        ? CompletableFuture.failedFuture(new UnknownTopicOrPartitionException("no such topic"))
        : CompletableFuture.completedFuture(null);
  }
}
