#include "pace.h"

enum { STEPS = 20, STEP_MS = 200, SLOWEST_MS = 5000, STRAIN_MAX = 20 * RETRYD_FAILURE_STRAIN };

static int halvings_at(const struct retryd_pace *pace, int64_t now_ms)
{
    int64_t risen = pace->is_rising ? (now_ms - pace->rising_since_ms) / STEP_MS : 0;
    return risen < pace->halvings ? pace->halvings - (int)risen : 0;
}

int64_t retryd_pace_wait_ms(const struct retryd_pace *pace, int64_t now_ms)
{
    int64_t start_ms = pace->last_call_ms + (SLOWEST_MS >> (STEPS - halvings_at(pace, now_ms)));
    return start_ms > now_ms ? start_ms - now_ms : 0;
}

void retryd_pace_slow_down(struct retryd_pace *pace, bool is_new, int64_t now_ms)
{
    pace->halvings = halvings_at(pace, now_ms);
    pace->is_rising = false;
    if (pace->halvings > 0 && pace->halvings < STEPS)
        pace->halvings++;
    if (is_new && pace->strain < STRAIN_MAX)
        pace->strain += RETRYD_FAILURE_STRAIN;
    if (is_new && pace->strain >= STRAIN_MAX)
        pace->halvings = STEPS;
}

void retryd_pace_speed_up(struct retryd_pace *pace, int64_t now_ms)
{
    if (pace->strain > 0)
        pace->strain = halvings_at(pace, now_ms) > 0 ? 0 : pace->strain - 1;
    if (!pace->is_rising)
        pace->rising_since_ms = now_ms;
    pace->is_rising = true;
}
