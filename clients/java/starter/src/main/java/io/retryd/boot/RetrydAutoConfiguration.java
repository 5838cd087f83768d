package io.retryd.boot;

import io.micrometer.core.instrument.MeterRegistry;
import io.opentelemetry.api.OpenTelemetry;
import io.retryd.OpenTelemetryTracing;
import io.retryd.Retryd;
import io.retryd.spring.RetrydListeners;
import java.util.function.Function;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Declares RetrydListeners from the properties, unless the application has its own. */
@AutoConfiguration
@ConditionalOnProperty(name = "retryd.enabled", matchIfMissing = true)
@EnableConfigurationProperties(RetrydProperties.class)
public class RetrydAutoConfiguration {
  /** A post-processor is made before all other beans, so it takes none until a consumer starts. */
  @Bean
  @ConditionalOnMissingBean
  static RetrydListeners retrydListeners(BeanFactory beans, Environment environment) {
    RetrydProperties properties =
        Binder.get(environment).bindOrCreate("retryd", RetrydProperties.class);
    // A listener may start long after the application, which a mistake should stop.
    properties.builder("any").build();
    properties.groups().keySet().forEach(group -> properties.builder(group).build());

    boolean hasMicrometer = isPresent("io.micrometer.core.instrument.MeterRegistry");
    boolean hasOpenTelemetry = isPresent("io.opentelemetry.api.OpenTelemetry");
    Function<String, Retryd> settings =
        group -> {
          Retryd.Builder builder = properties.builder(group);
          if (hasMicrometer) {
            Metered.addMetrics(builder, group, beans);
          }
          if (hasOpenTelemetry) {
            Traced.addTracing(builder, beans);
          }
          return builder.build();
        };
    return new RetrydListeners(settings, properties.containerFactories().toArray(String[]::new));
  }

  private static boolean isPresent(String className) {
    return ClassUtils.isPresent(className, RetrydProperties.class.getClassLoader());
  }

  /** Boot's instance is a bean, and not the global one. */
  private static final class Traced {
    static void addTracing(Retryd.Builder builder, BeanFactory beans) {
      beans
          .getBeanProvider(OpenTelemetry.class)
          .ifUnique(telemetry -> builder.tracing(new OpenTelemetryTracing(telemetry)));
    }
  }

  /** A class of its own, since Micrometer may be absent. */
  private static final class Metered {
    static void addMetrics(Retryd.Builder builder, String group, BeanFactory beans) {
      beans
          .getBeanProvider(MeterRegistry.class)
          .ifAvailable(registry -> builder.metrics(new RetrydMetrics(registry, group)));
    }
  }
}
