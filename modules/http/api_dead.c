/* Listing, grouping and exporting dead letters. */
#include <poll.h>

#include "base/log.h"
#include "http/api.h"
#include "http/decoded.h"
#include "http/view.h"

enum { EXPORT_STEP_BYTES = 256 * 1024 };

struct listing {
    struct request *request;
    struct filter filter;
    struct dead_query *query;
    int64_t limit;
    int64_t cursor; /* Of the last item. */
    int64_t answer_by_ms;
    bool has_more, is_decoded;
    bool lacks_schema; /* For the dead letter that the walk has stopped at. */
    json_t *items;
};

static void clear_listing(void *state)
{
    struct listing *listing = state;
    dead_query_free(listing->query);
    json_decref(listing->items);
}

static struct listing *keep_listing(struct request *request)
{
    struct listing *listing = request_keep(request, sizeof(struct listing), clear_listing);
    listing->request = request;
    return listing;
}

static int open_query(struct request *request, struct dead_query_options options)
{
    struct listing *listing = request->state;
    if (api_read_filter(request, &listing->filter) != 0 || api_need_decisions(request) != 0)
        return -1;
    listing->query = dead_query_new(request->instance, &listing->filter, options);
    return api_check_store(request);
}

static bool walk(struct listing *listing,
                 bool (*visit)(void *context, const struct dead_entry *entry))
{
    listing->lacks_schema = false;
    bool is_finished = dead_query_walk(listing->query, visit, listing);
    if (listing->lacks_schema)
        dead_query_step_back(listing->query);
    return is_finished;
}

static bool add_item(void *context, const struct dead_entry *entry)
{
    struct listing *listing = context;
    listing->has_more = (int64_t)json_array_size(listing->items) == listing->limit;
    if (listing->has_more)
        return false;
    json_auto_t *item = view_dead_letter(entry, false);
    listing->lacks_schema = !decoded_add_key(listing->request, item, entry->bytes);
    if (listing->lacks_schema)
        return false;
    json_array_append(listing->items, item);
    listing->cursor = entry->cursor;
    return true;
}

/* A search whose client has hung up is not worth its seconds. Returns -1 if it has ended it. */
static int check_client(struct request *request)
{
    struct pollfd client = {
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        POLLRDHUP
    };
    if (poll(&client, 1, 0) <= 0)
        return 0;
    return request_fail(request, MHD_HTTP_BAD_REQUEST,
                        "the client has closed its side of the connection, so the search stopped");
}

static json_t *view_unsearched(const struct dead_query *query)
{
    struct dead_hindrance hindrance = dead_query_hindrance(query);
    return hindrance.guessed == 0 ? NULL
                                  : json_pack("{s:I, s:o}", "count", JSON_IN(hindrance.guessed),
                                              "problem", json_text(slice_of(hindrance.problem)));
}

/* Takes over the JSON, and adds what it may lack. */
static void reply_list(struct request *request, json_t *list)
{
    bool is_full = dead_letters_status(request->node->dead_letters).is_full;
    json_object_update_new(list, json_pack("{s:s*, s:o*}", "incomplete", request->lack, "is_full",
                                           is_full ? json_true() : NULL));
    if (api_check_store(request) == 0)
        request_reply(request, MHD_HTTP_OK, json_incref(list));
    json_decref(list);
}

static void step_page(struct request *request)
{
    struct listing *listing = request->state;
    bool is_finished = walk(listing, add_item);
    bool is_whole = listing->has_more || is_finished;
    bool is_early = !is_whole && clock_steady_ms() >= listing->answer_by_ms;
    struct dead_position position = { listing->cursor };
    if (is_early)
        position = dead_query_position(listing->query);
    const int64_t cursor[] = { position.cursor,
                               dead_query_offset_at(listing->query, position.cursor) };
    if (api_check_store(request) != 0)
        return;
    if (is_whole || is_early)
        reply_list(request, json_pack("{s:O, s:o?, s:o*, s:o*}", "items", listing->items,
                                      "next_cursor", is_finished ? NULL : api_cursor(cursor, 2),
                                      "progress", is_early ? json_real(position.progress) : NULL,
                                      "unsearched", view_unsearched(listing->query)));
    else if (listing->lacks_schema)
        request_rest(request, step_page);
    else if (check_client(request) == 0)
        api_continue_query(request, listing->query, step_page);
}

