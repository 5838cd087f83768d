package io.retryd;

import static io.retryd.Rig.FIRST;
import static io.retryd.Rig.SECOND;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.apache.kafka.common.errors.UnsupportedCompressionTypeException;
import org.apache.kafka.common.errors.UnsupportedForMessageFormatException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.slf4j.MDC;
import retryd.v1.Retry.RetryWrapper;

/** What a RetryConsumer does when the broker is slow or refuses. */
@Timeout(60)
class RetryConsumerTest {
  private Rig rig = new Rig();

  @Test
  void wrappersArePipelinedAndCommitsFollowTheirAcknowledgements() throws Exception {
    read("ok", "bad", "ok", "bad", "ok");
    assertEquals(2, rig.producer.history().size());
    rig.consumer.commitSync();
    assertEquals(1, rig.committed.get(FIRST));
    rig.consumer.commitAsync(Map.of(FIRST, new OffsetAndMetadata(5)), null);
    assertEquals(1, rig.committed.get(FIRST));
    assertEquals(List.of(), rig.events);

    rig.producer.completeNext();
    rig.stepUntil(() -> rig.committed.get(FIRST) == 3);
    rig.producer.completeNext();
    rig.stepUntil(() -> rig.committed.get(FIRST) == 5);
    assertEquals(2, rig.events(Event.Kind.RETRIED).size());
  }

  @Test
  void refusedWrapperHoldsOnlyItsPartitionUntilAccepted() throws Exception {
    read("bad", "bad");
    rig.producer.errorNext(new TopicAuthorizationException("not allowed"));
    rig.producer.completeNext();
    rig.consumer.commitSync();
    rig.stepUntil(() -> rig.producer.history().size() == 3);
    rig.consumer.resume(List.of(FIRST));

    assertEquals(Set.of(FIRST), rig.raw.paused());
    assertEquals(Set.of(), rig.consumer.paused());
    assertEquals(0, rig.committed.get(FIRST));
    String reason = rig.events(Event.Kind.HELD).get(0).reason();
    assertTrue(reason.contains("retry-act-00h01m") && reason.contains("not allowed"), reason);

    rig.producer.completeNext();
    rig.stepUntil(() -> rig.committed.get(FIRST) == 2);
    assertEquals(Set.of(), rig.raw.paused());
  }

  @Test
  void refusedCodecIsDroppedWithoutHoldingThePartition() throws Exception {
    read("bad", "bad");
    answer(Compression.USUAL, new UnsupportedForMessageFormatException("no lz4"));
    answer(Compression.NONE, null);
    answer(Compression.USUAL, new UnsupportedCompressionTypeException("no lz4"));
    answer(Compression.NONE, null);
    read("bad");
    answer(Compression.NONE, null);
    rig.stepUntil(() -> rig.events(Event.Kind.RETRIED).size() == 3);
    assertEquals(List.of(), rig.events(Event.Kind.HELD));
  }

  @Test
  void largeWrapperTriesZstdThenGzipAndIsHeldOnlyIfNeitherDoes() throws Exception {
    read("bad");
    answer(Compression.USUAL, new RecordTooLargeException("too large"));
    answer(Compression.STRONGEST_ZSTD, new UnsupportedForMessageFormatException("no zstd"));
    assertEquals(List.of(), rig.events);
    answer(Compression.STRONGEST_GZIP, new UnsupportedForMessageFormatException("no gzip"));
    rig.stepUntil(() -> !rig.events.isEmpty());
    assertTrue(rig.events(Event.Kind.HELD).get(0).reason().contains("too large"));

    answer(Compression.USUAL, new RecordTooLargeException("too large"));
    answer(Compression.STRONGEST_GZIP, null);
    rig.stepUntil(() -> rig.events(Event.Kind.RETRIED).size() == 1);
  }

  @Test
  void recordsOfTopicThatCannotBePreparedAreReadAgain() {
    rig.prepareError = new KafkaException("it is compacted");
    assertThrows(KafkaException.class, () -> read("ok", "ok"));
    assertEquals(0, rig.raw.position(FIRST));
    assertEquals(List.of(), rig.polled);
  }

  @Test
  void applicationsPauseOutlastsOurs() throws Exception {
    read("bad");
    rig.producer.errorNext(new TopicAuthorizationException("not allowed"));
    rig.stepUntil(() -> rig.producer.history().size() == 2);
    rig.consumer.pause(List.of(FIRST));
    rig.producer.completeNext();
    rig.step();
    assertEquals(1, rig.events(Event.Kind.RETRIED).size());
    assertEquals(Set.of(FIRST), rig.raw.paused());
  }

