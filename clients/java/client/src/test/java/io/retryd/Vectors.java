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
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.junit.jupiter.api.DynamicTest;

/** Reads the vectors that all the client libraries share. */
final class Vectors {
  private Vectors() {}

  /** The system property names the file. */
  static JsonObject load(String property) throws IOException {
    String text = Files.readString(Path.of(System.getProperty(property)));
    JsonObject vectors = JsonParser.parseString(text).getAsJsonObject();
    assertEquals(1, number(vectors, "version"));
    return vectors;
  }

  static Stream<DynamicTest> each(JsonObject owner, String section, Consumer<JsonObject> check) {
    return objects(owner, section)
        .map(vector -> dynamicTest(text(vector, "name"), () -> check.accept(vector)));
  }

  static void assertPublishes(JsonObject wanted, ProducerRecord<byte[], byte[]> sent) {
    assertEquals(text(wanted, "topic"), sent.topic());
    assertArrayEquals(bytes(wanted, "key"), sent.key());
    assertEquals(headers(wanted), sent.headers());
    assertArrayEquals(bytes(wanted, "wrapper"), sent.value());
  }

  static Verdict verdict(JsonObject error) {
    byte[] message = bytes(error, "message");
    return new Verdict(
        text(error, "type"),
        message == null ? null : new String(message, UTF_8),
        text(error, "verdict").equals("never"),
        text(error, "verdict").equals("after") ? millis(error, "after_ms") : null,
        text(error, "verdict").equals("unavailable") ? text(error, "dependency") : null);
  }

  static ConsumerRecord<byte[], byte[]> record(JsonObject record) {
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

  static Headers headers(JsonObject owner) {
    Headers headers = new RecordHeaders();
    objects(owner, "headers")
        .forEach(each -> headers.add(new String(bytes(each, "name"), UTF_8), bytes(each, "value")));
    return headers;
  }

  static Policy policy(JsonObject policy) {
    String destination = text(policy, "destination").toUpperCase(Locale.ROOT) + "_TOPIC";
    return new Policy(delays(policy), Policy.Destination.valueOf(destination));
  }

  static List<Duration> delays(JsonObject owner) {
    return owner.getAsJsonArray("delays_ms").asList().stream()
        .map(delay -> Duration.ofMillis(delay.getAsLong()))
        .toList();
  }

  static Stream<JsonObject> objects(JsonObject owner, String name) {
    return owner.getAsJsonArray(name).asList().stream().map(JsonElement::getAsJsonObject);
  }

  static byte[] bytes(JsonObject owner, String name) {
    return owner.get(name).isJsonNull() ? null : Base64.getDecoder().decode(text(owner, name));
  }

  static String text(JsonObject owner, String name) {
    return owner.get(name).getAsString();
  }

  static long number(JsonObject owner, String name) {
    return owner.get(name).getAsLong();
  }

  static Duration millis(JsonObject owner, String name) {
    return Duration.ofMillis(number(owner, name));
  }
}
