/* The two named policies, with their time compressed so that each runs out in about 20 seconds. */
#ifndef DEMO_POLICY_H
#define DEMO_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { POLICY_OPTIONS_MAX = 8 };

struct policy {
    const char *name;
    int time_factor; /* How many times faster than real. */
    size_t count;
    int64_t real_ms[POLICY_OPTIONS_MAX];
};

extern const struct policy policy_tiered, policy_exponential;

/* NULL if there is none of that name. */
const struct policy *policy_find(const char *name);

#endif
