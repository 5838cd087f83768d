package io.retryd;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Presents a Session as a RetryConsumer. Kafka's Consumer gains methods in most releases, and a
 * proxy, unlike a class, works with whichever release the application brings.
 */
record ConsumerProxy(Session<?, ?> session) implements InvocationHandler {
  private static final Map<Method, Method> STAND_INS = new HashMap<>();

  /** An overload of these that has no stand-in would bypass the guard on commits. */
  private static final Set<String> GUARDED_NAMES = new HashSet<>();

  static {
    for (Method method : RetryConsumer.class.getMethods()) {
      for (Method standIn : Session.class.getMethods()) {
        if (standIn.getName().equals(method.getName())
            && Arrays.equals(standIn.getParameterTypes(), method.getParameterTypes())) {
          STAND_INS.put(method, standIn);
          GUARDED_NAMES.add(method.getName());
        }
      }
    }
  }

  @SuppressWarnings("unchecked") // The proxy implements exactly this interface.
  static <K, V> RetryConsumer<K, V> of(Session<K, V> session) {
    return (RetryConsumer<K, V>)
        Proxy.newProxyInstance(
            RetryConsumer.class.getClassLoader(),
            new Class<?>[] {RetryConsumer.class},
            new ConsumerProxy(session));
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) {
    Method standIn = STAND_INS.get(method);
    if (standIn != null) {
      return call(standIn, session, arguments);
    }
    if (GUARDED_NAMES.contains(method.getName())) {
      throw new UnsupportedOperationException("a RetryConsumer does not support " + method);
    }
    switch (method.getName()) {
      case "equals":
        return proxy == arguments[0];
      case "close":
        session.close(() -> call(method, session.consumer, arguments));
        return null;
      default:
        return call(method, session.consumer, arguments);
    }
  }

  private static Object call(Method method, Object target, Object[] arguments) {
    try {
      return method.invoke(target, arguments);
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      throw e.getCause() instanceof RuntimeException unchecked
          ? unchecked
          : new UndeclaredThrowableException(e.getCause());
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }
}
