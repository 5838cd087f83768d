package io.retryd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;

/**
 * Failures, for an application that commits its offsets in Kafka transactions. A failed record's
 * wrapper and offset are committed together, once all before it in its partition is committed. So a
 * poll ends a partition's records before a failed one, and the next poll commits it.
 *
 * <p>The application must end its transactions before each poll. Call from the consumer's thread.
 */
public final class Transactions {
  private static final long FIRST_HOLD_NS = Duration.ofMillis(100).toNanos();
  private static final long MAX_HOLD_NS = Duration.ofSeconds(5).toNanos();

  private final Retryd settings;
  private final Consumer<?, ?> consumer;
  private final TransactionalSender sender;
  private final Map<TopicPartition, Span> lastPoll = new HashMap<>();

  /** Rewound to the start of a span, of which any part may turn out to be committed. */
  private final Map<TopicPartition, Span> inDoubt = new HashMap<>();

  private final Map<TopicPartition, NavigableMap<Long, Verdict>> failures = new HashMap<>();
  private final Map<TopicPartition, Hold> holds = new HashMap<>();

  private record Span(long first, long end) {}

  private record Hold(long lengthNs, long endNs) {}

  private record Failed(Delivery<?, ?> delivery, Verdict verdict) {}

  Transactions(Retryd settings, Consumer<?, ?> consumer, TransactionalSender sender) {
    this.settings = settings;
    this.consumer = consumer;
    this.sender = sender;
  }

  /**
   * Call after a transaction was aborted, or may have been, and drop the rest of the poll. The next
   * polls return what is not committed again, except the failed records, which go to retryd.
   *
   * @param failed the records to blame, if any
   */
  public void aborted(Collection<? extends ConsumerRecord<?, ?>> failed, Throwable error) {
    for (ConsumerRecord<?, ?> record : failed) {
      Delivery<?, ?> delivery = Delivery.of(record);
      if (lastPoll.containsKey(delivery.readFrom())) {
        note(new Failed(delivery, settings.judge(error)));
      }
    }
    lastPoll.forEach(this::rewind);
  }

  /**
   * The quicker way with a transaction for each record: call after aborting this record's, when all
   * before it are committed. It blocks until the wrapper and the offset are committed.
   *
   * @return true to go on with the poll; false to drop the rest of it, as after {@link #aborted}
   */
  public boolean commitFailure(ConsumerRecord<?, ?> record, Throwable error) {
    Delivery<?, ?> delivery = Delivery.of(record);
    Failed failed = new Failed(delivery, settings.judge(error));
    boolean isCommitted = commit(delivery.readFrom(), List.of(failed), delivery.reading);
    if (!isCommitted) {
      lastPoll.forEach(this::rewind);
    }
    return isCommitted;
  }

  /** Asking for a commit waits until every transaction that could change it has ended. */
  void beforePoll() {
    if (inDoubt.isEmpty()) {
      return;
    }
    Map<TopicPartition, OffsetAndMetadata> committed = consumer.committed(inDoubt.keySet());
    inDoubt.forEach(
        (partition, span) -> {
          OffsetAndMetadata found = committed.get(partition);
          // A commit outside the span is from before a seek by the application.
          if (found != null && found.offset() > span.first && found.offset() <= span.end) {
            consumer.seek(partition, found);
          }
        });
    inDoubt.clear();
  }

  /** Keeps the records that are for the application, and commits those that precede them. */
  <K, V> ConsumerRecords<K, V> sift(ConsumerRecords<byte[], byte[]> polled, Decoder<K, V> decoder) {
    Map<TopicPartition, List<ConsumerRecord<K, V>>> kept = new LinkedHashMap<>();
    Map<TopicPartition, OffsetAndMetadata> next = Polls.nextOffsets(polled);
    if (!polled.isEmpty()) {
      lastPoll.clear();
    }
    for (TopicPartition partition : polled.partitions()) {
      List<ConsumerRecord<byte[], byte[]>> raws = polled.records(partition);
      List<ConsumerRecord<K, V>> records =
          raws.isEmpty() ? List.of() : sift(partition, raws, decoder, next);
      if (!records.isEmpty()) {
        kept.put(partition, records);
        lastPoll.put(partition, new Span(records.get(0).offset(), next.get(partition).offset()));
      }
    }
    return Polls.of(kept, next);
  }

