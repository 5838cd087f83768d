package io.retryd;

import static io.retryd.Vectors.assertPublishes;
import static io.retryd.Vectors.delays;
import static io.retryd.Vectors.each;
import static io.retryd.Vectors.millis;
import static io.retryd.Vectors.number;
import static io.retryd.Vectors.objects;
import static io.retryd.Vectors.policy;
import static io.retryd.Vectors.record;
import static io.retryd.Vectors.text;
import static io.retryd.Vectors.verdict;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** The vectors that all the client libraries share. */
class VectorsTest {
  private static JsonObject vectors;

  @BeforeAll
  static void load() throws IOException {
    vectors = Vectors.load("vectors");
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
        vectors,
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
    return each(vectors, "cases", VectorsTest::check);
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
    Outgoing sent = Wrappers.wrap(delivery.reading, verdict, number(vector, "now_ms"), null);
    assertPublishes(vector.getAsJsonObject("publish"), sent.record());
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
}
