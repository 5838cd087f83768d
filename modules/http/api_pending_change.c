/* Releasing waiting records early, and cancelling them. */
#include "http/api.h"

static void on_done(void *context)
{
    struct request *request = context;
    const struct waiting_change *change = request->state;
    json_t *counts = json_pack("{s:I, s:I}", "matched", JSON_IN(change->matched), "changed",
                               JSON_IN(change->changed));
    if (!change->is_dry_run) {
        json_t *fields = json_copy(counts);
        if (change->search.filter.id.data)
            json_object_set_new(fields, "id", json_text(change->search.filter.id));
        api_log_action(request, change->is_cancel ? "cancel" : "release", fields);
    }
    if (*change->problem.text) {
        json_decref(counts);
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "stopped after changing %" G_GINT64_FORMAT " records: %s; try again",
                     change->changed, change->problem.text);
        return;
    }
    json_object_update_new(counts, json_pack("{s:O*, s:I, s:o}", "snapshot", change->snapshot,
                                             "unlisted", JSON_IN(search_unlisted(&change->search)),
                                             "partitions", query_scope(request->node)));
    request_reply(request, MHD_HTTP_OK, counts);
}

static int read_body(struct request *request, struct filter *filter, struct error *err)
{
    static const struct json_member members[] = {
        { "filter", JSON_OBJECT },
        { "all", JSON_TRUE },
        { "dry_run", JSON_TRUE },
        { "snapshot", JSON_OBJECT },
        { NULL },
    };
    if (json_check_members(request->body, members, err) != 0 ||
        filter_parse_selection(filter, request->body, instance_now_ms(request->instance), err) != 0)
        return -1;
    return search_check_filter(filter, err);
}

static void start(struct request *request)
{
    struct waiting_change *change = request_keep(request, sizeof *change, waiting_change_clear);
    *change = (struct waiting_change){
        .search.snapshot = json_object_get(request->body, "snapshot"),
        .is_cancel = g_str_has_suffix(request->route->path, "/cancel"),
        .is_dry_run = json_is_true(json_object_get(request->body, "dry_run")),
        .by = request->who,
        .on_done = on_done,
        .context = request,
    };
    struct error err;
    if (api_allow_parameters(request, NULL) != 0)
        return;
    if (read_body(request, &change->search.filter, &err) != 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    else if (change->is_dry_run || api_need_broker(request) == 0)
        query_change(request->node, change);
}

const struct endpoint pending_change_routes[] = {
    { "POST", API "/pending/release", ROLE_ADMIN, start },
    { "POST", API "/pending/cancel", ROLE_ADMIN, start },
    { NULL },
};
