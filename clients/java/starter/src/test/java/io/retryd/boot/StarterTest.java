package io.retryd.boot;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.retryd.spring.RetrydListeners;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.MapPropertySource;
import retryd.v1.Retry.Outage;
import retryd.v1.Retry.RetryWrapper;

/** What the properties make of a failure. No listener is started. */
class StarterTest {
  private final AnnotationConfigApplicationContext context =
      new AnnotationConfigApplicationContext();

  @Test
  void defaultsAreTheTieredPolicyOnTheOwnTopic() throws IOException {
    start();
    assertEquals("retry-act-00h01m", wrap("shop", new IOException()).topic());
    assertEquals("orders.shop.retry", wrapper("shop").getTargetTopic());
    assertEquals(List.of(300_000L, 1_800_000L, 3_600_000L), wrapper("shop").getRemainingMsList());
  }

  @Test
  void groupsChangeOnlyWhatTheySet() throws IOException {
    start(
        "retryd.prefix=pay ",
        "retryd.delays=5s, PT2M",
        "retryd.never-retry=java.io.FileNotFoundException",
        "retryd.groups.mail.policy=Exponential",
        "retryd.groups.mail.never-retry=java.lang.ArithmeticException",
        "retryd.groups.audit.destination=original-topic",
        "retryd.groups[eu.ledger].backoff.count=3");
    assertEquals(List.of(120_000L), wrapper("audit").getRemainingMsList());
    assertEquals("", wrapper("audit").getTargetTopic());
    assertEquals(7, wrapper("mail").getRemainingMsCount());
    assertEquals(List.of(1000L, 2000L), wrapper("eu.ledger").getRemainingMsList());
    assertEquals("pay-dlq", wrap("mail", new FileNotFoundException()).topic());
    assertEquals("pay-dlq", wrap("mail", new ArithmeticException()).topic());
    assertEquals("pay-act-00h01m", wrap("shop", new ArithmeticException()).topic());
  }

  @Test
  void outagesAndOrderCanBeSetForAllOrForOne() throws IOException {
    start(
        "retryd.unavailable=java.io.IOException",
        "retryd.groups.mail.dependencies.mail-server=java.io.IOException",
        "retryd.groups.mail.patience=2h",
        "retryd.groups.ledger.ordered=true",
        "retryd.groups.ledger.on-dead=skip");
    Outage.Builder outage = Outage.newBuilder().setFailures(1).setPatienceMs(86_400_000);
    assertEquals(outage.build(), wrapper("shop").getOutage().toBuilder().clearSinceMs().build());
    outage.setDependency("mail-server").setPatienceMs(7_200_000);
    assertEquals(outage.build(), wrapper("mail").getOutage().toBuilder().clearSinceMs().build());
    assertTrue(context.getBean(RetrydProperties.class).builder("ledger").build().isOrdered());
  }

  @Test
  void topicsCanBeNamed() {
    start(
        "retryd.tiers.0s=soon",
        "retryd.tiers.1m=later",
        "retryd.dead-letter-topic=dead",
        "retryd.groups.mail.delays=");
    assertEquals("later", wrap("shop", new IOException()).topic());
    assertEquals("dead", wrap("mail", new IOException()).topic());
  }

  @ParameterizedTest
  @CsvSource({
    "retryd.delay=5s, retryd.delay",
    "retryd.groups.mail.polcy=tiered, retryd.groups.mail.polcy",
    "retryd.delays=soon, soon",
    "retryd.prefix=a b, a b-dlq",
    "retryd.never-retry=java.lang.String, java.lang.String",
    "retryd.groups.mail.backoff.factor=0.5, factor",
    "retryd.dependencies.db=java.lang.String, dependencies.db",
    "retryd.ordered=true;retryd.destination=original-topic, own topic",
    "retryd.delays=5s;retryd.policy=tiered, only one of"
  })
  void mistakeStopsTheApplicationAndIsNamed(String properties, String words) {
    Exception error = assertThrows(Exception.class, () -> start(properties.split(";")));
    String message = NestedExceptionUtils.getMostSpecificCause(error).getMessage();
    assertTrue(message.contains(words), message);
  }

  @Test
  void itCanBeTurnedOff() {
    start("retryd.enabled=false");
    assertEquals(Map.of(), context.getBeansOfType(RetrydListeners.class));
  }

  @Test
  void applicationsOwnBeanWins() {
    RetrydListeners own = new RetrydListeners();
    context.registerBean(RetrydListeners.class, () -> own);
    start();
    assertSame(own, context.getBean(RetrydListeners.class));
  }

  @Test
  void idesAreToldOfTheProperties() throws IOException {
    try (InputStream in =
        getClass().getResourceAsStream("/META-INF/spring-configuration-metadata.json")) {
      String metadata = new String(in.readAllBytes(), UTF_8);
      for (String words :
          List.of("retryd.on-dead", "retryd.backoff.cap", "Longest delay.", "Where a retry is")) {
        assertTrue(metadata.contains(words), words);
      }
    }
  }

  private void start(String... properties) {
    Map<String, Object> values =
        Stream.of(properties)
            .map(each -> each.split("=", 2))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
    context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", values));
    context.register(RetrydAutoConfiguration.class);
    context.refresh();
  }

  private ProducerRecord<byte[], byte[]> wrap(String group, Exception error) {
    var record = new ConsumerRecord<byte[], byte[]>("orders", 0, 0, null, null);
    return context.getBean(RetrydProperties.class).builder(group).build().wrap(record, error);
  }

  private RetryWrapper wrapper(String group) throws IOException {
    return RetryWrapper.parseFrom(wrap(group, new IOException()).value());
  }
}
