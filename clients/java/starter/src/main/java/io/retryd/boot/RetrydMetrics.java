package io.retryd.boot;

import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.retryd.Event;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** A metrics hook that counts one group's events in Micrometer, as {@code retryd.client.events}. */
public final class RetrydMetrics implements Consumer<Event> {
  private final MeterRegistry registry;
  private final String group;
  private final Map<String, Map<Event.Kind, Counter>> byTopic = new ConcurrentHashMap<>();

  /** The counters are tagged with the group, the original topic and the kind of event. */
  public RetrydMetrics(MeterRegistry registry, String group) {
    this.registry = registry;
    this.group = group;
  }

  @Override
  public void accept(Event event) {
    String topic = event.delivery().asOriginal().topic();
    byTopic.computeIfAbsent(topic, this::register).get(event.kind()).increment();
  }

  /** All kinds start at 0 together, so that an alert sees the first dead letter as a rise. */
  private Map<Event.Kind, Counter> register(String topic) {
    Map<Event.Kind, Counter> counters = new EnumMap<>(Event.Kind.class);
    for (Event.Kind kind : Event.Kind.values()) {
      counters.put(
          kind,
          Counter.builder("retryd.client.events")
              .description("What became of records, and reports of a partition that waits")
              .tags("group", group, "topic", topic, "kind", kind.name().toLowerCase(Locale.ROOT))
              .register(registry));
    }
    return counters;
  }
}
