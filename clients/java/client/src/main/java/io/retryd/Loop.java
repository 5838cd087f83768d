package io.retryd;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.WakeupException;

/** The ready consumer loop. It waits for the broker only in poll and at its end. */
final class Loop<K, V> {
  private static final Duration POLL_TIMEOUT = Duration.ofSeconds(1);

  private final Session<K, V> session;
  private final CompletableFuture<Void> ended = new CompletableFuture<>();
  private volatile Thread thread;
  private volatile boolean isStopping;

  Loop(Session<K, V> session) {
    this.session = session;
  }

  void run(Handler<K, V> handler) {
    thread = Thread.currentThread();
    try {
      while (goesOn()) {
        pollAndHandle(handler);
      }
    } finally {
      try {
        session.close(session.consumer::close);
      } finally {
        ended.complete(null);
      }
    }
  }

  void stop() {
    isStopping = true;
    if (thread != null && thread != Thread.currentThread()) {
      session.consumer.wakeup();
      ended.join();
    }
  }

  private boolean goesOn() {
    return !isStopping && !Thread.currentThread().isInterrupted();
  }

  private void pollAndHandle(Handler<K, V> handler) {
    try {
      ConsumerRecords<K, V> records = session.poll(POLL_TIMEOUT);
      for (TopicPartition partition : records.partitions()) {
        for (ConsumerRecord<K, V> record : records.records(partition)) {
          if (!goesOn()) {
            return;
          }
          handle(handler, Delivery.of(record).asOriginal());
          session.commits.want(partition, Session.after(record));
        }
      }
    } catch (WakeupException | InterruptException e) {
      isStopping = true;
    }
  }

  private void handle(Handler<K, V> handler, Delivery<K, V> delivery) {
    Exception error = null;
    delivery.putInMdc();
    try {
      handler.handle(delivery);
    } catch (InterruptedException e) {
      throw new InterruptException(e); // Not the record's fault: it stays uncommitted.
    } catch (Exception e) {
      error = e;
    } finally {
      Delivery.clearMdc();
    }
    if (error == null) {
      session.handled(delivery);
    } else {
      session.failed(delivery, error);
    }
  }
}
