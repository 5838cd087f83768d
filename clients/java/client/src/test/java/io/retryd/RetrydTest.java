package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.StickyAssignor;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import retryd.v1.Retry;
import retryd.v1.Retry.DeadReason;
import retryd.v1.Retry.RetryWrapper;

/** Settings and errors as Java has them. */
class RetrydTest {
  private static final Duration SECOND = Duration.ofSeconds(1);

  private final Retryd settings = Retryd.builder("billing").neverRetry(IOException.class).build();
  private final ConsumerRecord<byte[], byte[]> record =
      new ConsumerRecord<>("orders", 0, 7, null, null);

  @Test
  void invalidSettingsNameTheirCause() {
    refused("group", () -> Retryd.builder(""));
    refused("a b-dlq", () -> Retryd.builder("g").prefix("a b").build());
    refused("one tier", () -> Retryd.builder("g").tiers(Map.of()));
    refused("\"..\"", () -> Retryd.builder("g").tiers(Map.of(SECOND, "..")).build());
    refused("PT-1S", () -> Policy.of(SECOND.negated()));
    refused("2^63", () -> Policy.of(Duration.ofSeconds(Long.MAX_VALUE)));
    refused("1001", () -> Policy.of(Collections.nCopies(1001, SECOND).toArray(Duration[]::new)));
    refused("2147483647", () -> Policy.backoff(SECOND, 2, SECOND, Integer.MAX_VALUE));
    refused("factor", () -> Policy.backoff(SECOND, 0.5, SECOND, 1));
    refused("NaN", () -> Policy.backoff(SECOND, Double.NaN, SECOND, 1));
    refused("auto.commit", () -> settings.consumer(Map.of("enable.auto.commit", true), null, null));
    refused("audit", () -> settings.consumer(Map.of("group.id", "audit"), null, null));
    refused("patience", () -> Retryd.builder("g").patience(SECOND.negated()));
    Policy original = Policy.TIERED.to(Policy.Destination.ORIGINAL_TOPIC);
    refused("own topic", () -> Retryd.builder("g").ordered(true).policy(original).build());
    Retryd spaced = Retryd.builder("a b").policy(Policy.EXPONENTIAL).build();
    refused("orders.a b.retry", () -> spaced.prepare(null, List.of("orders")));
  }

  @Test
  void subclassesAndCausesOfClassifiedTypesAreNotRetried() throws IOException {
    RetryWrapper wrapper = wrap(new UncheckedIOException("outer", new FileNotFoundException()));
    assertEquals(DeadReason.DEAD_REASON_NOT_RETRYABLE, wrapper.getDeadReason());
    assertEquals("java.io.UncheckedIOException", wrapper.getFailures(0).getType());
    assertEquals(1, wrap(new IllegalStateException()).getAttempt());
  }

  @Test
  void retryAfterOutranksItsCauseAndReportsIt() throws IOException {
    RetryWrapper wrapper = wrap(new RetryAfterException(SECOND, new IOException("429")));
    assertEquals(1000, wrapper.getDelayMs());
    assertEquals("java.io.IOException", wrapper.getFailures(0).getType());
    assertEquals("429", wrapper.getFailures(0).getMessage());
    assertEquals(0, wrap(new RetryAfterException(SECOND.negated(), "past")).getDelayMs());
  }

  @Test
  void outageRanksBetweenTheHandlersWordAndListedClasses() {
    Retryd listing =
        Retryd.builder("g")
            .neverRetry(UncheckedIOException.class)
            .unavailable(IOException.class)
            .unavailable(FileNotFoundException.class, "disk")
            .build();
    IOException disk = new FileNotFoundException();
    assertEquals("disk", listing.judge(new UncheckedIOException(disk)).dependency());
    assertEquals("", listing.judge(new IOException(disk)).dependency());
    assertEquals("db", listing.judge(new UnavailableException("db", disk)).dependency());
    assertEquals(disk.getClass().getName(), listing.judge(new UnavailableException(disk)).type());
    assertTrue(listing.judge(new IOException(new NeverRetryException(disk))).never());
    assertEquals(SECOND, listing.judge(new RetryAfterException(SECOND, disk)).after());
    assertNull(listing.judge(new IllegalStateException()).dependency());
  }

