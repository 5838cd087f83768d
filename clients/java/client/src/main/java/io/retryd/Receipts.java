package io.retryd;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;

/** Builds the answer that tells retryd that a delivery was dealt with. No I/O. */
final class Receipts {
  static final String HEADER = "retryd-receipt";

  private static final int MAX_BYTES = 512;
  private static final Pattern FORM = Pattern.compile("(?s)([^:]+):0*([0-9]{1,10}):.*");

  private Receipts() {}

  /**
   * Null if the record asks for no receipt that may be given.
   *
   * @param failure null unless the handler failed
   * @param done up to where the key is finished, or null if the record has no order
   */
  static ProducerRecord<byte[], byte[]> answer(Reading reading, Verdict failure, Long done) {
    if (reading.state() == null || reading.isForAnotherGroup()) {
      return null;
    }
    Header asked = reading.raw().headers().lastHeader(HEADER);
    if (asked == null || asked.value() == null || asked.value().length > MAX_BYTES) {
      return null;
    }
    Matcher form = FORM.matcher(new String(asked.value(), ISO_8859_1));
    if (!form.matches()
        || !reading.settings().tiers.containsValue(form.group(1))
        || Long.parseLong(form.group(2)) > Integer.MAX_VALUE) {
      return null;
    }
    ProducerRecord<byte[], byte[]> receipt =
        new ProducerRecord<>(form.group(1), Integer.valueOf(form.group(2)), null, null);
    receipt.headers().add(HEADER, asked.value());
    if (failure != null
        && reading.state().hasOutage()
        && reading.state().getOutage().getDependency().equals(failure.dependency())) {
      receipt.headers().add("retryd-unavailable", failure.dependency().getBytes(UTF_8));
    }
    if (done != null) {
      receipt.headers().add("retryd-done", done.toString().getBytes(UTF_8));
    }
    return receipt;
  }
}
