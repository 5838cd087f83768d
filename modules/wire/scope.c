#include "wire/scope.h"

#include <fnmatch.h>

enum { GLOB_MAX = 4096 };

struct scope scope_of(const json_t *filter)
{
    return (struct scope){ json_slice(json_object_get(filter, SCOPE_TOPICS)),
                           json_slice(json_object_get(filter, SCOPE_GROUPS)) };
}

static bool copy_text(struct slice text, char out[GLOB_MAX + 1])
{
    if (text.size > GLOB_MAX || memchr(slice_data(text), '\0', text.size))
        return false;
    memcpy(out, slice_data(text), text.size);
    out[text.size] = '\0';
    return true;
}

static bool matches_any(struct slice globs, struct slice name)
{
    char list[GLOB_MAX + 1], text[GLOB_MAX + 1];
    if (!globs.data || !copy_text(globs, list) || !copy_text(name, text))
        return !globs.data;
    for (char *rest = list; rest;) {
        if (fnmatch(strsep(&rest, ","), text, 0) == 0)
            return true;
    }
    return false;
}

bool scope_has_topic(struct scope scope, struct slice topic)
{
    return matches_any(scope.topics, topic);
}

bool scope_accepts(struct scope scope, struct slice source, struct slice group)
{
    return matches_any(scope.topics, source) && matches_any(scope.groups, group);
}

int scope_check_topic(struct scope scope, struct slice topic, struct error *err)
{
    if (scope_has_topic(scope, topic))
        return 0;
    return FAIL(err, "the target is not among this token's topics, which are %.*s",
                SLICE_ARGS(slice_cut(scope.topics, FAILURE_TYPE_MAX)));
}

int scope_check_replay(struct scope scope, const struct wrapper *wrapper, const char *target,
                       struct error *err)
{
    if (!scope_is_limited(scope))
        return 0;

    /* It would go wherever its headers or its value say. */
    if (!target && wrapper->dead_reason == DEAD_MALFORMED && wrapper->target_topic.size == 0)
        return FAIL(err, "this token can replay a MALFORMED dead letter only with --to");
    struct slice to = target ? slice_of(target) : wrapper_target(wrapper);
    g_autofree char *own = g_strdup_printf("%.*s.%.*s.retry", SLICE_ARGS(wrapper->original.topic),
                                           SLICE_ARGS(wrapper->group));
    return slice_is(to, own) ? 0 : scope_check_topic(scope, to, err);
}
