/* Pausing a topic's retries, and resuming them. */
#include "http/api.h"

static void list_pauses(struct request *request)
{
    if (api_allow_nothing(request) != 0 || api_need_all_read(request) != 0)
        return;
    json_auto_t *pauses = query_pauses(request->node);
    if (api_check_store(request) == 0)
        request_reply(request, MHD_HTTP_OK, json_pack("{s:O}", "items", pauses));
}

static bool is_pause(const struct request *request)
{
    return g_str_equal(request->route->method, "PUT");
}

/* NULL for every group. */
static const char *group_of(const struct request *request)
{
    return json_string_value(json_object_get(request->query, "group"));
}

static json_t *view_subject(const struct request *request)
{
    return json_pack("{s:s, s:s*}", "topic", request->argument, "group", group_of(request));
}

/* With a result, it tells which other pauses still hold the same retries. */
static void reply_state(void *context, const struct fleet_result *result)
{
    struct request *request = context;
    json_t *state = view_subject(request);
    json_object_set_new(state, "paused", json_boolean(is_pause(request)));
    json_t *remaining = result ? json_object_get(result->merged, "remaining") : NULL;
    if (json_array_size(remaining) > 0)
        json_object_set(state, "remaining", remaining);
    request_reply(request, MHD_HTTP_OK, state);
}

static void on_decided(void *context, const char *problem)
{
    struct request *request = context;
    if (problem) {
        api_fail_decision(request, problem);
        return;
    }
    api_log_action(request, is_pause(request) ? "pause" : "resume", view_subject(request));
    if (is_pause(request) || query_pause_count(request->node) == 0)
        reply_state(request, NULL);
    else
        fleet_ask(request->node->fleet, &pause_question, view_subject(request), reply_state,
                  request);
}

/* What has been paused may always be resumed, whatever the configuration now says. */
static int check_names(struct request *request)
{
    const char *group = group_of(request);
    struct error err;
    if (group && (!*group || strlen(group) > WRAPPER_GROUP_MAX))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "group must have 1 to %d bytes",
                            WRAPPER_GROUP_MAX);
    if (query_has_pause(request->node, request->argument, group))
        return 0;
    if (config_check_name(request->instance->config, slice_of(request->argument), &err) != 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    if (is_pause(request) && query_pause_count(request->node) >= PAUSES_MAX)
        return request_fail(request, MHD_HTTP_CONFLICT, "%d targets are paused; resume one first",
                            PAUSES_MAX);
    return 0;
}

static void decide(struct request *request)
{
    if (api_allow_only(request, (const char *const[]){ "group", NULL }) == 0 &&
        api_need_broker(request) == 0 && check_names(request) == 0)
        query_pause(request->node, request->argument, group_of(request),
                    is_pause(request) ? request->who : NULL, on_decided, request);
}

const struct endpoint pause_routes[] = {
    { "GET", API "/pauses", ROLE_READ, list_pauses },
    { "PUT", API "/pauses/*", ROLE_ADMIN, decide },
    { "DELETE", API "/pauses/*", ROLE_ADMIN, decide },
    { NULL },
};
