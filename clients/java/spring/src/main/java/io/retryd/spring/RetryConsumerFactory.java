package io.retryd.spring;

import io.retryd.Retryd;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.beans.BeanUtils;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;

/** Makes RetryConsumers with the settings, deserializers and listeners of another factory. */
record RetryConsumerFactory<K, V>(ConsumerFactory<K, V> theirs, Function<String, Retryd> settings)
    implements ConsumerFactory<K, V> {

  @Override
  public boolean isAutoCommit() {
    return false;
  }

  @Override
  public Map<String, Object> getConfigurationProperties() {
    Map<String, Object> config = new HashMap<>(theirs.getConfigurationProperties());
    config.put(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, false);
    return config;
  }

  @Override
  public Consumer<K, V> createConsumer(
      String group, String clientIdPrefix, String clientIdSuffix, Properties overrides) {
    // Spring's own factory merges the listener's settings, so that its rules apply.
    DefaultKafkaConsumerFactory<K, V> merging =
        new DefaultKafkaConsumerFactory<>(getConfigurationProperties()) {
          @Override
          protected Consumer<K, V> createKafkaConsumer(Map<String, Object> config) {
            return open(config);
          }
        };
    return merging.createConsumer(group, clientIdPrefix, clientIdSuffix, overrides);
  }

  private Consumer<K, V> open(Map<String, Object> config) {
    if (!(config.get(ConsumerConfig.GROUP_ID_CONFIG) instanceof String group)) {
      throw new IllegalArgumentException("retryd needs a group.id for every listener");
    }
    return settings
        .apply(group)
        .consumer(
            config,
            deserializer(theirs.getKeyDeserializer(), config, true),
            deserializer(theirs.getValueDeserializer(), config, false),
            this::openRaw);
  }

  @SuppressWarnings("unchecked") // Listeners and post-processors only observe the consumer.
  private Consumer<byte[], byte[]> openRaw(Map<String, Object> config) {
    ConsumerFactory<byte[], byte[]> observed = (ConsumerFactory<byte[], byte[]>) theirs;
    DefaultKafkaConsumerFactory<byte[], byte[]> raw = new DefaultKafkaConsumerFactory<>(config);
    raw.setBeanName("retryd");
    observed.getListeners().forEach(raw::addListener);
    observed.getPostProcessors().forEach(raw::addPostProcessor);
    return raw.createConsumer();
  }

  @SuppressWarnings("unchecked") // The application vouches for the type that it configures.
  private <T> Deserializer<T> deserializer(
      Deserializer<T> given, Map<String, Object> config, boolean isKey) {
    Deserializer<T> deserializer = given;
    if (given == null) {
      String name = isKey ? "key.deserializer" : "value.deserializer";
      Class<?> type = (Class<?>) ConfigDef.parseType(name, config.get(name), ConfigDef.Type.CLASS);
      if (type == null) {
        throw new IllegalArgumentException("the consumer factory has no " + name);
      }
      deserializer = (Deserializer<T>) BeanUtils.instantiateClass(type);
    }
    if (given == null || configuresDeserializers()) {
      deserializer.configure(config, isKey);
    }
    return new ThrowingDeserializer<>(deserializer);
  }

  private boolean configuresDeserializers() {
    return theirs instanceof DefaultKafkaConsumerFactory
        && Fields.<Boolean>read(theirs, "configureDeserializers");
  }
}
