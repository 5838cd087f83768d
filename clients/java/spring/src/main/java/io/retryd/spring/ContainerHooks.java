package io.retryd.spring;

import static io.retryd.spring.Batches.erased;

import io.retryd.Delivery;
import io.retryd.RetryConsumer;
import io.retryd.Retryd;
import java.util.List;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.BatchInterceptor;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.CompositeBatchInterceptor;
import org.springframework.kafka.listener.CompositeRecordInterceptor;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.listener.ThreadStateProcessor;
import org.springframework.kafka.transaction.KafkaAwareTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;

/**
 * Tells a container's RetryConsumer how each record fared. The container then commits as if all had
 * succeeded, and the consumer holds back what is not yet safe.
 */
final class ContainerHooks implements CommonErrorHandler {
  /** While a batch listener is called again: the records that it has yet to see. */
  private static final ThreadLocal<ConsumerRecords<?, ?>> REST = new ThreadLocal<>();

  /** Whether the last failed batch's rest went back to the consumer. */
  private final ThreadLocal<Boolean> hasPutBack = ThreadLocal.withInitial(() -> false);

  private final Limits limits;

  private ContainerHooks(Limits limits) {
    this.limits = limits;
  }

  static <K, V> void install(
      AbstractMessageListenerContainer<K, V> container, Function<String, Retryd> settings) {
    ContainerProperties properties = container.getContainerProperties();
    String unsupported = unsupported(properties);
    if (unsupported != null) {
      throw new IllegalStateException(
          "retryd cannot serve the listener %s: %s. Give it a container factory that is not named"
                  .formatted(container.getListenerId(), unsupported)
              + " in RetrydListeners");
    }
    Limits limits = new Limits(properties, managerOf(properties) != null);
    String group = container.getGroupId();
    if (limits.againstOrder() != null && group != null && settings.apply(group).isOrdered()) {
      throw new IllegalStateException(
          "retryd cannot keep order for the listener %s: %s"
              .formatted(container.getListenerId(), limits.againstOrder()));
    }
    TransactionHooks<?, ?> transactions = null;
    if (managerOf(properties) instanceof KafkaAwareTransactionManager<?, ?> manager) {
      transactions = TransactionHooks.install(container, manager);
    } else {
      container.setCommonErrorHandler(new ContainerHooks(limits));
    }
    if (properties.getMessageListener() != null) {
      properties.setMessageListener(AsOriginal.around(properties.getMessageListener()));
    }
    // A container that is built in code gets its listener later. An interceptor can stand in for
    // AsOriginal where the container does not commit by what it returns.
    ForRecords<K, V> ours =
        new ForRecords<>(
            limits,
            transactions,
            properties.getMessageListener() == null
                && !limits.isManualAck()
                && transactions == null);
    RecordInterceptor<K, V> forRecords = Fields.read(container, "recordInterceptor");
    container.setRecordInterceptor(
        forRecords == null ? ours : new CompositeRecordInterceptor<>(ours, forRecords));
    BatchInterceptor<K, V> forBatches = Fields.read(container, "batchInterceptor");
    ForBatches<K, V> oursForBatches = new ForBatches<>(limits, transactions);
    container.setBatchInterceptor(
        forBatches == null
            ? oursForBatches
            : new CompositeBatchInterceptor<>(oursForBatches, forBatches));
  }

  @SuppressWarnings("removal") // Containers still honour the older transaction manager.
  private static PlatformTransactionManager managerOf(ContainerProperties properties) {
    return properties.getKafkaAwareTransactionManager() != null
        ? properties.getKafkaAwareTransactionManager()
        : properties.getTransactionManager();
  }

  private static String unsupported(ContainerProperties properties) {
    PlatformTransactionManager manager = managerOf(properties);
    if (manager != null && !(manager instanceof KafkaAwareTransactionManager)) {
      return "its container has a transaction manager that is not Kafka's, which would commit a"
          + " failed attempt's work. Put @Transactional on the method instead";
    }
    if (!Synchronous.enforceOn(properties.getMessageListener())) {
      return "it is asynchronous, so its record would be committed before its work is done";
    }
    return null;
  }

