/* Who the caller is, and how the instances stand. */
#include "http/api.h"

static void get_session(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:s, s:s, s:b, s:b, s:s}", "role",
                                request->role == ROLE_ADMIN ? "admin" : "read", "name",
                                request->who, "has_tokens", request->has_tokens, "is_demo",
                                request->http->extra_routes != NULL, "version", RETRYD_VERSION));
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
    request_reply(request, MHD_HTTP_OK, json_incref(result->merged));
}

static void get_status(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        fleet_ask(request->node->fleet, &status_question, json_pack("{s:{}}", "filter"), on_status,
                  request);
}

const struct endpoint status_routes[] = {
    { "GET", API "/session", ROLE_READ, get_session },
    { "GET", API "/status", ROLE_READ, get_status },
    { NULL },
};
