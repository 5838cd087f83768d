package io.retryd.spring;

import java.nio.ByteBuffer;
import java.util.stream.Stream;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.kafka.support.serializer.SerializationUtils;

/**
 * Throws the failure that an ErrorHandlingDeserializer hides in a header, also one that another
 * deserializer delegates to. A listener would take its null for a tombstone.
 */
record ThrowingDeserializer<T>(Deserializer<T> hiding) implements Deserializer<T> {
  private static final LogAccessor LOG = new LogAccessor(ThrowingDeserializer.class);

  @Override
  public T deserialize(String topic, byte[] data) {
    return hiding.deserialize(topic, data);
  }

  @Override
  public T deserialize(String topic, Headers headers, byte[] data) {
    Header[] before = headers.toArray();
    return unlessFailed(hiding.deserialize(topic, headers, data), before, headers);
  }

  @Override
  public T deserialize(String topic, Headers headers, ByteBuffer data) {
    Header[] before = headers.toArray();
    return unlessFailed(hiding.deserialize(topic, headers, data), before, headers);
  }

  /** A header that came with the record is about someone else's failure. */
  private T unlessFailed(T result, Header[] before, Headers after) {
    if (result != null) {
      return result;
    }
    for (Header header : after) {
      if (header.key().startsWith(KafkaUtils.DESERIALIZER_EXCEPTION_HEADER_PREFIX)
          && Stream.of(before).noneMatch(each -> each == header)) {
        Throwable told = SerializationUtils.byteArrayToDeserializationException(LOG, header);
        if (told != null && told.getCause() instanceof RuntimeException thrown) {
          throw thrown;
        }
        throw new KafkaException("the deserializer failed", told);
      }
    }
    return null;
  }

  @Override
  public void close() {
    hiding.close();
  }
}
