package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.context.propagation.TextMapGetter;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/** Puts each attempt in its record's own trace. No other class needs OpenTelemetry. */
public final class OpenTelemetryTracing implements Tracing {
  private static final TextMapGetter<Headers> HEADERS =
      new TextMapGetter<>() {
        @Override
        @SuppressWarnings("deprecation") // Older releases require it.
        public Iterable<String> keys(Headers headers) {
          return Stream.of(headers.toArray()).map(Header::key).toList();
        }

        @Override
        public String get(Headers headers, String name) {
          Header found = headers.lastHeader(name);
          return found == null || found.value() == null ? null : new String(found.value(), UTF_8);
        }
      };

  private final Supplier<OpenTelemetry> telemetry;

  /** Uses the global instance, which the application may set at any time. */
  public OpenTelemetryTracing() {
    // Older releases have only get, after which the global instance can no longer be set.
    boolean canPeek =
        Stream.of(GlobalOpenTelemetry.class.getMethods())
            .anyMatch(method -> method.getName().equals("getOrNoop"));
    telemetry = canPeek ? GlobalOpenTelemetry::getOrNoop : GlobalOpenTelemetry::get;
  }

  /** Uses this instance. */
  public OpenTelemetryTracing(OpenTelemetry telemetry) {
    this.telemetry = () -> telemetry;
  }

  @Override
  public Span start(Delivery<?, ?> delivery, boolean isAlone) {
    OpenTelemetry found = telemetry.get();
    Context parent =
        found
            .getPropagators()
            .getTextMapPropagator()
            .extract(Context.current(), delivery.headers(), HEADERS);
    var span =
        found
            .getTracer("io.retryd")
            .spanBuilder("process " + delivery.originalTopic())
            .setSpanKind(SpanKind.CONSUMER)
            .setParent(parent)
            .startSpan();
    if (span.isRecording()) {
      span.setAttribute("messaging.system", "kafka")
          .setAttribute("messaging.operation.type", "process")
          .setAttribute("messaging.destination.name", delivery.originalTopic())
          .setAttribute("messaging.consumer.group.name", delivery.reading.settings().group)
          .setAttribute("retryd.id", delivery.id())
          .setAttribute("retryd.attempt", delivery.attempt())
          .setAttribute("retryd.replays", delivery.replays())
          .setAttribute("retryd.waited_ms", delivery.waited().toMillis());
    }
    Scope scope = isAlone ? parent.with(span).makeCurrent() : Scope.noop();
    return errorType -> {
      scope.close();
      if (errorType != null) {
        span.setStatus(StatusCode.ERROR).setAttribute("error.type", errorType);
      }
      span.end();
    };
  }
}
