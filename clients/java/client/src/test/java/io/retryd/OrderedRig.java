package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.InvalidProtocolBufferException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.zip.CRC32;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.MockConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.clients.producer.MockProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.OffsetMetadataTooLarge;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import retryd.v1.Retry;
import retryd.v1.Retry.RetryWrapper;

/** An ordered RetryConsumer with one pair of partitions. It plays the broker and retryd. */
final class OrderedRig {
  static final TopicPartition SOURCE = new TopicPartition("orders", 0);
  static final TopicPartition OWN = new TopicPartition("orders.billing.retry", 0);

  final List<Event.Kind> events = new ArrayList<>();
  Runnable onPoll = () -> {};
  int room = 4096;
  boolean acknowledgesAtOnce = true;
  MockProducer<byte[], byte[]> producer;
  RetryConsumer<String, String> consumer;

  private final Map<TopicPartition, List<ConsumerRecord<byte[], byte[]>>> logs =
      Map.of(SOURCE, new ArrayList<>(), OWN, new ArrayList<>());
  private final Map<TopicPartition, OffsetAndMetadata> commits = new HashMap<>();
  private final List<ProducerRecord<byte[], byte[]>> waiting = new ArrayList<>();
  private boolean losesCommits;

  final MockConsumer<byte[], byte[]> raw =
      new MockConsumer<>("earliest") {
        @Override
        public synchronized ConsumerRecords<byte[], byte[]> poll(Duration timeout) {
          onPoll.run();
          Map<TopicPartition, List<ConsumerRecord<byte[], byte[]>>> fetched = new HashMap<>();
          for (TopicPartition partition : assignment()) {
            int from = (int) position(partition);
            int to = Math.min(from + 20, logs.get(partition).size());
            if (from < to && !paused().contains(partition)) {
              fetched.put(partition, List.copyOf(logs.get(partition).subList(from, to)));
              seek(partition, to);
            }
          }
          return Polls.of(fetched, Map.of());
        }

        @Override
        public synchronized Map<TopicPartition, OffsetAndMetadata> committed(
            Set<TopicPartition> partitions) {
          return Map.copyOf(commits);
        }

        @Override
        public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout) {
          if (offsets.get(SOURCE).metadata().length() > room) {
            throw new OffsetMetadataTooLarge();
          }
          if (!losesCommits) {
            commits.putAll(offsets);
          }
        }

        @Override
        public synchronized void commitAsync(
            Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
          commitSync(offsets, null);
          callback.onComplete(offsets, null);
        }
      };

  private static final class Prepared implements Cluster {
    @Override
    public boolean prepare(String source) {
      return true;
    }

    @Override
    public boolean hasOwnTopic(String source) {
      return true;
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

  void start() {
    Retryd settings =
        Retryd.builder("billing")
            .policy(new Policy(Collections.nCopies(50, Duration.ZERO), Policy.TIERED.destination()))
            .ordered(true)
            .metrics(event -> events.add(event.kind()))
            .build();
    producer =
        new MockProducer<>(
            acknowledgesAtOnce, null, new ByteArraySerializer(), new ByteArraySerializer());
    Sender sender = new Sender(unused -> producer, t -> CompletableFuture.completedFuture(null));
    var decoder = new Decoder<>(new StringDeserializer(), new StringDeserializer());
    consumer =
        ConsumerProxy.of(
            new Session<>(settings, raw, decoder, sender, null, new Prepared(), false));
    consumer.subscribe(List.of(SOURCE.topic()));
    raw.updateBeginningOffsets(Map.of(SOURCE, 0L, OWN, 0L));
    raw.rebalance(List.of(SOURCE, OWN));
  }

  /** A crash loses all since the last commit. */
  void reassign(boolean isCrash) {
    raw.resume(raw.assignment()); // The mock's pauses would outlast the assignment.
    losesCommits = isCrash;
    raw.rebalance(List.of());
    losesCommits = false;
    raw.rebalance(List.of(SOURCE, OWN));
  }

  Table committedTable() {
    return Table.parse(commits.get(SOURCE).metadata(), commits.get(SOURCE).offset());
  }

  ConsumerRecord<byte[], byte[]> write(String key, String value) {
    return append(SOURCE, key.getBytes(UTF_8), value.getBytes(UTF_8));
  }

  void redeliverAll() {
    takeWrappers();
    waiting.forEach(this::redeliver);
    waiting.clear();
  }

  /** Knows nothing of order, so followers come out of turn. Some wrappers come twice. */
  void redeliverSome(Random random) {
    takeWrappers();
    for (int i = 0; i < 12 && !waiting.isEmpty(); i++) {
      int index = random.nextInt(waiting.size());
      redeliver(random.nextInt(100) == 0 ? waiting.get(index) : waiting.remove(index));
    }
  }

  /** As if five seconds had passed. */
  void redeliver(ProducerRecord<byte[], byte[]> wrapper) {
    RetryWrapper.Builder state;
    try {
      state = RetryWrapper.parseFrom(wrapper.value()).toBuilder();
    } catch (InvalidProtocolBufferException e) {
      throw new AssertionError(e);
    }
    byte[] key = state.getOriginal().getKey().toByteArray();
    byte[] value = state.getOriginal().getValue().toByteArray();
    state.getFailuresBuilderList().forEach(each -> each.setAtMs(each.getAtMs() - 5000));
    CRC32 crc = new CRC32();
    crc.update(key);
    crc.update(value);
    state.setPayloadCrc32((int) crc.getValue()).getOriginalBuilder().clearKey().clearValue();
    Headers headers = append(OWN, key, value).headers();
    for (Retry.Header each : state.getOriginal().getHeadersList()) {
      headers.add(each.getName().toStringUtf8(), each.getValue().toByteArray());
    }
    headers
        .add("retryd-state", Base64.getEncoder().encode(state.build().toByteArray()))
        .add("retryd-receipt", "retry-act-00h01m:0:token".getBytes(UTF_8));
  }

  private void takeWrappers() {
    producer.history().stream().filter(record -> record.value() != null).forEach(waiting::add);
    producer.clear();
  }

  private ConsumerRecord<byte[], byte[]> append(TopicPartition to, byte[] key, byte[] value) {
    var record = new ConsumerRecord<>(to.topic(), 0, logs.get(to).size(), key, value);
    logs.get(to).add(record);
    return record;
  }
}
