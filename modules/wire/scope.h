/* The topics and groups that a token is limited to. It stands in every filter of that token's. */
#ifndef WIRE_SCOPE_H
#define WIRE_SCOPE_H

#include "base/json.h"
#include "wire/wrapper.h"

/* Its members in a filter. */
#define SCOPE_TOPICS "within_topics"
#define SCOPE_GROUPS "within_groups"

/* Each is globs with commas between them, or absent for no limit. */
struct scope {
    struct slice topics, groups;
};

/* Borrows from a filter's object, which may be NULL. */
struct scope scope_of(const json_t *filter);

static inline bool scope_is_limited(struct scope scope)
{
    return scope.topics.data || scope.groups.data;
}

static inline bool scope_is_member(const char *name)
{
    return g_str_equal(name, SCOPE_TOPICS) || g_str_equal(name, SCOPE_GROUPS);
}

bool scope_has_topic(struct scope scope, struct slice topic);

/* A record belongs to the topic that it came from, and to the group that failed. */
bool scope_accepts(struct scope scope, struct slice source, struct slice group);

/* Fails unless a record may be sent to this topic. */
MUST_CHECK int scope_check_topic(struct scope scope, struct slice topic, struct error *err);

/* The same for a replay of a dead letter, to `target` or with NULL to its own. That may also be its
 * group's own topic. */
MUST_CHECK int scope_check_replay(struct scope scope, const struct wrapper *wrapper,
                                  const char *target, struct error *err);

#endif
