package io.retryd;

import static io.retryd.Vectors.assertPublishes;
import static io.retryd.Vectors.bytes;
import static io.retryd.Vectors.each;
import static io.retryd.Vectors.headers;
import static io.retryd.Vectors.millis;
import static io.retryd.Vectors.number;
import static io.retryd.Vectors.objects;
import static io.retryd.Vectors.policy;
import static io.retryd.Vectors.record;
import static io.retryd.Vectors.text;
import static io.retryd.Vectors.verdict;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import io.retryd.KeyOrder.Turn;
import java.io.IOException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** The shared vectors of outages, the pace, key order and schedules. */
class MachinesTest {
  private static JsonObject machines;

  @BeforeAll
  static void load() throws IOException {
    machines = Vectors.load("machines");
  }

  @Test
  void hashesAndCapacitiesAreTheSharedOnes() {
    objects(machines, "hashes")
        .forEach(each -> assertEquals(number(each, "hash"), Table.hash(bytes(each, "key"))));
    objects(machines, "capacities")
        .forEach(
            each ->
                assertEquals(number(each, "keys"), Table.capacity(each.get("room").getAsInt())));
  }

  @TestFactory
  Stream<DynamicTest> tables() {
    return each(machines, "tables", MachinesTest::checkTable);
  }

  @TestFactory
  Stream<DynamicTest> paces() {
    return each(machines, "paces", MachinesTest::checkPace);
  }

  @TestFactory
  Stream<DynamicTest> histories() {
    return each(machines, "histories", MachinesTest::checkHistory);
  }

  @TestFactory
  Stream<DynamicTest> schedules() {
    return each(machines, "schedules", MachinesTest::checkSchedule);
  }

  private static void checkTable(JsonObject vector) {
    Table table = Table.parse(text(vector, "text"), number(vector, "offset"));
    JsonObject wanted = objectOrNull(vector, "table");
    if (wanted == null) {
      assertNull(table);
      return;
    }
    assertEquals(number(wanted, "epoch"), table.epoch);
    assertEquals(number(wanted, "next"), table.next);
    assertEquals(number(wanted, "own"), table.own);
    Map<Long, Table.Blocked> keys = new HashMap<>();
    for (JsonElement element : wanted.getAsJsonArray("keys")) {
      JsonArray key = element.getAsJsonArray();
      keys.put(
          key.get(0).getAsLong(),
          new Table.Blocked(key.get(1).getAsLong(), key.get(2).getAsLong()));
    }
    assertEquals(keys, table.keys);
    if (vector.get("is_written").getAsBoolean()) {
      assertEquals(text(vector, "text"), table.text());
    }
  }

  private static void checkPace(JsonObject vector) {
    Pace pace = new Pace();
    for (JsonObject event : objects(vector, "events").toList()) {
      long atMs = number(event, "at_ms");
      switch (text(event, "event")) {
        case "call" -> pace.call(atMs);
        case "unavailable" -> pace.unavailable(atMs, false);
        case "unavailable_again" -> pace.unavailable(atMs, true);
        case "other" -> pace.other(atMs);
        default -> assertEquals(number(event, "wait_ms"), pace.waitMs(atMs), event.toString());
      }
    }
  }

  private static void checkHistory(JsonObject history) {
    Retryd settings =
        Retryd.builder("billing")
            .policy(policy(history.getAsJsonObject("policy")))
            .patience(millis(history, "patience_ms"))
            .ordered(history.get("ordered").getAsBoolean())
            .onDead(OnDead.valueOf(text(history, "on_dead").toUpperCase(Locale.ROOT)))
            .build();
    Iterator<JsonElement> epochs = history.getAsJsonArray("epochs").iterator();
    JsonObject commit = objectOrNull(history, "commit");
    Table table =
        commit == null || !settings.isOrdered()
            ? null
            : Table.parse(text(commit, "text"), number(commit, "offset"));
    for (JsonObject step : objects(history, "steps").toList()) {
      Reading reading = Reading.of(settings, record(step.getAsJsonObject("record")));
      long offset = reading.raw().offset();
      boolean isJump =
          settings.isOrdered()
              && !reading.isOwn()
              && (table == null || table.isJump(offset, offset, number(step, "log_start")));
      assertEquals(step.get("is_jump").getAsBoolean(), isJump);
      if (isJump) {
        table = new Table(epochs.next().getAsLong(), offset, table == null ? -1 : table.own);
      }
      checkStep(step, new KeyOrder(table, Table.capacity(history.get("room").getAsInt())), reading);
      assertEquals(
          step.get("table").isJsonNull() ? null : text(step, "table"),
          table == null ? null : table.text());
    }
  }

  private static void checkStep(JsonObject step, KeyOrder order, Reading reading) {
    Turn turn = order.turnOf(reading);
    assertEquals(
        text(step, "action"), turn == Turn.CALL ? "call" : turn == Turn.WAIT ? "wait" : "none");
    if (turn == Turn.WAIT) {
      return;
    }
    JsonObject error = objectOrNull(step, "error");
    KeyOrder.Sends sends =
        order.conclude(reading, error == null ? null : verdict(error), number(step, "now_ms"));
    JsonObject publish = objectOrNull(step, "publish");
    if (publish == null) {
      assertNull(sends.wrapper());
    } else {
      assertPublishes(publish, sends.wrapper().record());
    }
    JsonObject receipt = objectOrNull(step, "receipt");
    assertEquals(
        receipt == null
            ? null
            : new ProducerRecord<byte[], byte[]>(
                text(receipt, "topic"),
                receipt.get("partition").getAsInt(),
                null,
                null,
                headers(receipt)),
        sends.receipt());
  }

  private static void checkSchedule(JsonObject vector) {
    Retryd settings = Retryd.builder("billing").build();
    String id = vector.get("id").isJsonNull() ? null : text(vector, "id");
    JsonObject publish = objectOrNull(vector, "publish");
    if (publish == null) {
      assertThrows(IllegalArgumentException.class, () -> Wrappers.cancellation(settings, id));
    } else if (text(vector, "call").equals("cancel")) {
      assertPublishes(publish, Wrappers.cancellation(settings, id));
    } else {
      JsonObject given = vector.getAsJsonObject("record");
      var record =
          new ProducerRecord<>(
              text(given, "topic"),
              null,
              bytes(given, "key"),
              bytes(given, "value"),
              headers(given));
      long nowMs = number(vector, "now_ms");
      var sent = Wrappers.scheduled(settings, record, number(vector, "at_ms"), id, nowMs);
      assertPublishes(publish, sent);
      assertEquals(nowMs, sent.timestamp());
    }
  }

  private static JsonObject objectOrNull(JsonObject owner, String name) {
    return owner.get(name).isJsonNull() ? null : owner.getAsJsonObject(name);
  }
}