  @Test
  void orderedTakesTheRangeAssignorOrRefuses() {
    Retryd ordered = Retryd.builder("g").ordered(true).build();
    String name = "partition.assignment.strategy";
    String range = RangeAssignor.class.getName();
    for (Object given :
        List.of(List.of(StickyAssignor.class, RangeAssignor.class), "x, " + range)) {
      assertEquals(range, Configs.consumer(Map.of(name, given), ordered).get(name));
    }
    assertEquals(range, Configs.consumer(Map.of(), ordered).get(name));
    refused("Sticky", () -> Configs.consumer(Map.of(name, StickyAssignor.class), ordered));
    String remote = "group.remote.assignor";
    assertEquals(
        "range", Configs.consumer(Map.of("group.protocol", "CONSUMER"), ordered).get(remote));
    refused(
        "uniform",
        () -> Configs.consumer(Map.of("group.protocol", "consumer", remote, "uniform"), ordered));
    assertThrows(IllegalStateException.class, () -> ordered.wrap(record, new IOException()));
  }

  @Test
  void nestedMarkersReportTheErrorInside() throws IOException {
    Exception inner = new RetryAfterException(SECOND, new ArithmeticException());
    RetryWrapper wrapper = wrap(new NeverRetryException(new NeverRetryException(inner)));
    assertEquals(DeadReason.DEAD_REASON_NOT_RETRYABLE, wrapper.getDeadReason());
    assertEquals("java.lang.ArithmeticException", wrapper.getFailures(0).getType());
  }

  @Test
  void loopOfCausesAndLoneSurrogatesPass() throws IOException {
    Exception first = new Exception("a" + (char) 0xd800 + "b" + (char) 0xd83d);
    first.initCause(new Exception(first));
    assertEquals("a�b�", wrap(first).getFailures(0).getMessage());
  }

  @Test
  void stateWithoutPaddingIsNotHonoured() {
    RetryWrapper.Builder state = RetryWrapper.newBuilder().setGroup("audit").setPayloadCrc32(0);
    byte[] bytes =
        state.setOriginal(Retry.Record.newBuilder().setTopic("orders")).build().toByteArray();
    record.headers().add("retryd-state", Base64.getEncoder().encode(bytes));
    assertTrue(settings.shouldSkip(record));
    record.headers().add("retryd-state", Base64.getEncoder().withoutPadding().encode(bytes));
    assertFalse(settings.shouldSkip(record));
  }

  @Test
  void requestIdHeaderMatchesOnlyInAsciiCase() {
    record.headers().add("x-requeſt-id", "r".getBytes(UTF_8));
    assertEquals("", settings.delivery(record).requestId());
  }

  @Test
  void requestIdStaysOnOneLogLine() {
    record.headers().add("x-request-id", "a\r\nb".getBytes(UTF_8));
    assertEquals("a\r\nb", settings.delivery(record).requestId());
    assertEquals(
        "id=orders:0:7:-1:billing request_id=a��b attempt=0", settings.delivery(record).toString());
  }

  @Test
  void producerInheritsOnlyHowToConnect() {
    Map<String, Object> producer =
        Configs.producer(
            Map.of(
                "security.protocol", "SSL",
                "plugin.option", "x",
                "interceptor.classes", "ForConsumers",
                "acks", "0",
                "transactional.id", "t"),
            Compression.USUAL);
    assertEquals("SSL", producer.get("security.protocol"));
    assertEquals("x", producer.get("plugin.option"));
    assertEquals("all", producer.get("acks"));
    assertFalse(producer.containsKey("interceptor.classes"));
    assertFalse(producer.containsKey("transactional.id"));
  }

  @Test
  void producerCompressesAsTheApplicationSays() {
    assertEquals("lz4", Configs.producer(Map.of(), Compression.USUAL).get("compression.type"));
    Map<String, Object> gzip = Map.of("compression.type", "gzip", "compression.gzip.level", 3);
    assertTrue(Configs.producer(gzip, Compression.USUAL).entrySet().containsAll(gzip.entrySet()));
  }

  @Test
  void theStrongestCompressionHasTimeToFinish() {
    Map<String, Object> producer = Configs.transactional(Map.of(), Compression.STRONGEST_ZSTD, "t");
    assertEquals(120_000, producer.get("delivery.timeout.ms"));
  }

  @Test
  void everyPolicyTakesTheOwnTopic() {
    for (Policy policy :
        List.of(Policy.TIERED, Policy.of(), Policy.backoff(SECOND, 2, SECOND, 3))) {
      assertEquals(Policy.Destination.OWN_TOPIC, policy.destination());
    }
  }

  private RetryWrapper wrap(Throwable error) throws IOException {
    return RetryWrapper.parseFrom(settings.wrap(record, error).value());
  }

  private static void refused(String words, Executable action) {
    String message = assertThrows(IllegalArgumentException.class, action).getMessage();
    assertTrue(message.contains(words), message);
  }
}
