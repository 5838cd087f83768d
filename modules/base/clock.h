/* Stored deadlines use the wall clock; timeouts and pacing use the steady one. */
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

/* The system's time, but for steps since the first call that have not been followed. */
int64_t clock_wall_ms(void);

/* How far the system's clock is ahead of clock_wall_ms; 0 for less than a quarter of a second. */
int64_t clock_step_ms(void);
void clock_follow_step(void);

static inline int64_t clock_steady_us(void)
{
    return g_get_monotonic_time();
}

static inline int64_t clock_steady_ms(void)
{
    return clock_steady_us() / 1000;
}

/* A time plus a delay, saturating at NEVER. */
static inline int64_t clock_add(int64_t at_ms, uint64_t delay_ms)
{
    int64_t sum = 0;
    return __builtin_add_overflow(at_ms, delay_ms, &sum) ? NEVER : sum;
}

#endif
