/* Who the caller is, and how the instances stand. */
#include "http/api.h"
#include "http/team.h"

struct team_status {
    json_t *status;
    struct filter filter;
    struct dead_query *query;
};

static void get_session(struct request *request)
{
    const struct caller *caller = &request->caller;
    if (api_allow_nothing(request) == 0)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:s, s:s, s:O?, s:O?, s:b, s:b, s:b, s:s}", "role",
                                caller->role == ROLE_ADMIN ? "admin" : "read", "name", request->who,
                                "topics", json_object_get(caller->scope, SCOPE_TOPICS), "groups",
                                json_object_get(caller->scope, SCOPE_GROUPS), "sees_payloads",
                                !caller->hides_payloads, "has_tokens",
                                request->has_tokens && !caller->is_signed_in, "is_demo",
                                request->http->extra_routes != NULL, "version", RETRYD_VERSION));
}

static void clear_team_status(void *state)
{
    struct team_status *team = state;
    dead_query_free(team->query);
    json_decref(team->status);
}

static void set_to_zero(json_t *object, const char *name, const char *other)
{
    json_object_set_new(object, name, json_integer(0));
    if (other)
        json_object_set_new(object, other, json_integer(0));
}

/* These cannot be told apart by topic or group. */
static void drop_shared_counts(json_t *status)
{
    const json_t *tiers = json_object_get(status, "tiers");
    const json_t *partitions = json_object_get(status, "partitions");
    const json_t *instances = json_object_get(status, "by_instance");
    for (size_t i = 0; i < json_array_size(tiers); i++)
        set_to_zero(json_array_get(tiers, i), "received", "released");
    for (size_t i = 0; i < json_array_size(partitions); i++)
        set_to_zero(json_array_get(partitions, i), "unread", NULL);
    for (size_t i = 0; i < json_array_size(instances); i++)
        set_to_zero(json_object_get(json_array_get(instances, i), "store"), "used_bytes",
                    "room_bytes");
    set_to_zero(json_object_get(status, "store"), "used_bytes", "room_bytes");
    set_to_zero(json_object_get(status, "totals"), "unread", NULL);
}

/* Keeps those that say that an answer may lack something, in words that name nothing. */
static void narrow_problems(json_t *status)
{
    static const char *const kept[][2] = {
        { "broker_away", "The broker does not answer. Records wait until it is back." },
        { "not_ready", "An instance is not ready." },
        { "partitions_missing", "The counts are incomplete." },
        { "dead_letters_unindexed", "Not all dead letters are listed." },
    };
    const json_t *all = json_object_get(status, "problems");
    json_t *problems = json_array();
    for (size_t k = 0; k < G_N_ELEMENTS(kept); k++) {
        bool is_there = false;
        for (size_t i = 0; i < json_array_size(all); i++)
            is_there |=
                slice_is(json_slice(json_object_get(json_array_get(all, i), "code")), kept[k][0]);
        if (is_there)
            json_array_append_new(
                problems, json_pack("{s:s, s:s}", "code", kept[k][0], "message", kept[k][1]));
    }
    json_object_set_new(status, "problems", problems);
    query_add_shared_problems(status);
}

static void step_team_status(struct request *request)
{
    struct team_status *team = request->state;
    int64_t count = dead_query_count(team->query);
    if (api_check_store(request) != 0)
        return;
    if (count < 0) {
        request_step(request, step_team_status);
        return;
    }
    json_object_set_new(json_object_get(team->status, "totals"), "dead_letters",
                        json_integer(count));
    request_reply(request, MHD_HTTP_OK, json_incref(team->status));
}

static void reply_to_team(struct request *request, json_t *status)
{
    struct team_status *team = request_keep(request, sizeof *team, clear_team_status);
    team->status = team_confine(&request->caller, request->instance->config, json_incref(status));
    drop_shared_counts(team->status);
    narrow_problems(team->status);
    if (api_read_filter(request, &team->filter) != 0)
        return;
    team->query =
        dead_query_new(request->instance, &team->filter, (struct dead_query_options){ 0 });
    step_team_status(request);
}

/* It goes out whatever it lacks, since it is needed most when something is wrong. */
static void on_status(void *request, const struct fleet_result *result)
{
    json_t *problems = json_object_get(result->merged, "problems");
    if (result->problem && !query_broker_is_away(((struct request *)request)->node))
        json_array_insert_new(
            problems, 0,
            json_pack("{s:s, s:o}", "code", "partitions_missing", "message",
                      json_sprintf("The counts are incomplete, because %s.", result->problem)));
    json_object_set(result->merged, "missing", result->missing);
    if (scope_is_limited(scope_of(((struct request *)request)->query)))
        reply_to_team(request, result->merged);
    else
        request_reply(request, MHD_HTTP_OK, json_incref(result->merged));
}

static void get_status(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        fleet_ask(request->node->fleet, &status_question,
                  json_pack("{s:O}", "filter", request->query), on_status, request);
}

const struct endpoint status_routes[] = {
    { "GET", API "/session", ROLE_READ, get_session },
    { "GET", API "/status", ROLE_READ, get_status },
    { NULL },
};
