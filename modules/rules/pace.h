/* Spreads events evenly at a rate. Times are the steady clock's. */
#ifndef RULES_PACE_H
#define RULES_PACE_H

#include <stdint.h>

/* All zero, it sets no limit. */
struct pace {
    double interval_us;
    double next_us;
};

/* Of two rates, where 0 is no limit. */
static inline double lower_rate(double a, double b)
{
    return a == 0 || (b > 0 && b < a) ? b : a;
}

/* Takes effect at once. A rate of 0 lifts the limit. */
void pace_set(struct pace *pace, double per_second);

/* How long until the next event may happen; 0 if it may now. */
int64_t pace_wait_ms(const struct pace *pace, int64_t now_us);

void pace_take(struct pace *pace, int64_t now_us);

#endif
