/* Lengths of time. The clocks themselves are in io/loop.h. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <glib.h>
#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define NEVER INT64_MAX

/* How long one piece of long work may hold the loop. */
enum { SLICE_US = 5000 };

/* A time plus a delay, saturating at NEVER. */
static inline int64_t clock_add(int64_t at_ms, uint64_t delay_ms)
{
    int64_t sum = 0;
    return __builtin_add_overflow(at_ms, delay_ms, &sum) ? NEVER : sum;
}

#endif
