/* Creates retryd's own topics and mends their settings, at the start and from then on. The same
 * questions show whether the broker is there. */
#ifndef CLUSTER_TOPICS_H
#define CLUSTER_TOPICS_H

#include "io/admin.h"

struct topics;

/* Calls `on_checked` once, when the broker has first answered for every topic. If one would lose
 * records and cannot be mended, `are_safe` is false and the log has the command that mends it. */
struct topics *topics_new(const struct config *config, struct admin *admin,
                          void (*on_checked)(void *context, bool are_safe), void *context);

/* Call after the admin is closed. Accepts NULL. */
void topics_free(struct topics *topics);

/* Says how long the oldest record has been overdue, so that retention is raised to outlast it. */
void topics_keep_overdue(struct topics *topics, int64_t overdue_ms);

bool topics_are_checked(const struct topics *topics);

/* Whether the broker failed to answer the last question. True within 10 s of its going. */
bool topics_broker_is_away(const struct topics *topics);

/* For while they are not checked: the error that the broker last answered with, or NULL. */
const char *topics_hindrance(const struct topics *topics);

/* How long one of them keeps a record: -1 if for ever, or if that is not known. */
int64_t topics_retention_ms(const struct topics *topics, const char *name);

/* What is wrong with the first that would lose records, and the command that mends it; or NULL. */
const char *topics_danger(const struct topics *topics);

#endif