  @Test
  void producerNeverHearsOfMissingTopicAndOthersCarryOn() throws Exception {
    rig = new Rig("retry-dlq");
    rig.write(SECOND, "bad");
    read("undecodable");
    rig.stepUntil(() -> rig.raw.paused().contains(FIRST));
    assertEquals(List.of("retry-act-00h01m"), sentTopics());

    rig.missingTopics.clear();
    rig.stepUntil(() -> sentTopics().contains("retry-dlq"));
  }

  @Test
  void brokenProducerIsReplaced() throws Exception {
    var broken = rig.producer;
    broken.sendException = new KafkaException("fatal");
    read("bad");
    rig.stepUntil(() -> rig.producer.history().size() == 1);
    assertTrue(broken.closed());
  }

  @Test
  void readingPausesAtTenThousandWrappers() {
    for (int i = 1; i < Publisher.MAX_WRAPPERS; i++) {
      rig.write(FIRST, "bad");
    }
    assertNextFailurePausesUntilAnAcknowledgement("bad");
  }

  @Test
  void readingPausesAt32Mebibytes() {
    rig.write(FIRST, "bad" + "x".repeat(31 << 20));
    assertNextFailurePausesUntilAnAcknowledgement("bad" + "x".repeat(1 << 20));
  }

  @Test
  void recordsLeftOutAreCommittedButNeverAheadOfTheApplication() throws Exception {
    rig.write(SECOND, "undecodable");
    read("ok", "undecodable");
    rig.producer.flush();
    rig.stepUntil(() -> rig.committed.getOrDefault(SECOND, 0L) == 1);
    assertNull(rig.committed.get(FIRST));

    rig.consumer.commitSync(Map.of(FIRST, new OffsetAndMetadata(1)));
    assertEquals(2, rig.committed.get(FIRST));
    assertEquals(1, rig.polled.size());
  }

  @Test
  void commitThatMeetsRebalanceIsMadeLater() throws Exception {
    read("ok");
    rig.commitError = new RebalanceInProgressException();
    rig.consumer.commitSync();
    rig.step();
    assertNull(rig.committed.get(FIRST));
    rig.commitError = null;
    rig.stepUntil(() -> rig.committed.getOrDefault(FIRST, 0L) == 1);
  }

  @Test
  void revocationWaitsForAcknowledgementsThenCommits() throws Exception {
    read("bad", "ok");
    rig.consumer.commitSync();
    Thread revoker = new Thread(() -> rig.raw.rebalance(List.of(SECOND)));
    revoker.start();
    while (revoker.getState() != Thread.State.TIMED_WAITING) {
      Thread.sleep(1);
    }
    rig.producer.completeNext();
    revoker.join();
    assertEquals(2, rig.committed.get(FIRST));

    rig.consumer.commitSync(Map.of(FIRST, new OffsetAndMetadata(9)));
    assertEquals(2, rig.committed.get(FIRST));
  }

  @Test
  void transactionGetsGroupMetadataOnlyOnceWrappersAreSafe() {
    read("bad");
    rig.producer.completeNext();
    rig.consumer.groupMetadata();
    assertEquals(1, rig.events(Event.Kind.RETRIED).size());
  }

  @Test
  void wrapperKeepsTheHeadersThatTheDeserializerRemoved() throws Exception {
    read("bad");
    assertNull(rig.polled.get(0).headers().lastHeader("type"));
    RetryWrapper wrapper = RetryWrapper.parseFrom(rig.producer.history().get(0).value());
    assertEquals("type", wrapper.getOriginal().getHeaders(0).getName().toStringUtf8());
  }

  @Test
  void whatWouldBypassTheGuardIsRefused() {
    var foreign = new ConsumerRecord<>("orders", 0, 0, "k", "v");
    assertThrows(IllegalArgumentException.class, () -> rig.consumer.failed(foreign, new Error()));
    assertThrows(
        UnsupportedOperationException.class,
        () -> rig.consumer.subscribe(new SubscriptionPattern(".*")));
  }

  @Test
  void loopStopsAfterTheRecordInHandWithItsIdsInTheMdc() {
    List.of("ok", "stop", "unread").forEach(value -> rig.write(FIRST, value));
    List<String> seen = new ArrayList<>();
    rig.consumer.run(
        delivery -> {
          seen.add(MDC.get("request_id") + " " + MDC.get("retryd_id"));
          if (delivery.value().equals("stop")) {
            rig.consumer.stop();
          }
        });
    assertEquals(List.of("r0 orders:0:0:-1:billing", "r1 orders:0:1:-1:billing"), seen);
    assertNull(MDC.get("request_id"));
    assertEquals(2, rig.events(Event.Kind.HANDLED).size());
    assertEquals(2, rig.committed.get(FIRST));
    assertTrue(rig.raw.closed());
  }

