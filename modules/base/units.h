/* Durations, sizes, rates and times as people write them.
 * Letter case and spaces do not matter. On failure err names the text and how to mend it. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

enum { DELAYS_MAX = 1000 };

struct delays {
    size_t count;
    uint64_t ms[DELAYS_MAX];
};

/* "500ms", "1.5s", "1h30m", "7d", "PT5M". Only zero needs no unit. */
MUST_CHECK int units_parse_duration(const char *text, int64_t *duration_ms, struct error *err);

/* One to DELAYS_MAX durations with commas between them. */
MUST_CHECK int units_parse_delays(const char *text, struct delays *delays, struct error *err);

/* "512MiB", "10GB". */
MUST_CHECK int units_parse_size(const char *text, int64_t *size_bytes, struct error *err);

/* "500/s", "20/m", "100/h": from one an hour to ten million a second. */
MUST_CHECK int units_parse_rate(const char *text, double *per_second, struct error *err);

/* A time with a zone, rounded up to a millisecond, or plausible epoch milliseconds. */
MUST_CHECK int units_parse_time(const char *text, int64_t *at_ms, struct error *err);

MUST_CHECK int units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value,
                                   struct error *err);

/* These return text for the caller to free. The parsers above read it back. */
char *units_format_duration(int64_t duration_ms);
char *units_format_size(int64_t size_bytes);
char *units_format_time(int64_t at_ms);

/* Splits at commas. Drops spaces, quotes, brackets around it all and empty items. Free the result
 * with g_strfreev. */
char **units_split_list(const char *text);

#endif
