/* The keys that have records waiting behind them. */
#include "http/api.h"

/* Asks with the query as the filter, and with the route's key if it has one. */
static void ask(struct request *request, const struct question_kind *kind, fleet_callback *callback)
{
    int64_t limit = 0, after = -1;
    guint64 id = 0;
    if (kind == &blocked_key_question &&
        !g_ascii_string_to_unsigned(request->argument, 16, 1, INT64_MAX, &id, NULL))
        request_fail(request, MHD_HTTP_BAD_REQUEST, "a blocked key's id is 16 hexadecimal digits");
    else if (api_take_limit(request, &limit) == 0 && api_take_cursor(request, &after, 1) == 0 &&
             api_read_filter(request, &(struct filter){ 0 }) == 0)
        fleet_ask(request->node->fleet, kind,
                  json_pack("{s:O, s:I, s:I, s:s*}", "filter", request->query, "limit",
                            JSON_IN(limit), "after", JSON_IN(after), "id", request->argument),
                  callback, request);
}

static void list_keys(struct request *request)
{
    static const char *const names[] = { "topic", "group", "key", "id", "limit", NULL };
    if (api_allow_only(request, names) == 0)
        ask(request, &blocked_question, api_reply_merged);
}

/* Returns NULL, having answered, unless the result has the key and is complete. */
static json_t *key_in(struct request *request, const struct fleet_result *result)
{
    json_t *key = json_array_get(json_object_get(result->merged, "items"), 0);
    if (result->problem)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "cannot tell how the key stands, because %s; try again", result->problem);
    else if (!key)
        request_fail(request, MHD_HTTP_NOT_FOUND, "nothing waits behind that key");
    return result->problem ? NULL : key;
}

static void on_key(void *request, const struct fleet_result *result)
{
    json_t *key = key_in(request, result);
    if (!key)
        return;
    const json_t *page = json_object_get(result->merged, "records");
    json_t *records = json_object_get(page, "items");
    int64_t last = json_integer_value(
        json_object_get(json_array_get(records, json_array_size(records) - 1), "offset"));
    json_object_update_new(
        key,
        json_pack("{s:O, s:o?}", "items", records, "next_cursor",
                  json_is_true(json_object_get(page, "has_more")) ? api_cursor(&last, 1) : NULL));
    request_reply(request, MHD_HTTP_OK, json_incref(key));
}

static void get_key(struct request *request)
{
    if (api_allow_only(request, (const char *const[]){ "limit", "cursor", NULL }) == 0)
        ask(request, &blocked_key_question, on_key);
}

static void on_released(void *context, const struct fleet_result *result)
{
    struct request *request = context;
    if (json_integer_value(json_object_get(result->merged, "markers")) > 0) {
        api_log_action(request, "release_key", json_pack("{s:s}", "id", request->argument));
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:s, s:b}", "id", request->argument, "released", true));
    } else if (result->problem) {
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the release was not confirmed, because %s; look whether it took effect",
                     result->problem);
    } else {
        request_fail(request, MHD_HTTP_CONFLICT,
                     "the key has just moved, so it was not released; look again");
    }
}

/* A marker makes the consumer pass over the record, so there must be none to pass over. */
static void release_if_gone(void *context, const struct fleet_result *result)
{
    struct request *request = context;
    json_t *blocker = json_object_get(key_in(request, result), "blocker");
    if (!blocker)
        return;
    struct slice kind = json_slice(json_object_get(blocker, "kind"));
    if (slice_is(kind, "gone"))
        fleet_ask(request->node->fleet, &blocked_release_question,
                  json_pack("{s:s, s:O}", "id", request->argument, "blocker", blocker), on_released,
                  request);
    else
        request_fail(request, MHD_HTTP_CONFLICT, "the record that blocks this key %s",
                     slice_is(kind, "dead") ? "is a dead letter; replay or discard that"
                     : slice_is(kind, "on_its_way")
                         ? "may be on its way; retryd asks the consumer every 30 s, so see that "
                           "one runs, and try again"
                         : "waits for its next attempt; release or cancel that");
}

static void release_key(struct request *request)
{
    if (api_allow_nothing(request) == 0 && api_need_broker(request) == 0)
        ask(request, &blocked_key_question, release_if_gone);
}

const struct endpoint blocked_routes[] = {
    { "GET", API "/blocked", ROLE_READ, list_keys },
    { "GET", API "/blocked/*", ROLE_READ, get_key },
    { "POST", API "/blocked/*/release", ROLE_ADMIN, release_key },
    { NULL },
};
