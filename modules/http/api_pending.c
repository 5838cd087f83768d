/* Looking at the records that wait. */
#include "http/api.h"
#include "http/view.h"

G_STATIC_ASSERT((int)PAGE_MAX <= (int)PENDING_PAGE_MAX);

static json_int_t integer_in(const json_t *item, const char *name)
{
    return json_integer_value(json_object_get(item, name));
}

static json_t *view_item(const json_t *item, bool has_detail)
{
    g_autoptr(GString) bytes = slice_from_base64(json_slice(json_object_get(item, "wrapper")));
    struct wrapper wrapper;
    if (wrapper_decode(&wrapper, bytes ? slice_of_string(bytes) : NO_SLICE,
                       &(struct error){ "" }) != 0) {
        wrapper_clear(&wrapper);
        wrapper_init(&wrapper);
    }
    json_t *json = view_summary(&wrapper);
    json_t *where = view_partition(slice_data(json_slice(json_object_get(item, "topic"))),
                                   (int32_t)integer_in(item, "partition"));
    json_object_set_new(where, "offset", json_integer(integer_in(item, "offset")));
    json_object_update_new(json, json_pack("{s:I, s:I, s:o}", "size_bytes",
                                           integer_in(item, "size_bytes"), "due_ms",
                                           integer_in(item, "due_ms"), "source", where));
    if (has_detail)
        view_add_detail(json, &wrapper);
    wrapper_clear(&wrapper);
    return json;
}

static void reply(struct request *request, const struct fleet_result *result, json_t *json)
{
    struct fleet_result shown = *result;
    shown.merged = json;
    api_reply_merged(request, &shown);
    json_decref(json);
}

static void on_record(void *request, const struct fleet_result *result)
{
    const json_t *first = json_array_get(json_object_get(result->merged, "items"), 0);
    if (first)
        reply(request, result, view_item(first, true));
    else if (result->problem)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "cannot tell whether this record waits, because %s; try again",
                     result->problem);
    else
        request_fail(request, MHD_HTTP_NOT_FOUND,
                     "no record with this id waits; it may have been released or cancelled");
}

static void on_page(void *context, const struct fleet_result *result)
{
    struct request *request = context;
    size_t limit = (size_t) * (int64_t *)request->state;
    const json_t *found = json_object_get(result->merged, "items");
    json_t *items = json_array(), *cursor = NULL;
    for (size_t i = 0; i < MIN(json_array_size(found), limit); i++)
        json_array_append_new(items, view_item(json_array_get(found, i), false));
    if (json_array_size(found) > limit) {
        const json_t *last = json_array_get(found, limit - 1);
        cursor = api_cursor((int64_t[]){ integer_in(last, "due_ms"), integer_in(last, "lineage"),
                                         integer_in(last, "offset") },
                            3);
    }
    reply(request, result,
          json_pack("{s:o, s:o?, s:i}", "items", items, "next_cursor", cursor, "unlisted", 0));
}

/* With a limit of 0, it asks for the first record whole. */
static void ask(struct request *request, struct rank after, int64_t limit)
{
    struct error err;
    if (search_read_filter(&(struct search){ 0 }, request->query, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    fleet_ask(request->node->fleet, &pending_question,
              json_pack("{s:O, s:[III], s:I, s:b}", "filter", request->query, "after",
                        JSON_IN(after.due_ms), JSON_IN(after.lineage), JSON_IN(after.offset),
                        "limit", JSON_IN(limit), "has_detail", limit == 0),
              limit == 0 ? on_record : on_page, request);
}

static void list_records(struct request *request)
{
    int64_t *limit = request_keep(request, sizeof *limit, NULL);
    int64_t after[] = { RANK_FIRST.due_ms, 0, 0 };
    if (api_take_limit(request, limit) == 0 && api_take_cursor(request, after, 3) == 0)
        ask(request, (struct rank){ after[0], after[1], after[2] }, *limit);
}

static void get_record(struct request *request)
{
    if (api_allow_parameters(request, (const char *const[]){ "id", NULL }) != 0)
        return;
    if (!json_object_get(request->query, "id"))
        request_fail(request, MHD_HTTP_BAD_REQUEST, "give the record's id");
    else
        ask(request, RANK_FIRST, 0);
}

static void get_upcoming(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        fleet_ask(request->node->fleet, &upcoming_question,
                  json_pack("{s:O}", "filter", request->query), api_reply_merged, request);
}

const struct endpoint pending_routes[] = {
    { "GET", API "/pending", ROLE_READ, list_records },
    { "GET", API "/pending/record", ROLE_READ, get_record },
    { "GET", API "/pending/upcoming", ROLE_READ, get_upcoming },
    { NULL },
};
