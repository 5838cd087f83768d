package io.retryd.adopted;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.cli.ConnectStandalone;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** A sink connector with a dead-letter topic, in a standalone Kafka Connect worker. */
public final class ConnectApp extends SinkConnector {
  static void launch() {
    Map<String, String> worker =
        Map.of(
            "bootstrap.servers", Frameworks.BROKERS,
            "listeners", "http://127.0.0.1:0",
            "plugin.discovery", "service_load",
            "offset.storage.file.filename", "connect.offsets",
            "key.converter", "org.apache.kafka.connect.converters.IntegerConverter",
            "value.converter", "org.apache.kafka.connect.storage.StringConverter");
    String topic = Frameworks.PREFIX + "-connect";
    Map<String, String> connector =
        Map.of(
            "name",
            topic,
            "connector.class",
            ConnectApp.class.getName(),
            "topics",
            topic,
            "errors.tolerance",
            "all",
            "errors.deadletterqueue.topic.name",
            topic + "-dlt",
            "errors.deadletterqueue.context.headers.enable",
            "true");
    new ConnectStandalone()
        .startConnect(new HashMap<>(worker))
        .herder()
        .putConnectorConfig(
            topic,
            connector,
            false,
            (error, created) -> {
              if (error != null) {
                throw new IllegalStateException(error);
              }
            });
  }

  @Override
  public String version() {
    return "1";
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public void start(Map<String, String> config) {}

  @Override
  public void stop() {}

  @Override
  public Class<? extends Task> taskClass() {
    return Saver.class;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    return List.of(Map.of());
  }

  /** Reports the records that it cannot save. */
  public static final class Saver extends SinkTask {
    @Override
    public String version() {
      return "1";
    }

    @Override
    public void start(Map<String, String> config) {}

    @Override
    public void stop() {}

    @Override
    public void put(Collection<SinkRecord> records) {
      for (SinkRecord record : records) {
        try {
          Frameworks.save("connect", (String) record.value());
        } catch (IllegalStateException e) {
          context.errantRecordReporter().report(record, e);
        }
      }
    }
  }
}
