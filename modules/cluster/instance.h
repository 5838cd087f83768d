/* What all parts of one instance share. node/node.h opens and closes it. */
#ifndef CLUSTER_INSTANCE_H
#define CLUSTER_INSTANCE_H

#include "cluster/clock_guard.h"
#include "config/config.h"
#include "io/loop.h"
#include "wire/wrapper.h"

enum instance_end {
    INSTANCE_RUNNING,
    INSTANCE_STOPPED, /* It has left the group. */
    INSTANCE_GAVE_UP, /* The drain ran out of time. Closing the Kafka clients could hang. */
    INSTANCE_CORRUPT, /* Close it and open it again, which rebuilds the store. */
    INSTANCE_FAILED,
};

struct instance {
    struct config *config;
    int64_t started_ms;
    enum instance_end end;
    bool is_stopping;
    int64_t store_logged_ms;

    struct db *db;
    struct admin *admin;
    struct producer *producer; /* NULL once it is closed. */
    struct counters *counters;
    struct clock_guard *clock;
    struct topics *topics;
    struct readers *readers; /* Of the topics that every instance follows. */
    struct decisions *decisions;
    struct schemas *schemas; /* NULL without a schema registry. */
};

static inline int64_t instance_now_ms(const struct instance *instance)
{
    return clock_guard_now_ms(instance->clock);
}

/* What people call it. */
static inline const char *instance_name(const struct instance *instance)
{
    const char *name = instance->config->instance_name;
    return name && *name ? name : g_get_host_name();
}

/* Sets `end`, unless it is set, and breaks the loop. */
void instance_end(struct instance *instance, enum instance_end end);

/* Logs a failure of the store, and ends the instance if the file is corrupt. Returns -1. */
int instance_store_failed(struct instance *instance, const struct error *err);

/* db_check, with that on failure. */
int instance_check_store(struct instance *instance);

#endif
