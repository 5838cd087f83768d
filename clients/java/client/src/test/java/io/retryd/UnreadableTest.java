package io.retryd;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.Gson;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.List;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.errors.ThrottlingQuotaExceededException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import retryd.v1.Retry;

/** Real parsers' errors, and the chains of causes that Confluent's deserializers build. */
class UnreadableTest {
  private static final String REGISTRY =
      "io.confluent.kafka.schemaregistry.client.rest.RestService";

  /** Stands for RestClientException, the registry's answer with an error status. */
  private final Exception answer = thrownIn(REGISTRY, new Exception("Schema not found"));

  @Test
  void badBytesAreUnreadable() {
    for (Throwable error :
        List.of(
            thrownBy(() -> new IntegerDeserializer().deserialize("orders", new byte[3])),
            thrownBy(() -> new Gson().fromJson("{]", Object.class)),
            wrapped(thrownBy(() -> Retry.Record.parseFrom(new byte[] {10, 9}))),
            new SerializationException("Unknown magic byte!"),
            wrapped(new IllegalArgumentException("Unknown magic byte!")),
            wrapped(thrownIn("org.apache.avro.io.BinaryDecoder", new EOFException())))) {
      assertTrue(Unreadable.isToldBy(error), error::toString);
    }
  }

  @Test
  void whatMayPassIsNot() {
    for (Throwable error :
        List.of(
            wrapped(new ConnectException()),
            wrapped(new UnknownHostException()),
            wrapped(new EOFException()),
            wrapped(new IOException("Internal HTTP retry error")),
            wrapped(answer),
            wrapped(thrownIn(REGISTRY, thrownBy(() -> Integer.parseInt("<html>")))),
            new TimeoutException(
                "Error retrieving Avro value schema", new SocketTimeoutException()),
            new AuthenticationException("Error retrieving Avro value schema", answer),
            new ThrottlingQuotaExceededException("Too many requests"),
            new SerializationException("Could not find class shop.Order"),
            new RetryAfterException(Duration.ZERO, new SerializationException("later")),
            new NullPointerException())) {
      assertFalse(Unreadable.isToldBy(error), () -> error + " from " + error.getCause());
    }
  }

  private static Exception thrownBy(Executable parse) {
    return assertThrows(Exception.class, parse);
  }

  private static Exception thrownIn(String className, Exception error) {
    error.setStackTrace(new StackTraceElement[] {new StackTraceElement(className, "run", null, 1)});
    return error;
  }

  private static Exception wrapped(Exception cause) {
    return new SerializationException("Error deserializing Avro message for id 7", cause);
  }
}
