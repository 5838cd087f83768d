#include "http/team.h"

#include "wire/scope.h"

enum {
    WITH_SCOPE = 1,       /* A token with a scope may use it. */
    WITHOUT_PAYLOADS = 2, /* So may one that sees no payloads. */
    EITHER = WITH_SCOPE | WITHOUT_PAYLOADS,
    BY_BODY = 4,  /* Its filter is in its body. */
    BY_TOPIC = 8, /* It is about the topic in its path, and the group in its query or else all. */
};

static const struct {
    const char *route;
    unsigned use;
} routes[] = {
    { "GET /metrics", WITHOUT_PAYLOADS },
    { "GET /api/v1/session", EITHER },
    { "GET /api/v1/status", EITHER },
    { "GET /api/v1/instances", EITHER },
    { "GET /api/v1/pending", EITHER },
    { "GET /api/v1/pending/record", EITHER },
    { "GET /api/v1/pending/upcoming", EITHER },
    { "POST /api/v1/pending/release", EITHER | BY_BODY },
    { "POST /api/v1/pending/cancel", EITHER | BY_BODY },
    { "GET /api/v1/outages", EITHER },
    { "POST /api/v1/outages/probe", EITHER },
    { "GET /api/v1/blocked", EITHER },
    { "GET /api/v1/blocked/*", EITHER },
    { "POST /api/v1/blocked/*/release", EITHER },
    { "GET /api/v1/pauses", EITHER },
    { "PUT /api/v1/pauses/*", EITHER | BY_TOPIC },
    { "DELETE /api/v1/pauses/*", EITHER | BY_TOPIC },
    { "GET /api/v1/rates", EITHER },
    { "PUT /api/v1/rates/*", EITHER | BY_TOPIC },
    { "DELETE /api/v1/rates/*", EITHER | BY_TOPIC },
    { "GET /api/v1/dead", EITHER },
    { "GET /api/v1/dead/groups", EITHER },
    { "GET /api/v1/dead/record", EITHER },
    { "PATCH /api/v1/dead/record", WITH_SCOPE },
    { "DELETE /api/v1/dead/edit", WITH_SCOPE },
    { "GET /api/v1/dead/export", WITH_SCOPE },
    { "POST /api/v1/dead/import", WITH_SCOPE },
    { "POST /api/v1/dead/drop-originals", EITHER | BY_BODY },
    { "GET /api/v1/erasure", WITHOUT_PAYLOADS },
    { "POST /api/v1/erasure", WITHOUT_PAYLOADS },
    { "GET /api/v1/jobs", EITHER },
    { "POST /api/v1/jobs", EITHER | BY_BODY },
    { "GET /api/v1/jobs/*", EITHER },
    { "POST /api/v1/jobs/*/cancel", EITHER },
};

static unsigned use_of(const char *method, const char *path)
{
    g_autofree char *route = g_strconcat(method, " ", path, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (g_str_equal(routes[i].route, route))
            return routes[i].use;
    }
    return 0;
}

static bool has_either(const json_t *object, const char *name, const char *other)
{
    return json_object_get(object, name) || json_object_get(object, other);
}

/* A body that selects nothing, or both ways, is left for its handler to refuse. */
static void add_to_selection(json_t *body, json_t *scope)
{
    json_t *filter = json_object_get(body, "filter");
    bool wants_all = json_is_true(json_object_get(body, "all"));
    if (wants_all && json_object_size(filter) == 0 && (!filter || json_is_object(filter))) {
        json_object_del(body, "all");
        json_object_set_new(body, "filter", json_copy(scope));
    } else if (json_object_size(filter) > 0) {
        json_object_update(filter, scope);
    }
}

static const char *refuse_payloads(unsigned use, const json_t *query, const json_t *body)
{
    if (!(use & WITHOUT_PAYLOADS))
        return "this token may not see payloads, so it cannot use this route";
    if (has_either(query, "key", "text") ||
        has_either(json_object_get(body, "filter"), "key", "text"))
        return "this token may not see payloads, so it cannot search by key or text";
    if (json_object_get(body, "target"))
        return "this token may not see payloads, so it cannot send them to another topic";
    return NULL;
}

static const char *refuse_others(struct scope scope, unsigned use, const char *argument,
                                 const json_t *query, const json_t *body)
{
    struct slice target = json_slice(json_object_get(body, "target"));
    struct slice group = json_slice(json_object_get(query, "group"));
    if (!(use & WITH_SCOPE) || json_is_true(json_object_get(body, "restore")))
        return "this needs a token that is not limited to some topics or groups";
    if (target.data && !scope_has_topic(scope, target))
        return "the target is not among this token's topics";
    if ((use & BY_TOPIC) && scope.groups.data && !group.data)
        return "this token is limited to some groups, and that would apply to all";
    if ((use & BY_TOPIC) && !scope_accepts(scope, slice_of(argument), group))
        return "that is not among this token's topics and groups";
    return NULL;
}

