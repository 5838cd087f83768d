#include "pace.h"

enum { STEPS = 20, STEP_MS = 200, SLOWEST_MS = 5000, ROW_MAX = 20 };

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
    if (is_new && pace->failures_in_a_row < ROW_MAX)
        pace->failures_in_a_row++;
    if (is_new && pace->failures_in_a_row == ROW_MAX)
        pace->halvings = STEPS;
}

void retryd_pace_speed_up(struct retryd_pace *pace, int64_t now_ms)
{
    pace->failures_in_a_row = 0;
    if (!pace->is_rising)
        pace->rising_since_ms = now_ms;
    pace->is_rising = true;
}
