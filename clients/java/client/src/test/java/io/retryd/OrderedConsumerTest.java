package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.KafkaException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** An ordered RetryConsumer's polls, seeks and commits. */
@Timeout(60)
class OrderedConsumerTest {
  private static final Exception BOOM = new IllegalStateException("boom");

  private final OrderedRig rig = new OrderedRig();

  static IntStream seeds() {
    return IntStream.range(0, 8);
  }

  /** Failures, a small table, retries that overtake and repeat, put-backs and lost partitions. */
  @ParameterizedTest
  @MethodSource("seeds")
  void noRecordIsTriedTooSoonAndNoneIsLost(int seed) {
    Random random = new Random(seed);
    Map<String, Integer> written = new HashMap<>();
    for (int i = 0; i < 150; i++) {
      String key = "k" + random.nextInt(9);
      rig.write(key, written.merge(key, 1, Integer::sum).toString());
    }
    rig.room = 128;
    rig.start();
    boolean isBatch = seed % 2 == 0;
    if (!isBatch) {
      rig.consumer.oneByOne(Duration.ofSeconds(1));
    }
    Map<String, Integer> finished = new HashMap<>();
    while (!finished.equals(written)) {
      assertFalse(Thread.interrupted(), () -> "stalled at " + finished);
      Iterable<ConsumerRecord<String, String>> records = rig.consumer.poll(Duration.ZERO);
      if (isBatch) {
        List<ConsumerRecord<String, String>> batch = new ArrayList<>();
        records.forEach(batch::add);
        assertEquals(batch.size(), batch.stream().map(ConsumerRecord::key).distinct().count());
        batch.forEach(record -> assertInTurn(record, finished));
        int end = random.nextInt(4) == 0 ? random.nextInt(batch.size() + 1) : batch.size();
        rig.consumer.putBack(batch.subList(end, batch.size()));
        records = batch.subList(0, end);
      }
      for (ConsumerRecord<String, String> record : records) {
        assertInTurn(record, finished);
        if (random.nextInt(5) == 0) {
          rig.consumer.failed(record, BOOM);
        } else {
          finished.merge(record.key(), Integer.valueOf(record.value()), Math::max);
          rig.consumer.handled(record);
        }
      }
      rig.redeliverSome(random);
      if (random.nextInt(25) == 0) {
        rig.reassign(random.nextInt(3) == 0);
      }
    }
  }

  @Test
  void tableIsCommittedOnlyOnceItsWrappersAreAcknowledged() {
    rig.write("ann", "1");
    rig.write("ann", "2");
    rig.write("bob", "1");
    rig.acknowledgesAtOnce = false;
    rig.start();
    rig.consumer.failed(poll().get(0), BOOM);
    rig.consumer.handled(poll().get(0));
    rig.consumer.commitSync();
    poll();
    assertEquals(0, rig.committedTable().next);

    rig.producer.flush();
    while (rig.committedTable().next != 3) {
      rig.consumer.poll(Duration.ofMillis(10));
    }
    assertEquals(
        Map.of(Table.hash("ann".getBytes(UTF_8)), new Table.Blocked(-1, 1)),
        rig.committedTable().keys);
    assertEquals(List.of(Event.Kind.HANDLED, Event.Kind.RETRIED, Event.Kind.FOLLOWED), rig.events);
  }

  @Test
  void fullTableWaitsAndSaysSo() {
    List.of("a", "b", "c", "d", "e").forEach(key -> rig.write(key, "1"));
    rig.room = 200;
    rig.start();
    poll().forEach(record -> rig.consumer.failed(record, BOOM));
    assertEquals(List.of(), poll());
    assertEquals(4, rig.producer.history().size());
    assertTrue(rig.events.contains(Event.Kind.BLOCKED));
    assertEquals(Set.of(OrderedRig.SOURCE), rig.raw.paused());

    rig.redeliver(rig.producer.history().get(1));
    rig.consumer.handled(poll().get(0));
    assertEquals("e", poll().get(0).key());
  }

  @Test
  void sourceWaitsBrieflyForBusyKeyThatIsNearlyFree() {
    Chase chase = new Chase();
    Table table = new Table(1, 22, -1);
    table.keys.put(7L, new Table.Blocked(9, 21));
    chase.follow(7, 20, 5000);
    chase.follow(7, 21, 5010);
    assertFalse(chase.holds(table, 7, 5020));
    table.keys.put(7L, new Table.Blocked(20, 21));
    assertTrue(chase.holds(table, 7, 5499));
    assertFalse(chase.holds(table, 8, 5499));
    assertFalse(chase.holds(table, 7, 5500));
  }

  @Test
  void tooLittleRoomIsNamed() {
    rig.room = 100;
    String message = assertThrows(KafkaException.class, rig::start).getMessage();
    assertTrue(message.contains("offset.metadata.max.bytes"), message);
  }

  @Test
  void seekStartsNewEpochUnlessItChangesNothing() {
    rig.write("ann", "1");
    rig.start();
    final long epoch = rig.committedTable().epoch;
    rig.consumer.failed(poll().get(0), BOOM);
    rig.write("ann", "2");
    rig.consumer.seek(OrderedRig.SOURCE, 1);
    assertEquals(List.of(), poll());
    assertEquals(epoch, rig.committedTable().epoch);

    rig.consumer.seek(OrderedRig.SOURCE, 0);
    assertEquals("1", poll().get(0).value());
    assertNotEquals(epoch, rig.committedTable().epoch);
  }

  @Test
  void recordWithNoOutcomeIsAnErrorAndComesAgain() {
    rig.write("ann", "1");
    rig.write("ann", "2");
    rig.start();
    poll();
    assertThrows(IllegalStateException.class, this::poll);
    assertEquals("1", poll().get(0).value());
    rig.consumer.commitAsync();
    assertEquals("2", poll().get(0).value());
  }

  @Test
  void halfOfPairIsNotRead() {
    rig.write("ann", "1");
    rig.start();
    rig.raw.rebalance(List.of(OrderedRig.SOURCE));
    assertEquals(List.of(), poll());
    rig.raw.rebalance(List.of(OrderedRig.SOURCE, OrderedRig.OWN));
    assertFalse(poll().isEmpty());
  }

  private static void assertInTurn(
      ConsumerRecord<String, String> record, Map<String, Integer> done) {
    assertTrue(
        Integer.parseInt(record.value()) <= done.getOrDefault(record.key(), 0) + 1,
        () -> record.key() + " " + record.value() + " with " + done);
  }

  private List<ConsumerRecord<String, String>> poll() {
    List<ConsumerRecord<String, String>> records = new ArrayList<>();
    rig.consumer.poll(Duration.ZERO).forEach(records::add);
    return records;
  }
}
