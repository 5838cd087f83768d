package io.retryd.bench;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Locale;
import java.util.Scanner;

/**
 * The handler of both applications: it fails a record's first delivery and accepts its retry.
 *
 * <p>A line "FIRST COUNT SKIP" on standard input begins a round; its records are held until then.
 * Once each has succeeded, a line of JSON accounts for them. SKIP of them are left out of the
 * lateness, which counts from the due time in the value.
 */
final class Rounds {
  private static final int VALUE_BYTES = 1024;

  private final BitSet succeeded = new BitSet();
  private long first;
  private long[] lateMs = {};
  private int failed;
  private int left;
  private int repeated;
  private int wrong;

  void handle(byte[] value, boolean isRetry) throws InterruptedException {
    ByteBuffer stamp = ByteBuffer.wrap(value).order(ByteOrder.LITTLE_ENDIAN);
    count(stamp.getLong(0), stamp.getLong(8), value.length, isRetry);
    if (!isRetry) {
      throw new IllegalStateException("the database is down");
    }
  }

  private synchronized void count(long number, long dueMs, int size, boolean isRetry)
      throws InterruptedException {
    while (number >= first + lateMs.length) {
      wait();
    }
    if (size != VALUE_BYTES) {
      wrong++;
    }
    if (!isRetry) {
      failed++;
    } else if (succeeded.get((int) number)) {
      repeated++;
    } else {
      succeeded.set((int) number);
      lateMs[(int) (number - first)] = System.currentTimeMillis() - dueMs;
      if (--left == 0) {
        notifyAll();
      }
    }
  }

  void serve() throws InterruptedException {
    for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
      System.out.println(run(input.nextLong(), input.nextInt(), input.nextInt()));
    }
    Runtime.getRuntime().halt(0);
  }

  private synchronized String run(long from, int count, int skip) throws InterruptedException {
    first = from;
    lateMs = new long[count];
    left = count;
    failed = 0;
    repeated = 0;
    notifyAll();
    long began = System.nanoTime();
    while (left > 0) {
      wait();
    }
    double seconds = (System.nanoTime() - began) / 1e9;
    Arrays.sort(lateMs, skip, count);
    return String.format(
        Locale.ROOT,
        "{\"seconds\": %f, \"failed\": %d, \"repeated\": %d, \"wrong\": %d, \"early\": %d,"
            + " \"late_p99_ms\": %d}",
        seconds,
        failed,
        repeated,
        wrong,
        Arrays.stream(lateMs).filter(ms -> ms < 0).count(),
        lateMs[skip + (int) ((count - skip) * 0.99)]);
  }
}
