#include "demo/policy.h"

#include "base/clock.h"

const struct policy policy_tiered = {
    "tiered",
    300,
    4,
    { MINUTE_MS, 5 * MINUTE_MS, 30 * MINUTE_MS, HOUR_MS },
};

const struct policy policy_exponential = {
    "exponential",
    5,
    8,
    { 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000 },
};

const struct policy *policy_find(const char *name)
{
    return g_strcmp0(name, policy_tiered.name) == 0        ? &policy_tiered
           : g_strcmp0(name, policy_exponential.name) == 0 ? &policy_exponential
                                                           : NULL;
}
