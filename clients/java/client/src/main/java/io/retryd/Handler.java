package io.retryd;

/** Processes one record. A method that takes a ConsumerRecord fits as it is. */
@FunctionalInterface
public interface Handler<K, V> {
  /** Returns once the record is done with, and throws to have it retried. */
  void handle(Delivery<K, V> delivery) throws Exception;
}
