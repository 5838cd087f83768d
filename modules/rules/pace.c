#include "rules/pace.h"

#include <math.h>

/* A late timer may make up this much, so that jitter does not lower the rate. An idle spell earns
 * no more, so there is no burst after it. */
#define CATCH_UP_US 20000.0

void pace_set(struct pace *pace, double per_second)
{
    double interval_us = per_second > 0 ? 1e6 / per_second : 0;
    if (pace->next_us > 0)
        pace->next_us += interval_us - pace->interval_us;
    pace->interval_us = interval_us;
}

int64_t pace_wait_ms(const struct pace *pace, int64_t now_us)
{
    double wait_us = pace->next_us - (double)now_us;
    return pace->interval_us > 0 && wait_us > 0 ? (int64_t)ceil(wait_us / 1000) : 0;
}

void pace_take(struct pace *pace, int64_t now_us)
{
    pace->next_us = fmax(pace->next_us, (double)now_us - CATCH_UP_US) + pace->interval_us;
}
