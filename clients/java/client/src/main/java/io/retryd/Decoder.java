package io.retryd;

import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Deserializer;

/** Deserializes a record while its raw bytes stay as they were read. */
record Decoder<K, V>(Deserializer<K> keys, Deserializer<V> values) {
  /** A null deserializer is made from the settings, as a KafkaConsumer would make it. */
  static <K, V> Decoder<K, V> of(
      Map<String, ?> config, Deserializer<K> keys, Deserializer<V> values) {
    return new Decoder<>(
        keys != null ? keys : configured(config, true),
        values != null ? values : configured(config, false));
  }

  Delivery<K, V> decode(Arrival arrival) {
    Reading reading = arrival.reading;
    ConsumerRecord<byte[], byte[]> raw = reading.raw();
    // Deserializers and frameworks add and remove headers, so they get a copy.
    Headers headers = new RecordHeaders(raw.headers().toArray());
    // A schema is registered under the topic that the bytes were written for.
    String topic = reading.state() == null ? raw.topic() : reading.state().getOriginal().getTopic();
    K key = decode(keys, topic, headers, raw.key());
    return new Delivery<>(arrival, key, decode(values, topic, headers, raw.value()), headers);
  }

  private static <T> T decode(Deserializer<T> with, String topic, Headers headers, byte[] bytes) {
    return bytes == null ? null : with.deserialize(topic, headers, ByteBuffer.wrap(bytes));
  }

  /** A failure of decode, marked as never to retry if the bytes are at fault. */
  static Exception marked(Exception error) {
    return Unreadable.isToldBy(error) ? new NeverRetryException(error) : error;
  }

  void close() {
    keys.close();
    values.close();
  }

  @SuppressWarnings("unchecked") // As with a KafkaConsumer, the caller vouches for the type.
  private static <T> Deserializer<T> configured(Map<String, ?> config, boolean isKey) {
    String name = isKey ? "key.deserializer" : "value.deserializer";
    ConfigDef definition =
        new ConfigDef().define(name, ConfigDef.Type.CLASS, ConfigDef.Importance.HIGH, "");
    AbstractConfig parsed = new AbstractConfig(definition, config, false);
    Deserializer<T> deserializer = parsed.getConfiguredInstance(name, Deserializer.class);
    deserializer.configure(parsed.originals(), isKey);
    return deserializer;
  }
}