  @Test
  void outageLeavesTheRestOfPollUncommittedAndInOrder() throws Exception {
    IntStream.range(0, 30).forEach(n -> rig.write(FIRST, "ok"));
    rig.consumer.oneByOne(Duration.ofMinutes(1));
    for (var record : rig.consumer.poll(Duration.ZERO)) {
      rig.consumer.failed(record, new UnavailableException());
    }
    rig.producer.flush();
    rig.consumer.commitSync();
    assertEquals(20, rig.committed.get(FIRST));
    assertEquals(20, rig.events(Event.Kind.UNAVAILABLE).size());
    assertTrue(rig.consumer.poll(Duration.ZERO).isEmpty());
    assertEquals(Set.of(FIRST), rig.raw.paused());
    assertEquals(20, rig.consumer.position(FIRST));
  }

  @Test
  void slowCallsEndThePollEarly() {
    List.of("a", "b", "c").forEach(value -> rig.write(FIRST, value));
    rig.consumer.oneByOne(Duration.ZERO);
    for (String value : List.of("a", "b", "c")) {
      for (var record : rig.consumer.poll(Duration.ZERO)) {
        assertEquals(value, record.value());
        rig.consumer.handled(record);
      }
    }
    assertEquals(3, rig.events(Event.Kind.HANDLED).size());
  }

  @Test
  void probeGoesBeforeTheOtherPartitions() throws Exception {
    List.of("a", "b").forEach(value -> rig.write(FIRST, value));
    rig.consumer.oneByOne(Duration.ZERO);
    rig.step();
    RetryWrapper.Builder state = RetryWrapper.newBuilder().setGroup("billing").setAttempt(1);
    state.setTargetTopic("orders").setPayloadCrc32(0).getOutageBuilder().setFailures(1);
    byte[] header = Base64.getEncoder().encode(state.build().toByteArray());
    rig.write(SECOND, "").headers().add("retryd-state", header);
    Thread.sleep(150); // A slow call, after which Kafka's consumer is polled again.
    rig.step();
    rig.step();
    assertEquals(List.of("a", "", "b"), rig.polled.stream().map(ConsumerRecord::value).toList());
  }

  @Test
  void recordsThatArePutBackComeAgainUnlessSoughtPast() {
    read("a", "b", "c");
    assertThrows(
        IllegalArgumentException.class, () -> rig.consumer.putBack(rig.polled.subList(0, 1)));
    rig.consumer.putBack(rig.polled.subList(1, 3));
    rig.consumer.commitSync();
    assertEquals(1, rig.committed.get(FIRST));
    read();
    rig.consumer.putBack(rig.polled.subList(4, 5));
    rig.consumer.seek(FIRST, 3);
    read("d");
    assertEquals(
        List.of("a", "b", "c", "b", "c", "d"),
        rig.polled.stream().map(ConsumerRecord::value).toList());
  }

  @Test
  void errorEndsTheLoopAndLeavesItsRecordUncommitted() {
    assertThrows(StackOverflowError.class, () -> runUntil(delivery -> throwError()));
    assertEquals(1, rig.committed.get(FIRST));
  }

  @Test
  void interruptEndsTheLoopAndLeavesItsRecordUncommitted() {
    runUntil(
        delivery -> {
          throw new InterruptedException();
        });
    assertTrue(Thread.interrupted());
    assertEquals(1, rig.committed.get(FIRST));
    assertEquals(List.of(), sentTopics());
  }

  private void runUntil(Handler<String, String> second) {
    List.of("ok", "ends", "unread").forEach(value -> rig.write(FIRST, value));
    rig.consumer.run(
        delivery -> {
          if (delivery.offset() == 1) {
            second.handle(delivery);
          }
        });
  }

  private static void throwError() {
    throw new StackOverflowError();
  }

  private void assertNextFailurePausesUntilAnAcknowledgement(String value) {
    read();
    read(value);
    assertFalse(rig.raw.paused().contains(SECOND));
    rig.step();
    assertEquals(Set.of(FIRST, SECOND), rig.raw.paused());
    rig.producer.completeNext();
    rig.step();
    assertEquals(Set.of(), rig.raw.paused());
  }

  /** Answers that producer's next record; with null, acknowledges it. */
  private void answer(Compression compression, RuntimeException error) throws Exception {
    rig.stepUntil(
        () ->
            rig.producers.containsKey(compression)
                && rig.producers.get(compression).errorNext(error));
  }

  private void read(String... values) {
    List.of(values).forEach(value -> rig.write(FIRST, value));
    rig.step();
  }

  private List<String> sentTopics() {
    return rig.producer.history().stream().map(record -> record.topic()).toList();
  }
}
