package io.retryd.adopted;

import jakarta.enterprise.context.ApplicationScoped;
import java.util.concurrent.atomic.AtomicBoolean;
import org.eclipse.microprofile.reactive.messaging.Incoming;

/** Fails on its first record, and prints the others. */
@ApplicationScoped
public class QuarkusApp {
  private final AtomicBoolean hasFailed = new AtomicBoolean();

  @Incoming("orders")
  void save(String value) {
    if (!hasFailed.getAndSet(true)) {
      throw new RuntimeException("not saved", new IllegalStateException("no stock"));
    }
    System.out.println("saved " + value);
  }
}
