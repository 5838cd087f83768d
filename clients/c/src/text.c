#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int retryd_base64_digit(char character)
{
    static const char digits[] = RETRYD_BASE64_DIGITS;
    const char *digit = memchr(digits, character, sizeof digits - 1);
    return digit ? (int)(digit - digits) : -1;
}

struct retryd_bytes retryd_bytes_of(const char *text)
{
    return (struct retryd_bytes){ text, text ? strlen(text) : 0 };
}

bool retryd_bytes_equal(struct retryd_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) &&
           (bytes.size == 0 || memcmp(bytes.data, text, bytes.size) == 0);
}

/* Measures the character at text, or else the longest start of one, which is at least a byte.
 * libc's decoders will not do: they depend on the locale, or accept more than UTF-8 allows. */
static size_t measure_character(const uint8_t *text, size_t left, bool *valid)
{
    uint8_t lead = text[0];
    *valid = lead < 0x80;
    if (lead < 0xc2 || lead > 0xf4)
        return 1;

    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    /* The second byte rules out overlong forms, surrogates and what lies beyond U+10FFFF. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++) {
        if (i == left || text[i] < low || text[i] > high)
            return i;
        low = 0x80;
        high = 0xbf;
    }
    *valid = true;
    return size;
}

bool retryd_text_is_utf8(struct retryd_bytes text)
{
    bool valid = true;
    for (size_t at = 0; valid && at < text.size;)
        at += measure_character((const uint8_t *)text.data + at, text.size - at, &valid);
    return valid;
}

struct retryd_bytes retryd_text_clean(struct retryd_bytes text, char *out, size_t max_size)
{
    static const uint8_t replacement[] = { 0xef, 0xbf, 0xbd };
    size_t written = 0;

    for (size_t at = 0; at < text.size;) {
        const uint8_t *character = (const uint8_t *)text.data + at;
        bool valid;
        size_t size = measure_character(character, text.size - at, &valid);
        at += size;
        if (!valid) {
            character = replacement;
            size = sizeof replacement;
        }
        if (size > max_size - written)
            break;
        memcpy(out + written, character, size);
        written += size;
    }
    out[written] = '\0';
    return (struct retryd_bytes){ out, written };
}

int retryd_error_set(retryd_error *error, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->text, sizeof error->text, format, arguments);
        va_end(arguments);
    }
    return -1;
}
