package io.retryd;

import java.time.Duration;
import java.util.List;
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
 *   <li>In an outage, {@code poll} returns a source's records at a slower pace.
 *   <li>With order on, a poll has at most one record of a key. Each must be handled, failed or
 *       committed before the next poll. The consumer then commits on a timer of its own.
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

  /** Tells retryd and the metrics hook that a polled record has succeeded. */
  void handled(ConsumerRecord<K, V> record);

  /**
   * For a loop that iterates over each poll once, and calls {@link #handled} or {@link #failed}
   * before it takes the next record. From now on a poll's records are picked during that iteration,
   * which ends when an outage slows the pace, or after the limit. So calls that hang cannot cost
   * the consumer its place in the group.
   */
  void oneByOne(Duration limit);

  /** Whether the rest of a batch should wait: its calls have taken a second, or there is a pace. */
  boolean isPollDue();

  /** Has later polls return the rest of the last one again. Do not commit past these records. */
  void putBack(List<? extends ConsumerRecord<K, V>> rest);

  /** Whether it keeps order within a key. */
  boolean isOrdered();
}
