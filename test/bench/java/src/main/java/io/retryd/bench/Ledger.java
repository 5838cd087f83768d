package io.retryd.bench;

import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** A handler of accounts' events. Any that comes out of its account's order ends the process. */
final class Ledger {
  private static final int ACCOUNTS = 10_000;
  private static final int VALUE_BYTES = 1024;

  private final int count;
  private final int partitions;
  private final boolean fails;
  private final int[] sequences = new int[ACCOUNTS];
  private final BitSet failed = new BitSet();
  private final CountDownLatch end = new CountDownLatch(1);
  private int saved;
  private long beganNs;
  private long endedNs;

  /** Takes the first count events. With fails, every hundredth of a partition fails once. */
  Ledger(int count, int partitions, boolean fails) {
    this.count = count;
    this.partitions = partitions;
    this.fails = fails;
  }

  /** A value starts with its number, its account and its place in that account's sequence. */
  static void write(String brokers, String topic, int partitions, int count) {
    Random random = new Random(1);
    int[] sequences = new int[ACCOUNTS];
    try (var producer = new KafkaProducer<byte[], byte[]>(Settings.producer(brokers, 10))) {
      for (int number = 0; number < count; number++) {
        int partition = number % partitions;
        int account = random.nextInt(ACCOUNTS / partitions) * partitions + partition;
        byte[] value = new byte[VALUE_BYTES];
        random.nextBytes(value);
        ByteBuffer.wrap(value).putInt(number).putInt(account).putInt(sequences[account]++);
        byte[] key = ByteBuffer.allocate(4).putInt(account).array();
        producer.send(new ProducerRecord<>(topic, partition, key, value));
      }
    }
  }

  synchronized void handle(byte[] value) {
    ByteBuffer fields = ByteBuffer.wrap(value);
    int number = fields.getInt();
    int account = fields.getInt();
    if (beganNs == 0) {
      beganNs = System.nanoTime();
    }
    if (number >= count) {
      return;
    }
    if (fields.getInt() != sequences[account]) {
      System.err.println("the event " + number + " came out of order, or twice");
      Runtime.getRuntime().halt(1);
    }
    if (fails && number / partitions % 100 == 50 && !failed.get(number)) {
      failed.set(number);
      throw new IllegalStateException("a deadlock");
    }
    sequences[account]++;
    if (++saved == count) {
      endedNs = System.nanoTime();
      end.countDown();
    }
  }

  /** Waits for the last success, and counts from the first call. */
  double perSecond() throws InterruptedException {
    end.await();
    return count * 1e9 / (endedNs - beganNs);
  }
}
