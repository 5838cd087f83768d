package io.retryd;

import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One source partition's blocked keys, and their text in a commit. No I/O. */
final class Table {
  static final long MASK_48 = (1L << 48) - 1;

  private static final String PREFIX = "retryd1:";
  private static final String DIGITS =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  private static final Pattern TEXT = Pattern.compile(PREFIX + "([A-Za-z0-9+/]+)[.\\x00]*");
  private static final int HEAD_DIGITS = 26;
  private static final int KEY_DIGITS = 20;
  private static final long DISTANCE_LIMIT = 1L << 36;

  final long epoch;

  /** By the key's hash. */
  final Map<Long, Blocked> keys = new HashMap<>();

  /** The offset after the last record read from the source. */
  long next;

  /** The position on the own partition, or -1 if it is not known. */
  long own;

  /** All of a key's records up to done are finished, and tail is the last that retryd has. */
  record Blocked(long done, long tail) {}

  Table(long epoch, long next, long own) {
    this.epoch = epoch;
    this.next = next;
    this.own = own;
  }

  /** FNV-1a, folded to 48 bits. */
  static long hash(byte[] key) {
    long hash = 0xcbf29ce484222325L;
    for (byte each : key) {
      hash = (hash ^ (each & 0xff)) * 0x100000001b3L;
    }
    return (hash ^ hash >>> 48) & MASK_48;
  }

  /** How many keys fit so many bytes of metadata. */
  static int capacity(int room) {
    return (room - 36) / KEY_DIGITS;
  }

  /** Null if this commit has no table. */
  static Table parse(String metadata, long offset) {
    Matcher found = TEXT.matcher(metadata);
    String text = found.matches() ? found.group(1) : "";
    if (text.length() < HEAD_DIGITS
        || (text.length() - HEAD_DIGITS) % KEY_DIGITS != 0
        || read(text, 8, 9) != offset) {
      return null;
    }
    Table table = new Table(read(text, 0, 8), offset, read(text, 17, 9) - 1);
    for (int at = HEAD_DIGITS; at < text.length(); at += KEY_DIGITS) {
      table.keys.put(
          read(text, at, 8),
          new Blocked(offset - read(text, at + 8, 6), offset - read(text, at + 14, 6)));
    }
    return table;
  }

  String text() {
    StringBuilder text = new StringBuilder(PREFIX);
    write(text, epoch, 8);
    write(text, next, 9);
    write(text, own + 1, 9);
    new TreeMap<>(keys)
        .forEach(
            (hash, key) -> {
              write(text, hash, 8);
              write(text, next - key.done, 6);
              write(text, next - key.tail, 6);
            });
    return text.append('.').toString();
  }

  /** The offset up to which this key is finished. */
  long done(long hash) {
    Blocked key = keys.get(hash);
    return key == null ? next - 1 : key.done;
  }

  /** Whether records from first to last cannot follow on from this table. */
  boolean isJump(long first, long last, long logStart) {
    return first < next
        || logStart > next
        || keys.values().stream().anyMatch(key -> last + 1 - key.done >= DISTANCE_LIMIT);
  }

  private static long read(String text, int start, int count) {
    long number = 0;
    for (int i = start; i < start + count; i++) {
      number = number << 6 | DIGITS.indexOf(text.charAt(i));
    }
    return number;
  }

  private static void write(StringBuilder text, long number, int count) {
    for (int place = count - 1; place >= 0; place--) {
      text.append(DIGITS.charAt((int) (number >> 6 * place & 63)));
    }
  }
}