  /** Corrects the partition's next offset where it stops early. */
  private <K, V> List<ConsumerRecord<K, V>> sift(
      TopicPartition partition,
      List<ConsumerRecord<byte[], byte[]>> raws,
      Decoder<K, V> decoder,
      Map<TopicPartition, OffsetAndMetadata> next) {
    long first = raws.get(0).offset();
    NavigableMap<Long, Verdict> known = failuresOf(partition);
    known.headMap(first).clear();
    List<ConsumerRecord<K, V>> kept = new ArrayList<>();
    List<Failed> leading = new ArrayList<>();
    Reading lastLeading = null;
    for (ConsumerRecord<byte[], byte[]> raw : raws) {
      Reading reading = Reading.of(settings, raw);
      Verdict verdict = known.get(raw.offset());
      if (reading.isForAnotherGroup()) {
        settings.report(Event.Kind.SKIPPED, Delivery.undecoded(reading), "");
      } else if (verdict == null) {
        try {
          kept.add(decoder.decode(reading));
        } catch (Exception e) {
          verdict = settings.judge(Decoder.marked(e));
        }
      }
      if (kept.isEmpty()) {
        lastLeading = reading;
        if (verdict != null) {
          leading.add(new Failed(Delivery.undecoded(reading), verdict));
        }
      } else if (verdict != null) {
        known.put(raw.offset(), verdict);
        consumer.seek(partition, raw.offset());
        next.put(partition, new OffsetAndMetadata(raw.offset()));
        break;
      }
    }
    if (lastLeading != null && !commit(partition, leading, lastLeading)) {
      rewind(partition, new Span(first, lastLeading.raw().offset() + 1));
      next.remove(partition);
      return List.of();
    }
    return kept;
  }

  boolean holds(TopicPartition partition) {
    Hold hold = holds.get(partition);
    return hold != null && hold.endNs - System.nanoTime() > 0;
  }

  void forget(TopicPartition partition) {
    List.of(lastPoll, inDoubt, failures, holds).forEach(state -> state.remove(partition));
  }

  void close() {
    sender.close();
  }

  private boolean commit(TopicPartition partition, List<Failed> failed, Reading last) {
    long nowMs = System.currentTimeMillis();
    List<ProducerRecord<byte[], byte[]>> wrappers =
        failed.stream()
            .map(each -> Wrappers.wrap(each.delivery.reading, each.verdict, nowMs))
            .toList();
    try {
      sender.commit(
          wrappers, Map.of(partition, Session.after(last.raw())), consumer.groupMetadata());
    } catch (RuntimeException e) {
      failed.forEach(this::note);
      hold(partition, failed.isEmpty() ? Delivery.undecoded(last) : failed.get(0).delivery, e);
      return false;
    }
    holds.remove(partition);
    failuresOf(partition).headMap(last.raw().offset(), true).clear();
    for (int i = 0; i < wrappers.size(); i++) {
      Failed each = failed.get(i);
      settings.reportPublished(each.delivery, wrappers.get(i).topic(), each.verdict.type());
    }
    return true;
  }

  private void hold(TopicPartition partition, Delivery<?, ?> delivery, RuntimeException error) {
    Hold last = holds.get(partition);
    long lengthNs = last == null ? FIRST_HOLD_NS : Math.min(2 * last.lengthNs, MAX_HOLD_NS);
    holds.put(partition, new Hold(lengthNs, System.nanoTime() + lengthNs));
    if (!(error instanceof InterruptException)) {
      Retryd.LOG.error("Holding {}, {}: {}", partition, error.toString(), delivery);
      settings.report(Event.Kind.HELD, delivery, error.toString());
    }
  }

  private void note(Failed failed) {
    failuresOf(failed.delivery.readFrom()).put(failed.delivery.readOffset(), failed.verdict);
  }

  /** Seeks at once, so that nobody takes the position for what is done. */
  private void rewind(TopicPartition partition, Span span) {
    consumer.seek(partition, span.first);
    inDoubt.put(partition, span);
  }

  private NavigableMap<Long, Verdict> failuresOf(TopicPartition partition) {
    return failures.computeIfAbsent(partition, unused -> new TreeMap<>());
  }
}
