package io.retryd.spring;

import java.lang.reflect.Method;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.stream.BaseStream;
import java.util.stream.Stream;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.adapter.DelegatingInvocableHandler;
import org.springframework.kafka.listener.adapter.HandlerAdapter;
import org.springframework.kafka.listener.adapter.InvocationResult;
import org.springframework.kafka.listener.adapter.MessagingMessageListenerAdapter;
import org.springframework.messaging.Message;
import org.springframework.messaging.handler.invocation.InvocableHandlerMethod;
import org.springframework.scheduling.annotation.Async;

/**
 * Refuses a listener that returns before its work is done. Its record would be committed, and its
 * failure never heard of. A method's declaration is checked at start-up, and its result each time.
 */
final class Synchronous extends HandlerAdapter {
  private static final List<Class<?>> UNFINISHED =
      List.of(Future.class, CompletionStage.class, Flow.Publisher.class, BaseStream.class);

  private Synchronous(InvocableHandlerMethod method) {
    super(method);
  }

  private Synchronous(DelegatingInvocableHandler methods) {
    super(methods);
  }

  /** Returns false if a method is declared asynchronous. Otherwise guards their results. */
  static boolean enforceOn(Object listener) {
    if (listener instanceof DelegatingMessageListener<?> outer) {
      return enforceOn(outer.getDelegate());
    }
    if (!(listener instanceof MessagingMessageListenerAdapter<?, ?> adapter)) {
      return true;
    }
    HandlerAdapter handler = Fields.read(adapter, "handlerMethod");
    InvocableHandlerMethod one = Fields.read(handler, "invokerHandlerMethod");
    DelegatingInvocableHandler several = Fields.read(handler, "delegatingHandler");
    List<InvocableHandlerMethod> methods =
        one != null ? List.of(one) : Fields.read(several, "handlers");
    adapter.setHandlerMethod(one != null ? new Synchronous(one) : new Synchronous(several));
    return methods.stream().noneMatch(Synchronous::isAsynchronous);
  }

  /** An Error stops the container with the record uncommitted; an exception would retry it. */
  @Override
  public Object invoke(Message<?> message, Object... provided) throws Exception {
    Object returned = super.invoke(message, provided);
    Object result = returned instanceof InvocationResult wrapped ? wrapped.result() : returned;
    if (result != null && isUnfinished(result.getClass())) {
      throw new Error(
          "retryd cannot serve %s: it returned a %s before its work was done"
              .formatted(getMethodAsString(message.getPayload()), result.getClass().getName()));
    }
    return returned;
  }

  private static boolean isAsynchronous(InvocableHandlerMethod handler) {
    Method method = handler.getMethod();
    return isUnfinished(method.getReturnType())
        || KotlinDetector.isSuspendingFunction(method)
        || Stream.of(method, handler.getBeanType())
            .anyMatch(place -> AnnotatedElementUtils.hasAnnotation(place, Async.class));
  }

  private static boolean isUnfinished(Class<?> type) {
    return UNFINISHED.stream().anyMatch(each -> each.isAssignableFrom(type))
        || ReactiveAdapterRegistry.getSharedInstance().getAdapter(type) != null;
  }
}
