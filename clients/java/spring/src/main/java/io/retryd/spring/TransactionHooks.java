package io.retryd.spring;

import io.retryd.Transactions;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.errors.FencedInstanceIdException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.core.KafkaResourceHolder;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.transaction.KafkaAwareTransactionManager;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * For a container with Kafka transactions: aborts a failed listener's transaction, and has the
 * consumer commit the wrapper and the offset in a new one.
 *
 * <p>An exception that reaches the container costs a seek and a new fetch. So a record listener's
 * is kept back, and this transaction manager turns the commit that follows into a rollback.
 */
final class TransactionHooks<K, V> implements KafkaAwareTransactionManager<K, V> {
  private static final AtomicInteger CONSUMERS = new AtomicInteger();

  /** The transaction was lost to a rebalance, a time-out or a broker, whatever the record holds. */
  private static final List<Class<?>> BLAMELESS =
      List.of(
          CannotCreateTransactionException.class,
          CommitFailedException.class,
          FencedInstanceIdException.class,
          ProducerFencedException.class);

  private final KafkaAwareTransactionManager<K, V> theirs;
  private final String idPrefix;
  private final ThreadLocal<State> ofThread = new ThreadLocal<>();

  private static final class State {
    final Consumer<?, ?> consumer;
    final Transactions transactions;

    /** Tells the listener's transactions from those that the container begins during a poll. */
    boolean isListening;

    Failure keptBack;

    State(Consumer<?, ?> consumer, Transactions transactions) {
      this.consumer = consumer;
      this.transactions = transactions;
    }
  }

  private record Failure(ConsumerRecord<?, ?> record, Exception error) {}

  /** A failure that Transactions already knows of. It makes the container drop its poll. */
  private static final class Rewound extends KafkaException {
    private static final long serialVersionUID = 1L;

    Rewound() {
      super("The wrapper is not committed yet, so the records will be read again");
    }
  }

  private TransactionHooks(KafkaAwareTransactionManager<K, V> theirs) {
    this.theirs = theirs;
    String own =
        theirs instanceof KafkaTransactionManager
            ? Fields.read(theirs, "transactionIdPrefix")
            : null;
    idPrefix = own != null ? own : theirs.getProducerFactory().getTransactionIdPrefix();
  }

  static TransactionHooks<?, ?> install(
      AbstractMessageListenerContainer<?, ?> container,
      KafkaAwareTransactionManager<?, ?> manager) {
    TransactionHooks<?, ?> hooks = new TransactionHooks<>(manager);
    ContainerProperties properties = container.getContainerProperties();
    properties.setKafkaAwareTransactionManager(hooks);
    // With no error handler, a batch's exception rolls it back.
    boolean isBatch = properties.getMessageListener() instanceof BatchMessageListener;
    container.setCommonErrorHandler(isBatch ? null : hooks.new KeepingBack());
    container.setAfterRollbackProcessor(hooks.afterRollback(isBatch));
    return hooks;
  }

  void beforePoll(Consumer<?, ?> consumer) {
    if (ofThread.get() == null || ofThread.get().consumer != consumer) {
      String id = idPrefix + "retryd-" + CONSUMERS.getAndIncrement();
      // Only a record listener takes its records one by one, and each in a transaction.
      Transactions transactions = ContainerHooks.retrying(consumer).transactions(id).perRecord();
      ofThread.set(new State(consumer, transactions));
    }
    ofThread.get().isListening = false;
  }

  void beforeListener() {
    ofThread.get().isListening = true;
  }

  @Override
  public ProducerFactory<K, V> getProducerFactory() {
    return theirs.getProducerFactory();
  }

  @Override
  public TransactionStatus getTransaction(TransactionDefinition definition) {
    ofThread.get().keptBack = null;
    return theirs.getTransaction(definition);
  }

  @Override
  public void commit(TransactionStatus status) {
    Failure failure = ofThread.get().keptBack;
    try {
      if (failure == null) {
        sendOrderedOffsets(status);
        theirs.commit(status);
        return;
      }
      theirs.rollback(status);
    } catch (RuntimeException e) {
      rewind();
      throw e;
    }
    ofThread.get().keptBack = null;
    if (!isToBlame(failure.error)) {
      throw new KafkaException("The transaction failed", failure.error);
    }
    if (!ofThread.get().transactions.commitFailure(failure.record, Blame.errorIn(failure.error))) {
      throw new Rewound();
    }
  }

  @Override
  public void rollback(TransactionStatus status) {
    rewind();
    theirs.rollback(status);
  }

  /** They carry the blocked keys, and replace those that the container has sent. */
  private void sendOrderedOffsets(TransactionStatus status) {
    State state = ofThread.get();
    var offsets = state.transactions.orderedOffsets();
    if (offsets.isEmpty()) {
      return;
    }
    try {
      Object resource = TransactionSynchronizationManager.getResource(getProducerFactory());
      ((KafkaResourceHolder<?, ?>) resource)
          .getProducer()
          .sendOffsetsToTransaction(offsets, state.consumer.groupMetadata());
    } catch (RuntimeException e) {
      theirs.rollback(status);
      throw e;
    }
  }

  /** A container whose producer was fenced drops the rest of its poll, and tells nobody. */
  private void rewind() {
    if (ofThread.get().isListening) {
      ofThread.get().transactions.aborted(List.of(), null);
    }
  }

  private AfterRollbackProcessor<Object, Object> afterRollback(boolean isBatch) {
    return (records, consumer, container, thrown, recoverable, mode) -> {
      Failure failure = ofThread.get().keptBack;
      ofThread.get().keptBack = null;
      Exception error = failure != null ? failure.error : thrown;
      int index = isBatch ? Blame.indexIn(error, records) : 0;
      List<ConsumerRecord<Object, Object>> failed =
          index < 0 ? records : List.of(records.get(index));
      ofThread
          .get()
          .transactions
          .aborted(isToBlame(error) ? failed : List.of(), Blame.errorIn(error));
    };
  }

  /**
   * A commit that fails is the record's failure too: the broker may have refused what the listener
   * sent. If it turns out to have succeeded, the record is not read again, and nothing is wrapped.
   */
  private static boolean isToBlame(Exception error) {
    if (error instanceof ListenerExecutionFailedException) {
      return true;
    }
    return !(error instanceof Rewound)
        && Stream.<Throwable>iterate(error, each -> each != null, Throwable::getCause)
            .limit(8)
            .noneMatch(cause -> BLAMELESS.stream().anyMatch(type -> type.isInstance(cause)));
  }

  private final class KeepingBack implements CommonErrorHandler {
    @Override
    public boolean handleOne(
        Exception error,
        ConsumerRecord<?, ?> record,
        Consumer<?, ?> consumer,
        MessageListenerContainer container) {
      ofThread.get().keptBack = new Failure(record, error);
      return true;
    }

    /** Only a failed commit comes here. */
    @Override
    public void handleRemaining(
        Exception error,
        List<ConsumerRecord<?, ?>> records,
        Consumer<?, ?> consumer,
        MessageListenerContainer container) {
      throw new KafkaException("The commit failed, so the records will be read again", error);
    }

    @Override
    public void handleOtherException(
        Exception error,
        Consumer<?, ?> consumer,
        MessageListenerContainer container,
        boolean batch) {
      logger().error(error, "The consumer failed outside a listener");
      Limits.stopIfHopeless(error, container);
    }
  }
}
