/* Who the caller is, and how this instance stands. */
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

static void step_status(struct request *request)
{
    if (waiting_count_step(request->state))
        request_reply(request, MHD_HTTP_OK, query_status(request->node, request->state));
    else
        request_step(request, step_status);
}

static void get_status(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        api_count_waiting(request, COUNT_OVERDUE, step_status);
}

const struct endpoint status_routes[] = {
    { "GET", API "/session", ROLE_READ, get_session },
    { "GET", API "/status", ROLE_READ, get_status },
    { NULL },
};
