#include "base/clock.h"

enum { STEP_MIN_US = 250000 };

/* The wall clock less the steady one. Only a step or a suspended machine changes that. */
static int64_t trusted_offset_us;

static int64_t step_us(int64_t system_us)
{
    int64_t offset_us = system_us - clock_steady_us();
    if (trusted_offset_us == 0)
        trusted_offset_us = offset_us;
    return ABS(offset_us - trusted_offset_us) < STEP_MIN_US ? 0 : offset_us - trusted_offset_us;
}

int64_t clock_wall_ms(void)
{
    int64_t system_us = g_get_real_time();
    return (system_us - step_us(system_us)) / 1000;
}

int64_t clock_step_ms(void)
{
    return step_us(g_get_real_time()) / 1000;
}

void clock_follow_step(void)
{
    trusted_offset_us = 0;
}
