package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;

/**
 * Makes one try at sending a record, and never blocks. Call from one thread at a time.
 *
 * <p>Java's producer cannot be told not to auto-create topics. So it hears of a topic only after a
 * look-up has found it, and until then that topic's records wait here in order.
 */
final class Sender {
  private static final long METADATA_TIMEOUT_NS = Duration.ofSeconds(30).toNanos();

  private final Function<Compression, Producer<byte[], byte[]>> openProducer;
  private final Function<String, Future<?>> lookUp;
  private final Map<String, Gate> gates = new HashMap<>();
  private final Squeezer squeezer;
  private final Queue<Refusal> refusals = new ConcurrentLinkedQueue<>();
  private Compression compression = Compression.USUAL;
  private Producer<byte[], byte[]> producer;

  /** The producer whose codec was refused. It stays open, so that all it holds gets an answer. */
  private Producer<byte[], byte[]> retired;

  /** A refusal that another compression may overcome. */
  private record Refusal(Send send, Exception error) {}

  private record Send(ProducerRecord<byte[], byte[]> record, CompletableFuture<Void> result) {}

  private static final class Gate {
    final List<Send> waiting = new ArrayList<>();
    volatile boolean isOpen;
    Future<?> lookUp;
    long lookUpStartNs;
  }

  /** The future from lookUp succeeds if the topic exists. */
  Sender(
      Function<Compression, Producer<byte[], byte[]>> openProducer,
      Function<String, Future<?>> lookUp) {
    this.openProducer = openProducer;
    this.lookUp = lookUp;
    squeezer = new Squeezer(openProducer);
    producer = openProducer.apply(compression);
  }

  /** On real clients, with the connection settings among these. */
  static Sender open(Map<String, ?> config, Admin admin) {
    Map<String, ?> user = new HashMap<>(config);
    return new Sender(
        compression -> new KafkaProducer<>(Configs.producer(user, compression)),
        topic -> Topics.describe(admin, topic));
  }

  /** Looks a topic up ahead of its first record. */
  void expect(String topic) {
    gate(topic);
  }

  /** The result may complete on the producer's thread. */
  CompletableFuture<Void> send(ProducerRecord<byte[], byte[]> record) {
    Send send = new Send(record, new CompletableFuture<>());
    route(send);
    return send.result;
  }

  /** Sends or fails the records whose look-up has ended, and those to be compressed anew. */
  void serve() {
    for (Refusal refusal; (refusal = refusals.poll()) != null; ) {
      if (Squeezer.isTooLarge(refusal.error)) {
        squeezer.send(refusal.send.record, refusal.error, refusal.send.result);
      } else {
        stopCompressing(refusal.error);
        route(refusal.send);
      }
    }
    gates.forEach(this::serve);
  }

  private void serve(String topic, Gate gate) {
    if (gate.lookUp == null || !gate.lookUp.isDone()) {
      return;
    }
    Throwable error = null;
    try {
      Topics.await(gate.lookUp);
      producer().partitionsFor(topic);
    } catch (ExecutionException e) {
      error = e.getCause();
    } catch (InterruptException e) {
      throw e;
    } catch (KafkaException e) {
      boolean isEarly = System.nanoTime() - gate.lookUpStartNs < METADATA_TIMEOUT_NS;
      if (e instanceof TimeoutException && isEarly) {
        return; // The producer is still fetching the topic's metadata.
      }
      error = e;
    }
    gate.lookUp = null;
    gate.isOpen = error == null;
    List<Send> released = List.copyOf(gate.waiting);
    gate.waiting.clear();
    for (Send send : released) {
      if (error != null) {
        send.result.completeExceptionally(error);
      } else if (!send.result.isCancelled()) {
        route(send);
      }
    }
  }

  boolean isLookingUp() {
    return gates.values().stream().anyMatch(gate -> gate.lookUp != null);
  }

  /** Fails what is in flight. */
  void close() {
    closeProducer();
    if (retired != null) {
      retired.close(Duration.ZERO);
    }
    squeezer.close();
  }

  private void closeProducer() {
    if (producer != null) {
      producer.close(Duration.ZERO);
    }
    forgetProducer();
  }

  /** The next producer has no topic's metadata yet. */
  private void forgetProducer() {
    producer = null;
    gates.values().forEach(each -> each.isOpen = false);
  }

  private void stopCompressing(Exception refusal) {
    if (compression == Compression.USUAL) {
      Retryd.LOG.warn("Sending wrappers uncompressed from now on: {}", refusal.toString());
      compression = Compression.NONE;
      retired = producer;
      forgetProducer();
    }
  }

  private void route(Send send) {
    Gate gate = gate(send.record.topic());
    if (gate.lookUp == null) {
      produce(gate, send);
    } else {
      gate.waiting.add(send);
    }
  }

  private Gate gate(String topic) {
    Gate gate = gates.computeIfAbsent(topic, unused -> new Gate());
    if (!gate.isOpen && gate.lookUp == null) {
      gate.lookUp = lookUp.apply(topic);
      gate.lookUpStartNs = System.nanoTime();
    }
    return gate;
  }

  private Producer<byte[], byte[]> producer() {
    if (producer == null) {
      producer = openProducer.apply(compression);
    }
    return producer;
  }

  private void produce(Gate gate, Send send) {
    boolean isCompressed = compression == Compression.USUAL;
    try {
      producer.send(
          send.record,
          (metadata, error) -> {
            if (error == null) {
              send.result.complete(null);
              return;
            }
            if (Squeezer.isTooLarge(error) || (isCompressed && Compression.isRefusedBy(error))) {
              refusals.add(new Refusal(send, error));
              return;
            }
            if (error instanceof TimeoutException) {
              gate.isOpen = false; // The next look-up can name the cause.
            }
            send.result.completeExceptionally(error);
          });
    } catch (InterruptException e) {
      send.result.completeExceptionally(e);
    } catch (KafkaException | IllegalStateException e) {
      // Errors about one record go to its callback. After any other, the producer stays broken.
      send.result.completeExceptionally(e);
      closeProducer();
    }
  }
}
