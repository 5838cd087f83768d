/* What the parts of the demo share. */
#ifndef DEMO_STATE_H
#define DEMO_STATE_H

#include "config/config.h"
#include "demo/policy.h"
#include "demo/shop.h"
#include "io/loop.h"

struct demo {
    struct config *config;
    struct mock *mock; /* NULL with a real broker. */
    const char *brokers;
    char *folder; /* The store's. */
    char *topic, *group;

    struct trouble trouble;
    int traffic_per_s;
    const struct policy *policy;
    int64_t produced, succeeded, failed; /* `failed` counts attempts. */

    struct traffic *traffic;
    struct billing *billing;
    struct story *story;
    struct task tick, report;
    int64_t cleaning_job;
    bool is_announced, has_begun, has_failed;
};

#endif