const char *team_admit(const struct caller *caller, const char *method, const char *path,
                       const char *argument, json_t *query, json_t *body)
{
    if (has_either(query, SCOPE_TOPICS, SCOPE_GROUPS) ||
        has_either(json_object_get(body, "filter"), SCOPE_TOPICS, SCOPE_GROUPS))
        return "only a token sets " SCOPE_TOPICS " and " SCOPE_GROUPS;

    struct scope scope = scope_of(caller->scope);
    unsigned use = use_of(method, path);
    const char *refusal = caller->hides_payloads ? refuse_payloads(use, query, body) : NULL;
    if (refusal || !scope_is_limited(scope))
        return refusal;
    refusal = refuse_others(scope, use, argument, query, body);
    json_object_update(query, caller->scope);
    if (use & BY_BODY)
        add_to_selection(body, caller->scope);
    return refusal;
}

bool team_has_job(const struct caller *caller, const json_t *job)
{
    struct scope own = scope_of(caller->scope), its = scope_of(json_object_get(job, "filter"));
    return !scope_is_limited(own) ||
           (slice_equal(own.topics, its.topics) && slice_equal(own.groups, its.groups));
}

static void hide_payloads(json_t *object)
{
    static const char *const names[] = { "key", "value", "text" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const json_t *member = json_object_get(object, names[i]);
        if (json_is_object(member))
            json_object_set_new(object, names[i],
                                json_pack("{s:s, s:b}", "text", "(hidden)", "hidden", true));
    }
    json_t *filter = json_object_get(object, "filter");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (json_object_get(filter, names[i]))
            json_object_set_new(filter, names[i], json_string("(hidden)"));
    }
    json_object_del(object, "decoded");
    json_object_del(object, "decoded_key");
}

/* Such as a pause, a rate, or the partition of an adopted topic. */
static bool is_foreign_row(struct scope scope, const struct config *config, const json_t *row)
{
    const json_t *source = json_object_get(row, "source"), *group = json_object_get(row, "group");
    struct slice topic =
        json_slice(json_is_string(source) ? source : json_object_get(row, "topic"));
    if (!topic.data || (!group && g_strv_contains(config->own_topics, topic.data)))
        return false;
    return group ? !scope_accepts(scope, topic, json_slice(group)) : !scope_has_topic(scope, topic);
}

/* What says which partitions are missing can name those. */
static void hide_adopted_topics(struct scope scope, const struct config *config, json_t *answer,
                                const char *member)
{
    const char *given = json_string_value(json_object_get(answer, member));
    g_autoptr(GString) text = g_string_new(given);
    for (guint i = 0; given && i < config->adoptions->len; i++) {
        const struct adopt_config *adoption = config->adoptions->pdata[i];
        for (char **topic = adoption->topics; *topic; topic++) {
            if (!scope_has_topic(scope, slice_of(*topic)))
                g_string_replace(text, *topic, "an adopted topic", 0);
        }
    }
    if (given)
        json_object_set_new(answer, member, json_string(text->str));
}

json_t *team_confine(const struct caller *caller, const struct config *config, json_t *answer)
{
    struct scope scope = scope_of(caller->scope);
    if (!caller->hides_payloads && !scope_is_limited(scope))
        return answer;

    /* Parts of an answer can be shared, as a job's filter is with the job. */
    json_t *copy = json_deep_copy(answer);
    json_decref(answer);
    hide_adopted_topics(scope, config, copy, "error");
    hide_adopted_topics(scope, config, copy, "incomplete");

    g_autoptr(GPtrArray) unseen = g_ptr_array_new();
    g_ptr_array_add(unseen, copy);
    while (unseen->len > 0) {
        json_t *json = g_ptr_array_steal_index(unseen, unseen->len - 1), *member = NULL;
        for (size_t i = json_array_size(json); i-- > 0;) {
            if (is_foreign_row(scope, config, json_array_get(json, i)))
                json_array_remove(json, i);
            else
                g_ptr_array_add(unseen, json_array_get(json, i));
        }
        if (caller->hides_payloads)
            hide_payloads(json);
        const char *name = NULL;
        json_object_foreach (json, name, member)
            g_ptr_array_add(unseen, member);
    }
    return copy;
}
