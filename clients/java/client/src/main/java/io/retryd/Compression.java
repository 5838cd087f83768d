package io.retryd;

import org.apache.kafka.common.errors.UnsupportedCompressionTypeException;
import org.apache.kafka.common.errors.UnsupportedForMessageFormatException;

/** How a producer of wrappers compresses. */
enum Compression {
  /** The application's compression.type, or else lz4. */
  USUAL,
  NONE,
  STRONGEST_ZSTD,
  STRONGEST_GZIP;

  /** Whether the broker does not take the codec. Event Hubs blames the message format. */
  static boolean isRefusedBy(Throwable error) {
    return error instanceof UnsupportedCompressionTypeException
        || error instanceof UnsupportedForMessageFormatException;
  }
}
