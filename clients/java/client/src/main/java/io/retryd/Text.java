package io.retryd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.util.regex.Pattern;

/** Makes outside text fit for a wrapper or a log line. */
final class Text {
  private static final String REPLACEMENT = "\uFFFD"; // The replacement character.
  private static final Pattern LINE_BREAKING = Pattern.compile("[\\p{Cc}\\p{Zl}\\p{Zp}]");

  private Text() {}

  /** Replaces lone surrogates, and cuts between characters. Null becomes empty. */
  static String clean(String text, int maxBytes) {
    if (text == null) {
      return "";
    }
    ByteBuffer bytes = ByteBuffer.allocate((int) Math.min(maxBytes, 3L * text.length()));
    UTF_8
        .newEncoder()
        .onMalformedInput(CodingErrorAction.REPLACE)
        .replaceWith(REPLACEMENT.getBytes(UTF_8))
        .encode(CharBuffer.wrap(text), bytes, true);
    return new String(bytes.array(), 0, bytes.position(), UTF_8);
  }

  /** Replaces control characters, so that a header cannot forge a log line. */
  static String forLog(String text) {
    return LINE_BREAKING.matcher(text).replaceAll(REPLACEMENT);
  }
}
