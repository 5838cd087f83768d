/* Creates retryd's own topics, and says what is wrong with those that exist. */
#ifndef SERVICE_TOPICS_H
#define SERVICE_TOPICS_H

#include "kafka/admin.h"
#include "service/service.h"

/* Calls `on_checked`, with the service, when the broker has first answered for every topic. */
struct topics *topics_new(struct service *service, void (*on_checked)(void *service));
void topics_free(struct topics *topics);

/* Looks at them all again, unless that was done in the last few seconds. */
void topics_check(struct topics *topics);

bool topics_are_checked(const struct topics *topics);

/* Whether the broker failed to answer the last question. */
bool topics_broker_is_away(const struct topics *topics);

/* What one of them is created with, as name, value, ..., NULL. Free it with g_strfreev. */
char **topics_settings(const struct config *config, const char *name);

/* What is wrong with one of them, as words that follow its name; or NULL. */
const char *topics_find_fault(const struct config *config, const char *name,
                              const struct admin_answer *found);

#endif
