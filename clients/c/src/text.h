/* Byte strings, the text that may go into a wrapper, and error messages. */
#ifndef RETRYD_TEXT_H
#define RETRYD_TEXT_H

#include "retryd.h"
#include "wire/codec.h"

#define RETRYD_BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* Its value, or -1 if it is no digit. */
int retryd_base64_digit(char character);

/* NULL gives absent bytes. */
struct retryd_bytes retryd_bytes_of(const char *text);
bool retryd_bytes_equal(struct retryd_bytes bytes, const char *text);

bool retryd_text_is_utf8(struct retryd_bytes text);

/* Writes text to out with U+FFFD for whatever is not UTF-8, up to the last whole character that
 * fits in max_size. out needs one byte more, for a final NUL. Returns what was written. */
struct retryd_bytes retryd_text_clean(struct retryd_bytes text, char *out, size_t max_size);

/* Returns -1. error may be NULL. */
__attribute__((format(printf, 2, 3))) int retryd_error_set(retryd_error *error, const char *format,
                                                           ...);

#endif
