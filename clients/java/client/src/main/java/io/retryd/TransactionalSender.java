package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/** Commits wrappers and offsets in one transaction. Blocks. */
final class TransactionalSender {
  private final Function<Compression, Producer<byte[], byte[]>> openProducer;
  private final Function<String, Future<?>> lookUp;
  private final Set<String> found = new HashSet<>();
  private Compression usual = Compression.USUAL;
  private Compression strongest = Compression.STRONGEST_ZSTD;

  /** One at a time, since they share a transactional id. */
  private Producer<byte[], byte[]> producer;

  private Compression producersCompression;

  /** The future from lookUp succeeds if the topic exists. */
  TransactionalSender(
      Function<Compression, Producer<byte[], byte[]>> openProducer,
      Function<String, Future<?>> lookUp) {
    this.openProducer = openProducer;
    this.lookUp = lookUp;
  }

  /** Ends a transaction that a crashed predecessor with this id left open. */
  void start() {
    try {
      producer(usual);
    } catch (KafkaException e) {
      close();
      Retryd.LOG.warn("Cannot start the transactions for wrappers yet: {}", e.toString());
    }
  }

  /** After an exception, the transaction may or may not be committed. */
  void commit(
      List<ProducerRecord<byte[], byte[]>> wrappers,
      Map<TopicPartition, OffsetAndMetadata> offsets,
      ConsumerGroupMetadata group) {
    Compression compression = usual;
    while (true) {
      try {
        wrappers.forEach(wrapper -> find(wrapper.topic()));
        commit(producer(compression), wrappers, offsets, group);
        return;
      } catch (RuntimeException e) {
        found.clear();
        abandon();
        compression = next(compression, e);
        if (compression == null) {
          throw e;
        }
      }
    }
  }

  private static void commit(
      Producer<byte[], byte[]> producer,
      List<ProducerRecord<byte[], byte[]>> wrappers,
      Map<TopicPartition, OffsetAndMetadata> offsets,
      ConsumerGroupMetadata group) {
    producer.beginTransaction();
    List<Future<?>> results = new ArrayList<>();
    wrappers.forEach(wrapper -> results.add(producer.send(wrapper)));
    for (int i = 0; i < results.size(); i++) {
      await(results.get(i), wrappers.get(i).topic());
    }
    producer.sendOffsetsToTransaction(offsets, group);
    producer.commitTransaction();
  }

  void close() {
    if (producer != null) {
      producer.close(Duration.ZERO);
      producer = null;
    }
  }

  /** Null if no other compression can help. */
  private Compression next(Compression tried, Throwable error) {
    for (Throwable cause : Verdict.chainOf(error)) {
      if (Squeezer.isTooLarge(cause) && tried == usual) {
        return strongest;
      }
      if (Compression.isRefusedBy(cause) && tried == Compression.USUAL) {
        usual = Compression.NONE;
        return usual;
      }
      if (Compression.isRefusedBy(cause) && tried == Compression.STRONGEST_ZSTD) {
        strongest = Compression.STRONGEST_GZIP;
        return strongest;
      }
    }
    return null;
  }

  /** The producer would auto-create a missing topic. */
  private void find(String topic) {
    if (!found.contains(topic)) {
      await(lookUp.apply(topic), topic);
      found.add(topic);
    }
  }

  private Producer<byte[], byte[]> producer(Compression compression) {
    if (producer == null || producersCompression != compression) {
      close();
      producer = openProducer.apply(compression);
      producersCompression = compression;
      producer.initTransactions();
    }
    return producer;
  }

  /** An open transaction holds up retryd's reading of the topic, so it is ended if it can be. */
  private void abandon() {
    try {
      if (producer != null) {
        producer.abortTransaction();
      }
    } catch (KafkaException | IllegalStateException e) {
      Retryd.LOG.debug("The broker is left to end the transaction: {}", e.toString());
    } finally {
      close();
    }
  }

  private static void await(Future<?> result, String topic) {
    try {
      Topics.await(result);
    } catch (ExecutionException e) {
      throw new KafkaException("cannot publish to " + topic + ": " + e.getCause(), e.getCause());
    }
  }
}
