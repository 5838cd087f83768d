package io.retryd;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.RecordBatchTooLargeException;
import org.apache.kafka.common.errors.RecordTooLargeException;

/**
 * Sends a record that was too large again, alone and with the strongest compression that the broker
 * takes. That can take seconds, so it has a thread of its own, started by the first such record.
 */
final class Squeezer {
  private final Function<Compression, Producer<byte[], byte[]>> openProducer;
  private final ExecutorService thread = Executors.newSingleThreadExecutor(Squeezer::newThread);
  private volatile boolean isClosed;

  // Used on that thread only.
  private Compression compression = Compression.STRONGEST_ZSTD;
  private Producer<byte[], byte[]> producer;

  Squeezer(Function<Compression, Producer<byte[], byte[]>> openProducer) {
    this.openProducer = openProducer;
  }

  static boolean isTooLarge(Throwable error) {
    return error instanceof RecordTooLargeException
        || error instanceof RecordBatchTooLargeException;
  }

  /** Completes the result, with tooLarge if the broker takes no strong compression. */
  void send(
      ProducerRecord<byte[], byte[]> record, Throwable tooLarge, CompletableFuture<Void> result) {
    thread.execute(
        () -> {
          if (isClosed || result.isCancelled()) {
            return;
          }
          Throwable error = tryOnce(record);
          if (Compression.isRefusedBy(error) && compression == Compression.STRONGEST_ZSTD) {
            compression = Compression.STRONGEST_GZIP;
            error = tryOnce(record);
          }
          if (error == null) {
            result.complete(null);
          } else {
            result.completeExceptionally(Compression.isRefusedBy(error) ? tooLarge : error);
          }
        });
  }

  void close() {
    isClosed = true;
    thread.execute(this::closeProducer);
    thread.shutdown();
  }

  /** Null once the broker has acknowledged it. */
  private Throwable tryOnce(ProducerRecord<byte[], byte[]> record) {
    Throwable error;
    try {
      if (producer == null) {
        producer = openProducer.apply(compression);
      }
      Topics.await(producer.send(record));
      return null;
    } catch (ExecutionException e) {
      error = e.getCause();
    } catch (RuntimeException | LinkageError | OutOfMemoryError e) {
      error = e; // Nobody watches this thread, so its failure must reach the result.
    }
    if (!isTooLarge(error)) {
      closeProducer();
    }
    return error;
  }

  private void closeProducer() {
    if (producer != null) {
      producer.close(Duration.ZERO);
      producer = null;
    }
  }

  private static Thread newThread(Runnable work) {
    Thread thread = new Thread(work, "retryd-squeezer");
    thread.setDaemon(true);
    return thread;
  }
}