  @Override
  public boolean handleOne(
      Exception error,
      ConsumerRecord<?, ?> record,
      Consumer<?, ?> consumer,
      MessageListenerContainer container) {
    retrying(consumer).failed(erased(record), Blame.errorIn(error));
    return true;
  }

  /** Only a failed commit comes here. The listener is not to blame, so the records are reread. */
  @Override
  public void handleRemaining(
      Exception error,
      List<ConsumerRecord<?, ?>> records,
      Consumer<?, ?> consumer,
      MessageListenerContainer container) {
    ConsumerRecords<?, ?> unread = Batches.of(records);
    for (TopicPartition partition : unread.partitions()) {
      if (consumer.assignment().contains(partition)) {
        consumer.seek(partition, unread.records(partition).get(0).offset());
      }
    }
    throw new KafkaException("The commit failed, so the records will be read again", error);
  }

  /** Only a failed commit comes here. */
  @Override
  public void handleBatch(
      Exception error,
      ConsumerRecords<?, ?> batch,
      Consumer<?, ?> consumer,
      MessageListenerContainer container,
      Runnable invokeListener) {
    handleRemaining(error, Batches.listOf(batch), consumer, container);
  }

  /**
   * Calls the listener again at once for the records after a failed one. Returning them to the
   * container costs a commit and a paused poll each time, but only the container honours a nack. In
   * an outage, or when calls are slow, they go back to the consumer.
   */
  @Override
  @SuppressWarnings("unchecked") // They are the container's own records.
  public <K, V> ConsumerRecords<K, V> handleBatchAndReturnRemaining(
      Exception error,
      ConsumerRecords<?, ?> batch,
      Consumer<?, ?> consumer,
      MessageListenerContainer container,
      Runnable invokeListener) {
    RetryConsumer<Object, Object> retrying = retrying(consumer);
    List<ConsumerRecord<?, ?>> all = Batches.listOf(batch);
    List<ConsumerRecord<?, ?>> rest = failAndReturnRest(error, all, consumer);
    while (!rest.isEmpty() && !limits.isManualAck() && !retrying.isPollDue()) {
      REST.set(Batches.of(rest));
      try {
        invokeListener.run();
        rest = List.of();
      } catch (RuntimeException again) {
        rest = failAndReturnRest(again, rest, consumer);
      } finally {
        REST.remove();
      }
    }
    hasPutBack.set(!rest.isEmpty() && limits.canEndPollsEarly() && retrying.isPollDue());
    if (hasPutBack.get()) {
      retrying.putBack(rest.stream().map(Batches::erased).toList());
      retrying.commitAsync(Batches.offsetsAfter(all.subList(0, all.size() - rest.size())), null);
      rest = List.of();
    }
    return (ConsumerRecords<K, V>) Batches.of(rest);
  }

  /** The container would acknowledge the whole batch. */
  @Override
  public boolean isAckAfterHandle() {
    return !hasPutBack.get();
  }

  @Override
  public void handleOtherException(
      Exception error, Consumer<?, ?> consumer, MessageListenerContainer container, boolean batch) {
    logger().error(error, "The consumer failed outside a listener");
    Limits.stopIfHopeless(error, container);
  }

  /** Unless the listener names the record that failed, all of them did. */
  private static List<ConsumerRecord<?, ?>> failAndReturnRest(
      Exception error, List<ConsumerRecord<?, ?>> records, Consumer<?, ?> consumer) {
    RetryConsumer<Object, Object> retrying = retrying(consumer);
    Throwable blamed = Blame.errorIn(error);
    int index = Blame.indexIn(error, records);
    if (index < 0) {
      records.forEach(record -> retrying.failed(erased(record), blamed));
      return List.of();
    }
    records.subList(0, index).forEach(record -> retrying.handled(erased(record)));
    retrying.failed(erased(records.get(index)), blamed);
    return records.subList(index + 1, records.size());
  }

