package io.retryd.boot;

import io.retryd.OnDead;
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
 * @param unavailable Exceptions that say that no record can succeed, also as subclasses or causes.
 *     Records wait that out without spending a retry, and the consumer slows down.
 * @param dependencies Exceptions that say that one dependency is down, under its name. Records wait
 *     that out without spending a retry, and the others go on.
 * @param patience How long a record may wait out an outage before it spends retries.
 * @param ordered Whether a record waits until every earlier record of its key is finished.
 * @param onDead What a dead letter does to the later records of its key, where order is kept.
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
    @DefaultValue List<Class<? extends Throwable>> unavailable,
    @DefaultValue Map<String, List<Class<? extends Throwable>>> dependencies,
    @DefaultValue("24h") Duration patience,
    @DefaultValue("false") boolean ordered,
    @DefaultValue("block") OnDead onDead,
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
   * @param unavailable Further exceptions that say that no record can succeed.
   * @param dependencies Further exceptions that say that one dependency is down, under its name.
   * @param patience How long a record may wait out an outage.
   * @param ordered Whether order is kept within a key.
   * @param onDead What a dead letter does to the later records of its key.
   */
  public record Group(
      Named policy,
      List<Duration> delays,
      Backoff backoff,
      Policy.Destination destination,
      @DefaultValue List<Class<? extends Throwable>> neverRetry,
      @DefaultValue List<Class<? extends Throwable>> unavailable,
      @DefaultValue Map<String, List<Class<? extends Throwable>>> dependencies,
      Duration patience,
      Boolean ordered,
      OnDead onDead) {
    private static final Group AS_FOR_ALL =
        new Group(null, null, null, null, List.of(), List.of(), Map.of(), null, null, null);
  }

  /** The settings for a consumer group. Throws IllegalArgumentException for a wrong one. */
  public Retryd.Builder builder(String group) {
    Group own = groups.getOrDefault(group, Group.AS_FOR_ALL);
    Policy forAll = policyOf("retryd", policy, delays, backoff).orElse(Policy.TIERED);
    Policy chosen =
        policyOf("retryd.groups." + group, own.policy, own.delays, own.backoff).orElse(forAll);
    Retryd.Builder builder =
        Retryd.builder(group)
            .policy(chosen.to(Objects.requireNonNullElse(own.destination, destination)))
            .patience(Objects.requireNonNullElse(own.patience, patience))
            .ordered(Objects.requireNonNullElse(own.ordered, ordered))
            .onDead(Objects.requireNonNullElse(own.onDead, onDead))
            .prefix(prefix.strip())
            .requestIdHeader(requestIdHeader.strip());
    if (!tiers.isEmpty()) {
      builder.tiers(tiers);
    }
    if (deadLetterTopic != null) {
      builder.deadLetterTopic(deadLetterTopic.strip());
    }
    for (var types : List.of(neverRetry, own.neverRetry)) {
      exceptions("never-retry", types).forEach(builder::neverRetry);
    }
    addOutages(builder, unavailable, dependencies);
    addOutages(builder, own.unavailable, own.dependencies);
    return builder;
  }

  private static void addOutages(
      Retryd.Builder builder,
      List<Class<? extends Throwable>> unnamed,
      Map<String, List<Class<? extends Throwable>>> named) {
    exceptions("unavailable", unnamed).forEach(builder::unavailable);
    named.forEach(
        (name, types) ->
            exceptions("dependencies." + name, types)
                .forEach(type -> builder.unavailable(type, name)));
  }

  /** Boot binds any class, whatever the bound says. */
  private static List<Class<? extends Throwable>> exceptions(
      String where, List<Class<? extends Throwable>> types) {
    for (Class<?> type : types) {
      if (!Throwable.class.isAssignableFrom(type)) {
        throw new IllegalArgumentException(where + ": " + type.getName() + " is no exception");
      }
    }
    return types;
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
