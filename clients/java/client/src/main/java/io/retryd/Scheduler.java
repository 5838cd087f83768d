package io.retryd;

import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serializer;

/**
 * Has retryd deliver records later. Threads may share one. A call returns once the broker has
 * acknowledged it, and otherwise throws KafkaException. Get one from {@link Retryd#scheduler}.
 */
public final class Scheduler<K, V> implements AutoCloseable {
  private final Retryd settings;
  private final Serializer<K> keys;
  private final Serializer<V> values;
  private final Admin admin;
  private final Sender sender;
  private boolean isClosed;

  Scheduler(Retryd settings, Map<String, ?> config, Serializer<K> keys, Serializer<V> values) {
    this.settings = settings;
    this.keys = keys;
    this.values = values;
    admin = Admin.create(Configs.admin(config));
    try {
      sender = Sender.open(config, admin);
    } catch (RuntimeException e) {
      admin.close(Duration.ZERO);
      throw e;
    }
  }

  /** Delivers the record's key, value and headers to its topic at that time, or now if past. */
  public void schedule(ProducerRecord<K, V> record, Instant at) {
    schedule(record, at, null);
  }

  /**
   * The same under an id, which replaces what waits under that id.
   *
   * @param id 1 to 512 bytes, with no NUL and no space or quote at either end; or null for none
   */
  public void schedule(ProducerRecord<K, V> record, Instant at, String id) {
    String topic = record.topic();
    Topics.checkName("the topic", topic);
    if (record.partition() != null) {
      throw new IllegalArgumentException("a scheduled record's key picks its partition: name none");
    }
    Headers headers = new RecordHeaders(record.headers().toArray());
    byte[] key = keys.serialize(topic, headers, record.key());
    byte[] value = values.serialize(topic, headers, record.value());
    var raw = new ProducerRecord<>(topic, null, key, value, headers);
    // Rounding down would deliver it early.
    long atMs = at.plusNanos(999_999).toEpochMilli();
    send(Wrappers.scheduled(settings, raw, atMs, id, System.currentTimeMillis()));
  }

  /** Cancels what waits under this id, if anything does. */
  public void cancel(String id) {
    send(Wrappers.cancellation(settings, id));
  }

  @Override
  public synchronized void close() {
    if (!isClosed) {
      isClosed = true;
      sender.close();
      admin.close(Duration.ZERO);
      keys.close();
      values.close();
    }
  }

  private void send(ProducerRecord<byte[], byte[]> record) {
    Future<?> result;
    synchronized (this) {
      result = openSender().send(record);
    }
    while (true) {
      try {
        result.get(Publisher.TICK.toNanos(), TimeUnit.NANOSECONDS);
        return;
      } catch (TimeoutException stillOnItsWay) {
        synchronized (this) {
          openSender().serve();
        }
      } catch (ExecutionException e) {
        throw new KafkaException(
            "cannot publish to " + record.topic() + ": " + e.getCause(), e.getCause());
      } catch (InterruptedException e) {
        throw new InterruptException(e);
      }
    }
  }

  private Sender openSender() {
    if (isClosed) {
      throw new IllegalStateException("the scheduler is closed");
    }
    return sender;
  }
}
