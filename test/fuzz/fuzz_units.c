/* Durations, lists of delays, sizes, rates and times. */
#include "fuzz.h"

#define TIME_MAX_MS INT64_C(253402300799999)

static void check_round_trip(const char *text,
                             int (*parse)(const char *, int64_t *, struct error *),
                             char *(*format)(int64_t), int64_t max)
{
    struct error err = { "" };
    int64_t value = 0, again = 0;
    if (parse(text, &value, &err) != 0) {
        INVARIANT(*err.text);
        return;
    }
    /* Only a time can be negative, and the formatter keeps times within 1970 to 9999. */
    INVARIANT(value >= 0 || max == TIME_MAX_MS);
    g_autofree char *formatted = format(value);
    INVARIANT(parse(formatted, &again, &err) == 0 && again == CLAMP(value, 0, max));
}

void fuzz(struct slice input)
{
    g_autofree char *text = g_strndup(input.data, input.size);
    check_round_trip(text, units_parse_duration, units_format_duration, INT64_MAX);
    check_round_trip(text, units_parse_size, units_format_size, INT64_MAX);
    check_round_trip(text, units_parse_time, units_format_time, TIME_MAX_MS);

    struct error err;
    struct delays delays;
    if (units_parse_delays(text, &delays, &err) == 0)
        INVARIANT(delays.count >= 1 && delays.count <= DELAYS_MAX);
    double per_second = 0;
    if (units_parse_rate(text, &per_second, &err) == 0)
        INVARIANT(per_second > 0 && per_second <= 1e7);
}
