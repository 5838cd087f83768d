package io.retryd.boot;

import io.retryd.Policy;
import io.retryd.Retryd;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The {@code retryd.*} properties. IDEs show the descriptions below.
 *
 * @param enabled Whether listeners' failed records go to retryd.
 * @param containerFactories Container factory beans whose listeners are meant. By default, all.
 * @param prefix Start of the names of retryd's topics, as in its [retry] prefix.
 * @param tiers Retry topics, each under the shortest delay that it takes. By default, from the
 *     prefix.
 * @param deadLetterTopic Dead-letter topic of retryd. By default, from the prefix.
 * @param requestIdHeader Header that carries the request id.
 * @param policy Named delays: tiered (1m, 5m, 30m, 60m), the default, or exponential (500ms
 *     doubling to 30s, eight times).
 * @param delays Wait before each retry, in place of a named policy.
 * @param backoff Growing delays, in place of a named policy.
 * @param destination Where a retry is delivered.
 * @param neverRetry Exceptions that make a dead letter at once, also as subclasses or causes.
 * @param groups What differs for a consumer group, by its name.
 */
@ConfigurationProperties(prefix = "retryd", ignoreUnknownFields = false)
public record RetrydProperties(
    @DefaultValue("true") boolean enabled,
    @DefaultValue List<String> containerFactories,
    @DefaultValue("retry") String prefix,
    @DefaultValue Map<Duration, String> tiers,
    String deadLetterTopic,
    @DefaultValue("x-request-id") String requestIdHeader,
    Named policy,
    List<Duration> delays,
    Backoff backoff,
    @DefaultValue("own-topic") Policy.Destination destination,
    @DefaultValue List<Class<? extends Throwable>> neverRetry,
    @DefaultValue Map<String, Group> groups) {

  /** The policies that have a name. */
  public enum Named {
    TIERED,
    EXPONENTIAL
  }

  /**
   * Delays that grow.
   *
   * @param initial First delay.
   * @param factor Ratio of each delay to the one before.
   * @param cap Longest delay.
   * @param count Number of retries.
   */
  public record Backoff(
      @DefaultValue("500ms") Duration initial,
      @DefaultValue("2") double factor,
      @DefaultValue("30s") Duration cap,
      @DefaultValue("8") int count) {}

  /**
   * One consumer group's settings. What it leaves out is as for all groups.
   *
   * @param policy Named delays.
   * @param delays Wait before each retry.
   * @param backoff Growing delays.
   * @param destination Where a retry is delivered.
   * @param neverRetry Further exceptions that make a dead letter at once.
   */
  public record Group(
      Named policy,
      List<Duration> delays,
      Backoff backoff,
      Policy.Destination destination,
      @DefaultValue List<Class<? extends Throwable>> neverRetry) {}

  /** The settings for a consumer group. Throws IllegalArgumentException for a wrong one. */
  public Retryd.Builder builder(String group) {
    Group own = groups.getOrDefault(group, new Group(null, null, null, null, List.of()));
    Policy forAll = policyOf("retryd", policy, delays, backoff).orElse(Policy.TIERED);
    Policy chosen =
        policyOf("retryd.groups." + group, own.policy, own.delays, own.backoff).orElse(forAll);
    Retryd.Builder builder =
        Retryd.builder(group)
            .policy(chosen.to(Objects.requireNonNullElse(own.destination, destination)))
            .prefix(prefix.strip())
            .requestIdHeader(requestIdHeader.strip());
    if (!tiers.isEmpty()) {
      builder.tiers(tiers);
    }
    if (deadLetterTopic != null) {
      builder.deadLetterTopic(deadLetterTopic.strip());
    }
    for (Class<?> type : Stream.concat(neverRetry.stream(), own.neverRetry.stream()).toList()) {
      if (!Throwable.class.isAssignableFrom(type)) {
        throw new IllegalArgumentException("never-retry: " + type.getName() + " is no exception");
      }
      builder.neverRetry(type.asSubclass(Throwable.class));
    }
    return builder;
  }

  private static Optional<Policy> policyOf(
      String where, Named named, List<Duration> delays, Backoff backoff) {
    if (Stream.of(named, delays, backoff).filter(Objects::nonNull).count() > 1) {
      throw new IllegalArgumentException(where + ": set only one of policy, delays and backoff");
    }
    if (delays != null) {
      return Optional.of(Policy.of(delays.toArray(Duration[]::new)));
    }
    if (backoff != null) {
      return Optional.of(
          Policy.backoff(backoff.initial, backoff.factor, backoff.cap, backoff.count));
    }
    return Optional.ofNullable(named)
        .map(name -> name == Named.TIERED ? Policy.TIERED : Policy.EXPONENTIAL);
  }
}
