package io.retryd.adopted;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Runs four consumers that know nothing of retryd, until it is killed.
 *
 * <p>Each reads the topic PREFIX-KIND, whose keys are 32-bit integers and whose values are text. It
 * writes what it fails on to PREFIX-KIND-dlt. The system properties "brokers" and "prefix" are
 * required.
 */
public final class Frameworks {
  static final String BROKERS = System.getProperty("brokers");
  static final String PREFIX = System.getProperty("prefix");

  private static final Map<String, Integer> deliveries = new ConcurrentHashMap<>();

  private Frameworks() {}

  /** Fails the first N deliveries of a value that starts with "N ", and prints the others. */
  static void save(String kind, String value) {
    int delivery = deliveries.merge(kind + " " + value, 1, Integer::sum);
    if (delivery <= Integer.parseInt(value.split(" ")[0])) {
      throw new IllegalStateException("boom " + delivery);
    }
    System.out.println(kind + " saved " + value);
  }

  /** Starts them all. Their own threads keep the process alive. */
  public static void main(String[] args) {
    try {
      StreamsApp.launch();
      SpringApp.launch();
      ConnectApp.launch();
    } catch (RuntimeException e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }
}
