package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** The vectors that all the client libraries share. */
class VectorsTest {
  private static JsonObject vectors;

  @BeforeAll
  static void load() throws IOException {
    String text = Files.readString(Path.of(System.getProperty("vectors")));
    vectors = JsonParser.parseString(text).getAsJsonObject();
    assertEquals(1, number(vectors, "version"));
  }

  @Test
  void namedPoliciesAreTheSharedOnes() {
    JsonObject policies = vectors.getAsJsonObject("policies");
    assertEquals(policy(policies.getAsJsonObject("tiered")), Policy.TIERED);
    assertEquals(policy(policies.getAsJsonObject("exponential")), Policy.EXPONENTIAL);
  }

  @TestFactory
  Stream<DynamicTest> backoffsGiveTheSharedDelays() {
    return each(
        "backoffs",
        vector -> {
          Policy policy =
              Policy.backoff(
                  millis(vector, "initial_ms"),
                  vector.get("factor").getAsDouble(),
                  millis(vector, "cap_ms"),
                  vector.get("count").getAsInt());
          assertEquals(delays(vector), policy.delays());
        });
  }

  @TestFactory
  Stream<DynamicTest> failuresGiveTheSharedBytes() {
    return each("cases", VectorsTest::check);
  }

  private static void check(JsonObject vector) {
    Retryd settings = settings(vector);
    ConsumerRecord<byte[], byte[]> record = record(vector.getAsJsonObject("record"));
    assertEquals(vector.get("skip").getAsBoolean(), settings.shouldSkip(record));
    if (settings.shouldSkip(record)) {
      return;
    }
    Delivery<byte[], byte[]> delivery = settings.delivery(record);
    JsonObject seen = new JsonObject();
    seen.addProperty("id", delivery.id());
    seen.addProperty("attempt", delivery.attempt());
    seen.addProperty("replays", delivery.replays());
    seen.addProperty("request_id", delivery.requestId());
    seen.addProperty("topic", delivery.originalTopic());
    seen.addProperty("partition", delivery.originalPartition());
    seen.addProperty("offset", delivery.originalOffset());
    seen.addProperty("timestamp_ms", delivery.originalTimestamp());
    assertEquals(vector.get("delivery"), seen);

    Verdict verdict = verdict(vector.getAsJsonObject("error"));
    ProducerRecord<byte[], byte[]> sent =
        Wrappers.wrap(delivery.reading, verdict, number(vector, "now_ms"));
    JsonObject wanted = vector.getAsJsonObject("publish");
    assertEquals(text(wanted, "topic"), sent.topic());
    assertArrayEquals(bytes(wanted, "key"), sent.key());
    assertEquals(headers(wanted), sent.headers());
    assertArrayEquals(bytes(wanted, "wrapper"), sent.value());
  }

  private static Retryd settings(JsonObject vector) {
    Retryd.Builder builder = Retryd.builder(text(vector, "group"));
    builder.policy(policy(vector.getAsJsonObject("policy")));
    if (vector.has("prefix")) {
      builder.prefix(text(vector, "prefix"));
    }
    if (vector.has("request_id_header")) {
      builder.requestIdHeader(text(vector, "request_id_header"));
    }
    if (vector.has("tiers")) {
      builder.tiers(
          objects(vector, "tiers")
              .collect(Collectors.toMap(t -> millis(t, "delay_ms"), t -> text(t, "topic"))));
    }
    return builder.build();
  }

  private static Verdict verdict(JsonObject error) {
    byte[] message = bytes(error, "message");
    return new Verdict(
        text(error, "type"),
        message == null ? null : new String(message, UTF_8),
        text(error, "verdict").equals("never"),
        text(error, "verdict").equals("after") ? millis(error, "after_ms") : null);
  }

  private static ConsumerRecord<byte[], byte[]> record(JsonObject record) {
    return new ConsumerRecord<>(
        text(record, "topic"),
        record.get("partition").getAsInt(),
        number(record, "offset"),
        number(record, "timestamp_ms"),
        TimestampType.CREATE_TIME,
        -1,
        -1,
        bytes(record, "key"),
        bytes(record, "value"),
        headers(record),
        Optional.empty());
  }

  private static Headers headers(JsonObject owner) {
    Headers headers = new RecordHeaders();
    objects(owner, "headers")
        .forEach(each -> headers.add(new String(bytes(each, "name"), UTF_8), bytes(each, "value")));
    return headers;
  }

  private static Policy policy(JsonObject policy) {
    String destination = text(policy, "destination").toUpperCase(Locale.ROOT) + "_TOPIC";
    return new Policy(delays(policy), Policy.Destination.valueOf(destination));
  }

  private static List<Duration> delays(JsonObject owner) {
    return owner.getAsJsonArray("delays_ms").asList().stream()
        .map(delay -> Duration.ofMillis(delay.getAsLong()))
        .toList();
  }

  private static Stream<DynamicTest> each(String section, Consumer<JsonObject> check) {
    return objects(vectors, section)
        .map(vector -> dynamicTest(text(vector, "name"), () -> check.accept(vector)));
  }

  private static Stream<JsonObject> objects(JsonObject owner, String name) {
    return owner.getAsJsonArray(name).asList().stream().map(JsonElement::getAsJsonObject);
  }

  private static byte[] bytes(JsonObject owner, String name) {
    return owner.get(name).isJsonNull() ? null : Base64.getDecoder().decode(text(owner, name));
  }

  private static String text(JsonObject owner, String name) {
    return owner.get(name).getAsString();
  }

  private static long number(JsonObject owner, String name) {
    return owner.get(name).getAsLong();
  }

  private static Duration millis(JsonObject owner, String name) {
    return Duration.ofMillis(number(owner, name));
  }
}
