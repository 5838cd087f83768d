package io.retryd;

import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * A Kafka consumer that hands failed records to retryd. It differs from a KafkaConsumer so:
 *
 * <ul>
 *   <li>{@code subscribe} and {@code assign} run the start-up checks, and block for them. They add
 *       the group's own topics, also those that appear later.
 *   <li>{@code poll} returns {@link Delivery} objects. It leaves out other groups' redeliveries,
 *       and hands to retryd what cannot be deserialized.
 *   <li>A commit stops short of a failed record whose wrapper is unacknowledged. That remainder,
 *       and a commit that timed out or met a rebalance, is made during a later poll, a revocation
 *       or close. Offsets of partitions that are not assigned are left out.
 *   <li>There is no auto-commit.
 * </ul>
 *
 * <p>Only {@code stop} and {@code wakeup} may be called from another thread. Get one from {@link
 * Retryd#consumer}; do not implement this interface.
 */
public interface RetryConsumer<K, V> extends Consumer<K, V> {
  /**
   * Polls, calls the handler and commits until {@link #stop} is called or the thread is
   * interrupted. Closes the consumer before it returns, also when it throws.
   */
  void run(Handler<K, V> handler);

  /** Ends {@link #run} after the record in hand. From another thread, waits for that. */
  void stop();

  /**
   * Starts publishing a polled record's wrapper, without waiting. Call it before committing past
   * the record.
   */
  void failed(ConsumerRecord<K, V> record, Throwable error);

  /**
   * Says that the application commits its offsets in Kafka transactions. Call it once, before the
   * first poll. The result takes the place of {@link #failed} and {@link #run}.
   *
   * @param transactionalId for the library's own producer: unique to this consumer, and best the
   *     same after a restart
   */
  Transactions transactions(String transactionalId);

  /** Tells the metrics hook that a polled record has succeeded. Commits nothing. */
  void handled(ConsumerRecord<K, V> record);
}
