package io.retryd.spring;

import io.retryd.Delivery;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.util.ClassUtils;

/**
 * Stands between a container and its listener, and shows the listener each retry as its original.
 * An interceptor could not: the container would commit and seek by what that returns. Each
 * attempt's span starts and ends here too.
 */
record AsOriginal(Object listener) implements InvocationHandler {
  /** A proxy, since the container picks among many interfaces by what the listener implements. */
  static Object around(Object listener) {
    Set<Class<?>> interfaces = ClassUtils.getAllInterfacesAsSet(listener);
    interfaces.add(DelegatingMessageListener.class);
    return Proxy.newProxyInstance(
        listener.getClass().getClassLoader(),
        interfaces.toArray(Class<?>[]::new),
        new AsOriginal(listener));
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
    return switch (method.getName()) {
      case "getDelegate" -> listener;
      case "equals" -> proxy == arguments[0];
      case "onMessage" -> onMessage(method, arguments);
      default -> call(method, arguments);
    };
  }

  @SuppressWarnings("unchecked") // A batch holds nothing but records.
  private Object onMessage(Method method, Object[] arguments) throws Throwable {
    if (arguments[0] instanceof ConsumerRecord<?, ?> record) {
      arguments[0] = show(record);
      Consumer<Throwable> span = startSpan(record, true);
      Throwable error = null;
      try {
        return call(method, arguments);
      } catch (Throwable e) {
        error = e instanceof Exception exception ? Blame.errorIn(exception) : e;
        throw e;
      } finally {
        span.accept(error);
      }
    }
    Map<ConsumerRecord<?, ?>, ConsumerRecord<?, ?>> asRead = new IdentityHashMap<>();
    List<ConsumerRecord<?, ?>> shown = new ArrayList<>();
    Map<ConsumerRecord<?, ?>, Consumer<Throwable>> spans = new IdentityHashMap<>();
    for (ConsumerRecord<?, ?> record : (Iterable<ConsumerRecord<?, ?>>) arguments[0]) {
      shown.add(show(record));
      asRead.put(shown.get(shown.size() - 1), record);
      spans.put(shown.get(shown.size() - 1), startSpan(record, false));
    }
    arguments[0] = arguments[0] instanceof ConsumerRecords ? Batches.of(shown) : shown;
    try {
      Object result = call(method, arguments);
      spans.values().forEach(span -> span.accept(null));
      return result;
    } catch (RuntimeException e) {
      endSpans(spans, shown, e);
      if (!(Blame.withoutSpringWrappers(e) instanceof BatchListenerFailedException named)) {
        throw e;
      }
      // A filter has taken its records out of this very list, so an index fits it.
      int index = Batches.indexOfFailed(named, shown);
      Throwable cause = named.getCause() != null ? named.getCause() : named;
      throw new ListenerExecutionFailedException(
          "The listener failed",
          index >= 0 && asRead.containsKey(shown.get(index))
              ? new BatchListenerFailedException("Failed", cause, asRead.get(shown.get(index)))
              : new BatchListenerFailedException("Failed", cause, -1));
    }
  }

  private Object call(Method method, Object[] arguments) throws Throwable {
    try {
      return method.invoke(listener, arguments);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  private static Consumer<Throwable> startSpan(ConsumerRecord<?, ?> record, boolean isAlone) {
    return record instanceof Delivery<?, ?> delivery ? delivery.startSpan(isAlone) : error -> {};
  }

  /** The records after a failed one were not tried, so their spans are dropped. */
  private static void endSpans(
      Map<ConsumerRecord<?, ?>, Consumer<Throwable>> spans,
      List<ConsumerRecord<?, ?>> shown,
      Exception error) {
    int failed = Blame.indexIn(error, shown);
    Throwable blamed = Blame.errorIn(error);
    for (int i = 0; i < (failed < 0 ? shown.size() : failed + 1); i++) {
      spans.getOrDefault(shown.get(i), unused -> {}).accept(i < failed ? null : blamed);
    }
  }

  private static ConsumerRecord<?, ?> show(ConsumerRecord<?, ?> record) {
    return record instanceof Delivery<?, ?> delivery ? delivery.asOriginal() : record;
  }
}
