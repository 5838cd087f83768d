/* Erasing what has been resolved, and the originals of what has been edited. */
#include "http/api.h"
#include "node/erasure.h"

struct erasing {
    struct filter filter;
    struct dead_erase *erase;
};

static void clear_erasing(void *state)
{
    dead_erase_free(((struct erasing *)state)->erase);
}

static bool is_dry_run(const struct request *request)
{
    return json_is_true(json_object_get(request->body, "dry_run"));
}

static void on_erasure(void *request, const struct fleet_result *result)
{
    bool is_done =
        !result->problem && json_array_size(json_object_get(result->merged, "left")) == 0;
    json_object_set_new(result->merged, "done", json_boolean(is_done));
    api_reply_merged(request, result);
}

static void reply_erasure(struct request *request)
{
    json_t *question = erasure_question_new(request->node);
    if (api_check_store(request) == 0)
        fleet_ask(request->node->fleet, &erasure_question, json_incref(question), on_erasure,
                  request);
    json_decref(question);
}

static void get_erasure(struct request *request)
{
    if (api_allow_nothing(request) == 0 && api_need_all_read(request) == 0)
        reply_erasure(request);
}

/* What is not listed cannot be matched, or moved out of the way. */
static int admit(struct request *request, const struct json_member *members)
{
    struct error err;
    if (api_allow_parameters(request, NULL) != 0)
        return -1;
    if (json_check_members(request->body, members, &err) != 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    if (api_need_broker(request) != 0 || api_need_all_read(request) != 0)
        return -1;
    struct dead_status status = dead_letters_status(request->node->dead_letters);
    if (api_check_store(request) != 0)
        return -1;
    if (status.is_full || status.is_behind)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "not all dead letters are listed, so none was erased; %s",
                            status.is_full ? "resolve some, or raise [store] max_size"
                                           : "try again when they have been read");
    return 0;
}

static void start(struct request *request, const struct filter *filter,
                  void (*done)(void *request, int64_t count, const char *problem))
{
    ((struct erasing *)request->state)->erase = dead_letters_erase(
        request->node->dead_letters,
        &(struct erase_order){ request->who, filter, is_dry_run(request), done, request });
}

static void on_asked(void *request, int64_t count, const char *problem)
{
    if (problem) {
        api_fail_decision(request, problem);
        return;
    }
    api_log_action(request, "erase", json_object());
    reply_erasure(request);
}

static void start_erasure(struct request *request)
{
    static const struct json_member members[] = { { "dry_run", JSON_TRUE }, { NULL } };
    request_keep(request, sizeof(struct erasing), clear_erasing);
    if (admit(request, members) != 0)
        return;
    if (is_dry_run(request))
        reply_erasure(request);
    else
        start(request, NULL, on_asked);
}

static void on_dropped(void *request, int64_t count, const char *problem)
{
    if (count > 0 && !is_dry_run(request))
        api_log_action(request, "drop originals", json_pack("{s:I}", "matched", JSON_IN(count)));
    if (problem)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "not all originals were dropped: %s; run it again", problem);
    else
        request_reply(request, MHD_HTTP_OK, json_pack("{s:I}", "matched", JSON_IN(count)));
}

static void drop_originals(struct request *request)
{
    static const struct json_member members[] = {
        { "filter", JSON_OBJECT }, { "all", JSON_TRUE }, { "dry_run", JSON_TRUE }, { NULL }
    };
    struct erasing *erasing = request_keep(request, sizeof *erasing, clear_erasing);
    struct error err;
    if (admit(request, members) != 0)
        return;
    if (filter_parse_selection(&erasing->filter, request->body, instance_now_ms(request->instance),
                               &err) != 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    else
        start(request, &erasing->filter, on_dropped);
}

const struct endpoint erase_routes[] = {
    { "GET", API "/erasure", ROLE_READ, get_erasure },
    { "POST", API "/erasure", ROLE_ADMIN, start_erasure },
    { "POST", API "/dead/drop-originals", ROLE_ADMIN, drop_originals },
    { NULL },
};
