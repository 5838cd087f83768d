package io.retryd;

import static io.opentelemetry.api.common.AttributeKey.longKey;
import static io.opentelemetry.api.common.AttributeKey.stringKey;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.sdk.testing.junit5.OpenTelemetryExtension;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.data.StatusData;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The ready loop's spans, with OpenTelemetry's SDK as the global instance. */
@Timeout(60)
class TracingTest {
  @RegisterExtension static final OpenTelemetryExtension SDK = OpenTelemetryExtension.create();

  private static final String TRACE = "0af7651916cd43dd8448eb211c80319c";
  private static final String PARENT = "b7ad6b7169203331";

  @Test
  void eachAttemptIsSpanInItsRecordsTrace() {
    OrderedRig rig = new OrderedRig();
    byte[] traceparent = ("00-" + TRACE + "-" + PARENT + "-01").getBytes(UTF_8);
    rig.write("ann", "1").headers().add("traceparent", traceparent);
    rig.onPoll = rig::redeliverAll;
    rig.start();
    List<String> current = new ArrayList<>();
    rig.consumer.run(
        delivery -> {
          current.add(Span.current().getSpanContext().getSpanId());
          if (delivery.attempt() == 0) {
            throw new IllegalStateException("a secret");
          }
          rig.consumer.stop();
        });

    List<SpanData> spans = SDK.getSpans();
    assertEquals(current, spans.stream().map(SpanData::getSpanId).toList());
    for (int attempt = 0; attempt < 2; attempt++) {
      SpanData span = spans.get(attempt);
      assertEquals(List.of(TRACE, PARENT), List.of(span.getTraceId(), span.getParentSpanId()));
      assertEquals("process orders", span.getName());
      assertEquals(SpanKind.CONSUMER, span.getKind());
      assertEquals(attempt, span.getAttributes().get(longKey("retryd.attempt")));
      assertEquals(attempt == 0 ? StatusData.error() : StatusData.unset(), span.getStatus());
      assertFalse(span.toString().contains("a secret"));
    }
    assertEquals(
        "java.lang.IllegalStateException",
        spans.get(0).getAttributes().get(stringKey("error.type")));
    assertEquals(0, spans.get(0).getAttributes().get(longKey("retryd.waited_ms")));
    assertTrue(spans.get(1).getAttributes().get(longKey("retryd.waited_ms")) >= 5000);
    assertFalse(Span.current().getSpanContext().isValid());
  }
}
