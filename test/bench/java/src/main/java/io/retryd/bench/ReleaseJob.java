package io.retryd.bench;

import com.google.protobuf.InvalidProtocolBufferException;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.quartz.DisallowConcurrentExecution;
import org.quartz.Job;
import org.quartz.JobExecutionContext;
import retryd.v1.Retry;

/** Sends all that is due, in batches. One batch is deleted while the next is on its way. */
@DisallowConcurrentExecution
final class ReleaseJob implements Job {
  // Going on from the last row, it never scans the index entries that await their purge.
  private static final String DUE =
      "SELECT id, due_ms, wrapper FROM waiting FORCE INDEX (by_due)"
          + " WHERE due_ms <= ? AND (due_ms > ? OR (due_ms = ? AND id > ?))"
          + " ORDER BY due_ms, id LIMIT "
          + QuartzService.BATCH_ROWS;

  private record Sent(long id, long dueMs, Future<?> acknowledgement) {}

  private final Connection database;
  private final Producer<byte[], byte[]> producer;
  private final AtomicLong released;

  ReleaseJob(Connection database, Producer<byte[], byte[]> producer, AtomicLong released) {
    this.database = database;
    this.producer = producer;
    this.released = released;
  }

  @Override
  public void execute(JobExecutionContext context) {
    long nowMs = System.currentTimeMillis();
    try (PreparedStatement due = database.prepareStatement(DUE)) {
      List<Sent> batch = send(due, nowMs, new Sent(0, 0, null));
      while (!batch.isEmpty()) {
        List<Sent> next = send(due, nowMs, batch.get(batch.size() - 1));
        delete(batch);
        batch = next;
      }
      database.commit();
    } catch (Exception e) {
      Thread.getDefaultUncaughtExceptionHandler().uncaughtException(Thread.currentThread(), e);
    }
  }

  private List<Sent> send(PreparedStatement due, long nowMs, Sent last)
      throws SQLException, InvalidProtocolBufferException {
    due.setLong(1, nowMs);
    due.setLong(2, last.dueMs);
    due.setLong(3, last.dueMs);
    due.setLong(4, last.id);
    List<Sent> batch = new ArrayList<>();
    try (ResultSet rows = due.executeQuery()) {
      while (rows.next()) {
        var record = redelivery(Retry.RetryWrapper.parseFrom(rows.getBytes(3)));
        batch.add(new Sent(rows.getLong(1), rows.getLong(2), producer.send(record)));
      }
    }
    return batch;
  }

  private static ProducerRecord<byte[], byte[]> redelivery(Retry.RetryWrapper wrapper) {
    Retry.Record original = wrapper.getOriginal();
    var record =
        new ProducerRecord<>(
            original.getTopic(),
            original.getPartition(),
            original.getKey().toByteArray(),
            original.getValue().toByteArray());
    record
        .headers()
        .add("retry-id", wrapper.getIdBytes().toByteArray())
        .add("retry-group", wrapper.getGroupBytes().toByteArray())
        .add(
            "retry-attempt", String.valueOf(wrapper.getAttempt()).getBytes(StandardCharsets.UTF_8));
    return record;
  }

  private void delete(List<Sent> batch)
      throws SQLException, ExecutionException, InterruptedException {
    StringJoiner sql = new StringJoiner(",", "DELETE FROM waiting WHERE id IN (", ")");
    for (Sent sent : batch) {
      sent.acknowledgement.get();
      sql.add(Long.toString(sent.id));
    }
    try (Statement statement = database.createStatement()) {
      statement.executeUpdate(sql.toString());
    }
    database.commit();
    released.addAndGet(batch.size());
  }
}
