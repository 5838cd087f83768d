package io.retryd;

import java.time.Duration;
import java.util.Iterator;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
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
    session.oneByOne(Calls.USUAL_ROUND);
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
      Iterator<ConsumerRecord<K, V>> records = session.poll(POLL_TIMEOUT).iterator();
      while (goesOn() && records.hasNext()) {
        Delivery<K, V> delivery = Delivery.of(records.next());
        handle(handler, delivery.asOriginal());
        if (!session.isOrdered()) {
          session.commits.want(delivery.readFrom(), Session.after(delivery));
        }
      }
    } catch (WakeupException | InterruptException e) {
      isStopping = true;
    }
  }

  private void handle(Handler<K, V> handler, Delivery<K, V> delivery) {
    Throwable error = null;
    delivery.putInMdc();
    Consumer<Throwable> span = delivery.startSpan(true);
    try {
      handler.handle(delivery);
    } catch (InterruptedException e) {
      error = e;
      throw new InterruptException(e); // Not the record's fault: it stays uncommitted.
    } catch (Exception e) {
      error = e;
    } catch (Error e) {
      error = e;
      throw e;
    } finally {
      span.accept(error);
      Delivery.clearMdc();
    }
    if (error == null) {
      session.handled(delivery);
    } else {
      session.failed(delivery, error);
    }
  }
}
