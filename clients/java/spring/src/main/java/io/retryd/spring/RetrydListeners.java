package io.retryd.spring;

import io.retryd.Retryd;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.kafka.config.AbstractKafkaListenerContainerFactory;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;

/**
 * The one bean that sends the records which {@code @KafkaListener} methods fail to retryd. Declare
 * it in a static {@code @Bean} method. It replaces the containers' error handler.
 */
public final class RetrydListeners implements BeanPostProcessor {
  private final Function<String, Retryd> settings;
  private final List<String> factoryNames;

  /** Gives every listener the default settings. */
  public RetrydListeners() {
    this(group -> Retryd.builder(group).build());
  }

  /**
   * Gives listeners the settings for their consumer group.
   *
   * @param factoryNames the container factory beans whose listeners are meant; if none, all
   */
  public RetrydListeners(Function<String, Retryd> settings, String... factoryNames) {
    this.settings = Objects.requireNonNull(settings, "settings");
    this.factoryNames = List.of(factoryNames);
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String beanName) {
    if (bean instanceof AbstractKafkaListenerContainerFactory<?, ?, ?> factory
        && (factoryNames.isEmpty() || factoryNames.contains(beanName))) {
      install(factory);
    }
    return bean;
  }

  private <C extends AbstractMessageListenerContainer<K, V>, K, V> void install(
      AbstractKafkaListenerContainerFactory<C, K, V> factory) {
    factory.setConsumerFactory(new RetryConsumerFactory<>(factory.getConsumerFactory(), settings));
    // The application's customizer has no getter, and must not be lost.
    ContainerCustomizer<K, V, C> theirs = Fields.read(factory, "containerCustomizer");
    factory.setContainerCustomizer(
        container -> {
          if (theirs != null) {
            theirs.configure(container);
          }
          ContainerHooks.install(container, settings);
        });
  }
}