static int take_wait(struct request *request, int64_t *answer_by_ms)
{
    const char *text = json_string_value(json_object_get(request->query, "wait"));
    int64_t wait_ms = 0;
    struct error err;
    if (text && units_parse_duration(text, &wait_ms, &err) != 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "wait: %s", err.text);
    *answer_by_ms = text ? clock_steady_ms() + MIN(wait_ms, DAY_MS) : NEVER;
    json_object_del(request->query, "wait");
    return 0;
}

static int take_cursor(struct request *request, struct dead_query_options *options)
{
    int64_t numbers[] = { 0, -1 };
    int rc = api_take_cursor(request, numbers, 2);
    options->cursor = numbers[0];
    options->cursor_offset = numbers[1];
    return rc;
}

static int take_order(struct request *request, bool *is_newest_first)
{
    const char *order = json_string_value(json_object_get(request->query, "order"));
    *is_newest_first = !order || g_str_equal(order, "newest");
    if (!*is_newest_first && !g_str_equal(order, "oldest"))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "order must be newest or oldest");
    json_object_del(request->query, "order");
    return 0;
}

static void list_letters(struct request *request)
{
    struct listing *listing = keep_listing(request);
    struct dead_query_options options = { .may_guess = true };
    listing->items = json_array();
    if (api_take_limit(request, &listing->limit) == 0 && take_cursor(request, &options) == 0 &&
        take_wait(request, &listing->answer_by_ms) == 0 &&
        take_order(request, &options.is_newest_first) == 0 && open_query(request, options) == 0)
        request_step(request, step_page);
}

static void step_groups(struct request *request)
{
    struct listing *listing = request->state;
    json_auto_t *groups = dead_query_groups(listing->query, listing->limit);
    if (api_check_store(request) != 0)
        return;
    if (groups)
        reply_list(request, json_incref(groups));
    else if (check_client(request) == 0)
        api_continue_query(request, listing->query, step_groups);
}

static void group_letters(struct request *request)
{
    if (api_take_limit(request, &keep_listing(request)->limit) == 0 &&
        open_query(request, (struct dead_query_options){ 0 }) == 0)
        request_step(request, step_groups);
}

static bool add_line(void *context, const struct dead_entry *entry)
{
    struct listing *listing = context;
    GString *stream = listing->request->stream;
    json_auto_t *line = view_dead_letter(entry, true);
    listing->lacks_schema = listing->is_decoded && !decoded_substitute(listing->request, line);
    if (listing->lacks_schema)
        return false;
    json_object_set_new(line, "wrapper", json_base64(entry->bytes));
    json_append(stream, line);
    g_string_append_c(stream, '\n');
    return stream->len < EXPORT_STEP_BYTES;
}

static void fill_export(struct request *request)
{
    struct listing *listing = request->state;
    request->is_stream_ended = walk(listing, add_line);
    struct dead_hindrance hindrance = dead_query_hindrance(listing->query);
    request->is_stream_broken = instance_check_store(request->instance) != 0 || hindrance.problem;
    if (hindrance.problem)
        log_warn("an export by text has stopped: %s", hindrance.problem);
    else if ((hindrance.is_waiting || listing->lacks_schema) && request->stream->len == 0)
        request_rest(request, fill_export);
}

static void export_letters(struct request *request)
{
    struct listing *listing = keep_listing(request);
    const struct dead_query_options options = { .wants_edits = true, .is_closed = true };
    if (api_take_switch(request, "decoded", &listing->is_decoded) != 0)
        return;
    if (listing->is_decoded && !request->instance->schemas)
        request_fail(request, MHD_HTTP_BAD_REQUEST,
                     "nothing can be decoded without [schema_registry] url");
    else if (api_need_all_read(request) == 0 && open_query(request, options) == 0)
        request_stream(request, "application/x-ndjson", fill_export);
}

const struct endpoint dead_routes[] = {
    { "GET", API "/dead", ROLE_READ, list_letters },
    { "GET", API "/dead/groups", ROLE_READ, group_letters },
    { "GET", API "/dead/export", ROLE_READ, export_letters },
    { NULL },
};
