package io.retryd.spring;

import io.retryd.NeverRetryException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.kafka.support.serializer.SerializationUtils;

/**
 * Throws the failure that an ErrorHandlingDeserializer hides in a header. A listener would take its
 * null for a tombstone.
 */
record ThrowingDeserializer<T>(Deserializer<T> hiding, String headerName)
    implements Deserializer<T> {
  private static final LogAccessor LOG = new LogAccessor(ThrowingDeserializer.class);

  static <T> Deserializer<T> around(Deserializer<T> deserializer) {
    if (!(deserializer instanceof ErrorHandlingDeserializer<T> hiding)) {
      return deserializer;
    }
    return new ThrowingDeserializer<>(
        hiding,
        hiding.isForKey()
            ? KafkaUtils.KEY_DESERIALIZER_EXCEPTION_HEADER
            : KafkaUtils.VALUE_DESERIALIZER_EXCEPTION_HEADER);
  }

  @Override
  public T deserialize(String topic, byte[] data) {
    return hiding.deserialize(topic, data);
  }

  @Override
  public T deserialize(String topic, Headers headers, byte[] data) {
    T result = hiding.deserialize(topic, headers, data);
    Header failure = headers.lastHeader(headerName);
    if (result != null || failure == null) {
      return result;
    }
    Throwable error = SerializationUtils.byteArrayToDeserializationException(LOG, failure);
    throw new NeverRetryException(error == null ? null : error.getCause());
  }

  @Override
  public void close() {
    hiding.close();
  }
}
