package io.retryd.bench;

import com.google.protobuf.InvalidProtocolBufferException;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.quartz.JobBuilder;
import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.quartz.SimpleScheduleBuilder;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;
import retryd.v1.Retry.RetryWrapper;

/** The usual in-house retry service: a consumer fills a table, and a Quartz job drains it. */
public final class QuartzService {
  static final int BATCH_ROWS = 2000;
  private static final int POLL_SECONDS = 10;

  private QuartzService() {}

  /** Takes the brokers, the retry topic, MariaDB's port and the port for its controls. */
  public static void main(String[] args) throws Exception {
    Settings.exitOnAnyError();
    Connection database = connect(args[2]);
    try (Statement statement = database.createStatement()) {
      statement.execute(
          "CREATE TABLE waiting (id BIGINT AUTO_INCREMENT PRIMARY KEY, due_ms BIGINT NOT NULL,"
              + " wrapper MEDIUMBLOB NOT NULL, KEY by_due (due_ms)) ENGINE = InnoDB");
    }
    AtomicLong received = new AtomicLong();
    AtomicLong released = new AtomicLong();
    var producer = new KafkaProducer<byte[], byte[]>(Settings.producer(args[0], 5));
    Scheduler scheduler = schedule(new ReleaseJob(connect(args[2]), producer, released));
    serve(Integer.parseInt(args[3]), scheduler, received, released);

    Map<String, Object> config = Settings.consumer(args[0], args[1]);
    config.put("max.poll.records", BATCH_ROWS);
    try (var consumer = new KafkaConsumer<byte[], byte[]>(config);
        var insert =
            database.prepareStatement("INSERT INTO waiting (due_ms, wrapper) VALUES (?, ?)")) {
      consumer.subscribe(List.of(args[1]));
      while (true) {
        ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofSeconds(1));
        if (!records.isEmpty()) {
          store(insert, records);
          database.commit();
          consumer.commitAsync();
          received.addAndGet(records.count());
        }
      }
    }
  }

  private static Connection connect(String port) throws SQLException {
    Connection connection =
        DriverManager.getConnection(
            "jdbc:mariadb://127.0.0.1:"
                + port
                + "/retry?user=root&createDatabaseIfNotExist=true"
                + "&useServerPrepStmts=true&useBulkStmts=true");
    connection.setAutoCommit(false);
    connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
    return connection;
  }

  private static void store(PreparedStatement insert, ConsumerRecords<byte[], byte[]> records)
      throws SQLException, InvalidProtocolBufferException {
    for (ConsumerRecord<byte[], byte[]> record : records) {
      insert.setLong(1, record.timestamp() + RetryWrapper.parseFrom(record.value()).getDelayMs());
      insert.setBytes(2, record.value());
      insert.addBatch();
    }
    insert.executeBatch();
  }

  private static Scheduler schedule(ReleaseJob job) throws SchedulerException {
    Properties properties = new Properties();
    properties.setProperty("org.quartz.threadPool.threadCount", "1");
    Scheduler scheduler = new StdSchedulerFactory(properties).getScheduler();
    scheduler.setJobFactory((firing, unused) -> job);
    scheduler.scheduleJob(
        JobBuilder.newJob(ReleaseJob.class).build(),
        TriggerBuilder.newTrigger()
            .withSchedule(SimpleScheduleBuilder.repeatSecondlyForever(POLL_SECONDS))
            .build());
    return scheduler;
  }

  /** Every request is answered with the counts. A POST also starts the polling. */
  private static void serve(int port, Scheduler scheduler, AtomicLong received, AtomicLong released)
      throws IOException {
    var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    HttpServer server = HttpServer.create(address, 0);
    server.createContext(
        "/",
        exchange -> {
          String counts = "{\"received\": " + received + ", \"released\": " + released + "}";
          try (exchange) {
            if (exchange.getRequestMethod().equals("POST")) {
              scheduler.start();
            }
            exchange.sendResponseHeaders(200, counts.length());
            exchange.getResponseBody().write(counts.getBytes(StandardCharsets.US_ASCII));
          } catch (SchedulerException e) {
            throw new IOException(e);
          }
        });
    server.start();
  }
}
