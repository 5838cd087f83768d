package io.retryd;

import java.util.Collection;
import java.util.Map;
import java.util.concurrent.Future;

/** What a subscription needs of an admin client. Only lookUp returns without waiting. */
interface Cluster {
  /**
   * Checks that a source suits the policy, and creates the own topic if the policy needs it.
   *
   * @return false if the source does not exist yet
   */
  boolean prepare(String source);

  /** Whether the source has an own topic. */
  boolean hasOwnTopic(String source);

  /** Raises the settings of the source's own topic, or throws if it would lose retries. */
  void mendOwnTopic(String source);

  /** Gives the source's own topic as many partitions as the source has, or throws. */
  void matchPartitions(String source);

  /** Each future succeeds if its topic exists. */
  Map<String, ? extends Future<?>> lookUp(Collection<String> topics);

  void close();
}