  @SuppressWarnings("unchecked") // RetryConsumerFactory made it.
  static RetryConsumer<Object, Object> retrying(Consumer<?, ?> consumer) {
    return (RetryConsumer<Object, Object>) consumer;
  }

  /** What both interceptors do. */
  private abstract static class Intercepting implements ThreadStateProcessor {
    final Limits limits;
    private final TransactionHooks<?, ?> transactions;

    /** Takes null if the container has no transactions. */
    Intercepting(Limits limits, TransactionHooks<?, ?> transactions) {
      this.limits = limits;
      this.transactions = transactions;
    }

    /** A container that is built in code can be changed until it starts. Only an Error stops it. */
    @Override
    public void setupThreadState(Consumer<?, ?> consumer) {
      if (limits.againstOrder() != null && retrying(consumer).isOrdered()) {
        throw new Error("retryd cannot keep order for a listener: " + limits.againstOrder());
      }
      if (transactions != null) {
        transactions.beforePoll(consumer);
      }
    }

    void beforeListener() {
      if (transactions != null) {
        transactions.beforeListener();
      }
    }
  }

  private static final class ForRecords<K, V> extends Intercepting
      implements RecordInterceptor<K, V> {
    private final boolean showsOriginal;

    /** What the listener is called for, before later interceptors could replace it. */
    private final ThreadLocal<ConsumerRecord<K, V>> current = new ThreadLocal<>();

    ForRecords(Limits limits, TransactionHooks<?, ?> transactions, boolean showsOriginal) {
      super(limits, transactions);
      this.showsOriginal = showsOriginal;
    }

    @Override
    public void setupThreadState(Consumer<?, ?> consumer) {
      super.setupThreadState(consumer);
      if (limits.canEndPollsEarly()) {
        retrying(consumer).oneByOne(limits.round());
      }
    }

    @Override
    public void clearThreadState(Consumer<?, ?> consumer) {
      current.remove();
    }

    @Override
    public ConsumerRecord<K, V> intercept(ConsumerRecord<K, V> record, Consumer<K, V> consumer) {
      beforeListener();
      current.set(record);
      Delivery.of(record).putInMdc();
      return showsOriginal ? Delivery.of(record).asOriginal() : record;
    }

    @Override
    public void success(ConsumerRecord<K, V> record, Consumer<K, V> consumer) {
      Delivery.clearMdc();
      retrying(consumer).handled(erased(current.get()));
    }

    @Override
    public void failure(ConsumerRecord<K, V> record, Exception error, Consumer<K, V> consumer) {
      Delivery.clearMdc();
    }
  }

  private static final class ForBatches<K, V> extends Intercepting
      implements BatchInterceptor<K, V> {
    /** What the listener was given, before later interceptors could replace it. */
    private final ThreadLocal<ConsumerRecords<K, V>> current = new ThreadLocal<>();

    ForBatches(Limits limits, TransactionHooks<?, ?> transactions) {
      super(limits, transactions);
    }

    @Override
    @SuppressWarnings("unchecked") // The rest is part of this batch.
    public ConsumerRecords<K, V> intercept(ConsumerRecords<K, V> batch, Consumer<K, V> consumer) {
      beforeListener();
      ConsumerRecords<K, V> rest = (ConsumerRecords<K, V>) REST.get();
      current.set(rest != null ? rest : batch);
      return current.get();
    }

    @Override
    public void success(ConsumerRecords<K, V> batch, Consumer<K, V> consumer) {
      current.get().forEach(record -> retrying(consumer).handled(erased(record)));
    }

    @Override
    public void clearThreadState(Consumer<?, ?> consumer) {
      current.remove();
    }
  }
}
