package io.retryd.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.retryd.NeverRetryException;
import io.retryd.RetryConsumer;
import io.retryd.Retryd;
import java.lang.reflect.Proxy;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.support.converter.ConversionException;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.PlatformTransactionManager;
import retryd.v1.Retry.RetryWrapper;

/** What the bean does to containers. None is started. */
class RetrydListenersTest {
  private static final TopicPartition PARTITION = new TopicPartition("orders", 0);

  private final ConcurrentKafkaListenerContainerFactory<String, String> factory =
      new ConcurrentKafkaListenerContainerFactory<>();
  private final List<ConsumerRecord<String, String>> records =
      List.of(
          new ConsumerRecord<>("orders", 0, 5, null, "a"),
          new ConsumerRecord<>("orders", 0, 6, null, "b"));
  private final ConsumerRecords<String, String> batch =
      new ConsumerRecords<>(Map.of(PARTITION, records), Map.of());

  /** Each call to the consumer: the method's name, then its arguments. */
  private final List<List<Object>> calls = new ArrayList<>();

  private final RetryConsumer<?, ?> consumer =
      (RetryConsumer<?, ?>)
          Proxy.newProxyInstance(
              getClass().getClassLoader(),
              new Class<?>[] {RetryConsumer.class},
              (proxy, method, arguments) -> {
                if (method.getName().equals("assignment")) {
                  return Set.of(PARTITION);
                }
                calls.add(List.of(method.getName(), arguments[0], arguments[arguments.length - 1]));
                return null;
              });

  @EnableKafka
  static class Enabled {}

  record ReturnsFuture() {
    @KafkaListener(id = "later", topics = "orders", autoStartup = "false")
    CompletableFuture<Void> listen(String order) {
      return null;
    }
  }

  record ReturnsPublisher() {
    @KafkaListener(id = "later", topics = "orders", autoStartup = "false", batch = "true")
    Flow.Publisher<Void> listen(List<String> orders) {
      return null;
    }
  }

  record RunsElsewhere() {
    @Async
    @KafkaListener(id = "later", topics = "orders", autoStartup = "false")
    void listen(String order) {}
  }

  @KafkaListener(id = "later", topics = "orders", autoStartup = "false")
  record OneOfSeveral() {
    @KafkaHandler
    void listen(Integer order) {}

    @KafkaHandler
    CompletionStage<Void> listen(String order) {
      return null;
    }
  }

  record HidesItsFuture() {
    @KafkaListener(id = "later", topics = "orders", autoStartup = "false")
    Object listen(String order) {
      return new CompletableFuture<>();
    }
  }

