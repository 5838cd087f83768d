/* Releasing waiting records early, and cancelling them. */
#include "http/api.h"

static const char *action_of(const struct request *request)
{
    return strrchr(request->route->path, '/') + 1;
}

static bool is_dry_run(const struct request *request)
{
    return json_is_true(json_object_get(request->body, "dry_run"));
}

static void on_done(void *context, const struct fleet_result *result)
{
    struct request *request = context;
    json_int_t changed = json_integer_value(json_object_get(result->merged, "changed"));
    const json_t *id = json_object_get(json_object_get(request->body, "filter"), "id");
    if (!is_dry_run(request))
        api_log_action(request, action_of(request),
                       json_pack("{s:O, s:I, s:o*}", "matched",
                                 json_object_get(result->merged, "matched"), "changed", changed,
                                 "id", id ? json_text(json_slice(id)) : NULL));
    if (!result->problem)
        api_reply_merged(request, result);
    else if (is_dry_run(request))
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "cannot count the records, because %s; try again", result->problem);
    else
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "stopped after changing %" JSON_INTEGER_FORMAT
                     " records, because %s; try again",
                     changed, result->problem);
}

static int check_body(json_t *body, json_t *filter, struct error *err)
{
    static const struct json_member members[] = {
        { "filter", JSON_OBJECT },
        { "all", JSON_TRUE },
        { "dry_run", JSON_TRUE },
        { "snapshot", JSON_OBJECT },
        { NULL },
    };
    if (json_check_members(body, members, err) != 0 || filter_check_selection(body, err) != 0)
        return -1;
    return search_read_filter(&(struct search){ 0 }, filter, err);
}

static void start(struct request *request)
{
    json_t *given = json_object_get(request->body, "filter");
    json_auto_t *filter = given ? json_incref(given) : json_object();
    struct error err;
    if (api_allow_parameters(request, NULL) != 0)
        return;
    if (check_body(request->body, filter, &err) != 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    else if (is_dry_run(request) || api_need_broker(request) == 0)
        fleet_ask(request->node->fleet,
                  is_dry_run(request) ? &pending_count_question : &pending_change_question,
                  json_pack("{s:s, s:O, s:O*, s:o*}", "action", action_of(request), "filter",
                            filter, "snapshot", json_object_get(request->body, "snapshot"), "by",
                            is_dry_run(request) ? NULL : json_text(slice_of(request->who))),
                  on_done, request);
}

const struct endpoint pending_change_routes[] = {
    { "POST", API "/pending/release", ROLE_ADMIN, start },
    { "POST", API "/pending/cancel", ROLE_ADMIN, start },
    { NULL },
};
