/* Lets one action at a time have a dead letter, so that a replay sends one version. */
#ifndef DEAD_CLAIMS_H
#define DEAD_CLAIMS_H

#include "cluster/instance.h"

/* What the jobs and edits of an instance share. */
struct claims {
    struct instance *instance;
    GHashTable *names;
    bool (*is_fetching)(void *context);
    void *context;
};

/* Returns false if another action has it. */
static inline bool claims_take(struct claims *claims, const char *name)
{
    return !g_hash_table_contains(claims->names, name) &&
           g_hash_table_add(claims->names, g_strdup(name));
}

static inline void claims_drop(struct claims *claims, const char *name)
{
    g_hash_table_remove(claims->names, name);
}

#endif
