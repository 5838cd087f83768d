/* Creates retryd's own topics, and says what is wrong with those that exist. */
#ifndef CLUSTER_TOPICS_H
#define CLUSTER_TOPICS_H

#include "cluster/instance.h"
#include "io/admin.h"

/* Calls `on_checked`, with the service, when the broker has first answered for every topic. */
struct topics *topics_new(struct instance *instance, void (*on_checked)(void *instance));
void topics_free(struct topics *topics);

/* Looks at them all again, unless that was done in the last few seconds. */
void topics_check(struct topics *topics);

bool topics_are_checked(const struct topics *topics);

/* Whether the broker failed to answer the last question. */
bool topics_broker_is_away(const struct topics *topics);

/* How long one of them keeps a record: -1 if for ever, or if that is not known. */
int64_t topics_retention_ms(const struct topics *topics, const char *name);

int topics_partitions(const struct config *config, const char *name);

/* What one of them is created with, as name, value, ..., NULL. Free it with g_strfreev. */
char **topics_settings(const struct config *config, const char *name);

/* What is wrong with one of them, as words that follow its name; or NULL. */
const char *topics_find_fault(const struct config *config, const char *name,
                              const struct admin_answer *found);

#endif
