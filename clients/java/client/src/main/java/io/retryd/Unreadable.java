package io.retryd;

import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.errors.SerializationException;

/**
 * Tells bytes that cannot be read from a deserializer that cannot work just now.
 *
 * <p>The exception's own type does not say: Confluent's deserializers throw a
 * SerializationException for both. So the innermost cause decides, and what is not known to be
 * about the bytes is retried.
 */
public final class Unreadable {
  /** By name, since none of these libraries need be present. Subclasses count. */
  private static final Set<String> PARSE_ERRORS =
      Set.of(
          "com.fasterxml.jackson.core.exc.StreamReadException",
          "com.fasterxml.jackson.databind.exc.MismatchedInputException",
          "com.google.gson.JsonSyntaxException",
          "com.google.gson.stream.MalformedJsonException",
          "com.google.protobuf.InvalidProtocolBufferException",
          "java.io.CharConversionException",
          "java.lang.NumberFormatException",
          "java.nio.BufferUnderflowException",
          "java.nio.charset.CharacterCodingException",
          "java.time.format.DateTimeParseException",
          "org.everit.json.schema.ValidationException",
          "tools.jackson.core.exc.StreamReadException",
          "tools.jackson.databind.exc.MismatchedInputException");

  /** Confluent's words for a class that this deployment lacks. They come with no cause. */
  private static final Pattern ABOUT_A_CLASS =
      Pattern.compile("(?i)\\bclass\\b|instantiated|protobuf builder|`derive\\.type`");

  private Unreadable() {}

  /** Whether this error of a deserializer or converter plainly says that the bytes are bad. */
  public static boolean isToldBy(Throwable error) {
    List<Throwable> chain = Verdict.chainOf(error);
    Throwable root = chain.get(chain.size() - 1);
    // A registry's client parses too: it may have been sent a proxy's error page.
    if (chain.stream().anyMatch(RetryAfterException.class::isInstance)
        || chain.stream().anyMatch(UnavailableException.class::isInstance)
        || wasThrownIn(root, "io.confluent.kafka.schemaregistry.client.")) {
      return false;
    }
    String message = String.valueOf(root.getMessage());
    if (root instanceof SerializationException) {
      return !ABOUT_A_CLASS.matcher(message).find();
    }
    return message.equals("Unknown magic byte!")
        || wasThrownIn(root, "org.apache.avro.io.")
        || Stream.<Class<?>>iterate(root.getClass(), type -> type != null, Class::getSuperclass)
            .anyMatch(type -> PARSE_ERRORS.contains(type.getName()));
  }

  private static boolean wasThrownIn(Throwable error, String packagePrefix) {
    return Stream.of(error.getStackTrace())
        .anyMatch(frame -> frame.getClassName().startsWith(packagePrefix));
  }
}