  RetrydListenersTest() {
    factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(Map.of()));
  }

  @ParameterizedTest
  @ValueSource(
      classes = {
        ReturnsFuture.class,
        ReturnsPublisher.class,
        RunsElsewhere.class,
        OneOfSeveral.class
      })
  void asynchronousListenerIsRefusedEvenBehindFilter(Class<?> listener) {
    factory.setRecordFilterStrategy(record -> false);
    String message = assertThrows(IllegalStateException.class, () -> start(listener)).getMessage();
    assertTrue(message.contains("later: it is asynchronous"), message);
  }

  @Test
  @SuppressWarnings("unchecked")
  void undeclaredFutureStopsTheContainer() {
    try (var context = start(HidesItsFuture.class)) {
      var container =
          context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainer("later");
      var listener =
          (MessageListener<String, String>) container.getContainerProperties().getMessageListener();
      Error error =
          assertThrows(Error.class, () -> listener.onMessage(records.get(0), null, consumer));
      assertTrue(error.getMessage().contains("before its work was done"), error.getMessage());
    }
  }

  @Test
  @SuppressWarnings("removal")
  void foreignTransactionsAreRefusedEvenWhenCustomizerAddsThem() {
    var manager =
        (PlatformTransactionManager)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {PlatformTransactionManager.class},
                (proxy, method, arguments) -> null);
    factory.setContainerCustomizer(
        container -> container.getContainerProperties().setTransactionManager(manager));
    String message = assertThrows(IllegalStateException.class, this::install).getMessage();
    assertTrue(message.contains("transaction manager"), message);
  }

  @Test
  void orderIsRefusedWithManualAcks() {
    factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(Map.of("group.id", "ledger")));
    factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.MANUAL);
    new RetrydListeners(group -> Retryd.builder(group).ordered(true).build())
        .postProcessAfterInitialization(factory, "factory");
    Exception error =
        assertThrows(IllegalStateException.class, () -> factory.createContainer("orders"));
    assertTrue(error.getMessage().contains("manual acks"), error.getMessage());
  }

  @Test
  @SuppressWarnings("unchecked")
  void batchHasSpansForTheRecordsThatWereTried() {
    List<String> ended = new ArrayList<>();
    Retryd settings =
        Retryd.builder("g")
            .tracing((delivery, isAlone) -> error -> ended.add(delivery.offset() + " " + error))
            .build();
    BatchMessageListener<byte[], byte[]> listener =
        given -> {
          throw new BatchListenerFailedException("", new ConnectException(), 1);
        };
    List<ConsumerRecord<byte[], byte[]>> three = new ArrayList<>();
    for (int offset = 0; offset < 3; offset++) {
      three.add(settings.delivery(new ConsumerRecord<>("orders", 0, offset, null, null)));
    }
    var shown = (BatchMessageListener<byte[], byte[]>) AsOriginal.around(listener);
    assertThrows(ListenerExecutionFailedException.class, () -> shown.onMessage(three));
    assertEquals(List.of("0 null", "1 java.net.ConnectException"), ended);
  }

  @Test
  void factoryThatIsNotNamedIsLeftAlone() {
    new RetrydListeners(group -> Retryd.builder(group).build(), "meant")
        .postProcessAfterInitialization(factory, "other");
    assertInstanceOf(DefaultKafkaConsumerFactory.class, factory.getConsumerFactory());
    assertNull(factory.createContainer("orders").getCommonErrorHandler());
  }

  @Test
  void applicationsInterceptorStillRuns() {
    factory.setBatchInterceptor((given, unused) -> ConsumerRecords.empty());
    install();
    var interceptor = factory.createContainer("orders").getBatchInterceptor();
    assertEquals(0, interceptor.intercept(batch, null).count());
  }

  @Test
  void containerBuiltInCodeShowsTheOriginalTopic() {
    RetryWrapper.Builder state = RetryWrapper.newBuilder().setGroup("g").setPayloadCrc32(0);
    state.setTargetTopic("orders.g.retry").getOriginalBuilder().setTopic("orders");
    var raw = new ConsumerRecord<byte[], byte[]>("orders.g.retry", 0, 0, null, null);
    raw.headers().add("retryd-state", Base64.getEncoder().encode(state.build().toByteArray()));
    install();
    RecordInterceptor<byte[], byte[]> interceptor =
        Fields.read(factory.createContainer("orders"), "recordInterceptor");
    assertEquals(
        "orders", interceptor.intercept(Retryd.builder("g").build().delivery(raw), null).topic());
  }

  @Test
  void conversionErrorIsNeverRetried() {
    Exception cause = new MessageConversionException("not an order");
    install().handleOne(fromListener(cause), records.get(0), consumer, null);
    assertSame(cause, assertInstanceOf(NeverRetryException.class, calls.get(0).get(2)).getCause());
  }

  @Test
  void conversionErrorIsRetriedUnlessItsCauseIsTheBytes() {
    Exception away = new ConversionException("no schema", new ConnectException());
    assertSame(away, Blame.errorIn(fromListener(away)));
    Exception bad = new ConversionException("no number", new NumberFormatException());
    assertInstanceOf(NeverRetryException.class, Blame.errorIn(fromListener(bad)));
  }

  @Test
  void hiddenDeserializerFailureIsThrownAsItWas() {
    Deserializer<String> away =
        (topic, data) -> {
          throw new SerializationException("no schema", new ConnectException());
        };
    var deserializer = new ThrowingDeserializer<>(new ErrorHandlingDeserializer<>(away));
    Exception error =
        assertThrows(
            SerializationException.class,
            () -> deserializer.deserialize("orders", new RecordHeaders(), ByteBuffer.allocate(1)));
    assertInstanceOf(ConnectException.class, error.getCause());
  }

  @Test
  void batchErrorThatNamesNoRecordOfTheBatchFailsThemAll() {
    CommonErrorHandler handler = install();
    Exception cause = new IllegalStateException();
    for (Exception error : List.of(cause, new BatchListenerFailedException("", cause, 2))) {
      calls.clear();
      var rest =
          handler.handleBatchAndReturnRemaining(fromListener(error), batch, consumer, null, null);
      assertTrue(rest.isEmpty());
      assertEquals(records.stream().map(each -> List.of("failed", each, cause)).toList(), calls);
    }
  }

  @Test
  void failedCommitRereadsItsRecordsAndBlamesNone() {
    CommonErrorHandler handler = install();
    assertThrows(
        KafkaException.class,
        () -> handler.handleBatch(new CommitFailedException(), batch, consumer, null, null));
    assertEquals(List.of(List.of("seek", PARTITION, 5L)), calls);
  }

  private AnnotationConfigApplicationContext start(Class<?> listener) {
    var context = new AnnotationConfigApplicationContext();
    context.registerBean(RetrydListeners.class, () -> new RetrydListeners());
    context.registerBean(
        "kafkaListenerContainerFactory",
        ConcurrentKafkaListenerContainerFactory.class,
        () -> factory);
    context.register(Enabled.class, listener);
    context.refresh();
    return context;
  }

  private CommonErrorHandler install() {
    new RetrydListeners().postProcessAfterInitialization(factory, "factory");
    return factory.createContainer("orders").getCommonErrorHandler();
  }

  private static Exception fromListener(Exception cause) {
    return new ListenerExecutionFailedException("the listener failed", cause);
  }
}
