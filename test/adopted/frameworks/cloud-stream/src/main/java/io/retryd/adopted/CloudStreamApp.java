package io.retryd.adopted;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Fails on its first record, and prints the others. */
@SpringBootApplication
public class CloudStreamApp {
  @Bean
  Consumer<String> orders() {
    AtomicBoolean hasFailed = new AtomicBoolean();
    return value -> {
      if (!hasFailed.getAndSet(true)) {
        throw new RuntimeException("not saved", new IllegalStateException("no stock"));
      }
      System.out.println("saved " + value);
    };
  }

  /** Runs until it is killed. */
  public static void main(String[] args) {
    SpringApplication.run(CloudStreamApp.class, args);
  }
}
