/* What the parts of the demo share. */
#ifndef DEMO_STATE_H
#define DEMO_STATE_H

#include "config/config.h"
#include "demo/policy.h"
#include "demo/shop.h"
#include "io/loop.h"

/* The first two read the orders, and the others the accounts' events. */
enum department { GROUP_BILLING, GROUP_SHIPPING, GROUP_STATEMENTS, GROUP_LEDGER, GROUP_COUNT };

/* What the latest outage has cost a group. */
struct cost {
    int64_t failed_calls, dead_letters;
};

struct demo {
    struct config *config;
    struct mock *mock; /* NULL with a real broker. */
    const char *brokers;
    char *folder; /* The store's. */
    char *orders_topic, *accounts_topic, *groups[GROUP_COUNT];

    struct trouble trouble;
    int traffic_per_s;
    const struct policy *policy;
    int64_t produced, succeeded, failed; /* Billing's. `failed` counts attempts. */
    struct cost costs[GROUP_SHIPPING + 1];

    struct traffic *traffic;
    struct retryd_consumer *consumers[GROUP_COUNT];
    struct orders *orders;
    struct accounts *accounts;
    struct story *story;
    struct task tick, report;
    bool is_announced, has_begun, has_failed;
};

static inline const char *demo_source(const struct demo *demo, enum department group)
{
    return group <= GROUP_SHIPPING ? demo->orders_topic : demo->accounts_topic;
}

#endif
