/* Listing, grouping and exporting dead letters. */
#include "dead/count.h"
#include "http/api.h"
#include "http/view.h"

enum { EXPORT_STEP_BYTES = 256 * 1024 };

struct listing {
    struct filter filter;
    struct dead_scan scan;
    struct census census;
    int64_t limit;
    int64_t last_seq; /* Of the last item. */
    guint described;  /* Groups. */
    json_t *items;
};

static void clear_listing(void *state)
{
    struct listing *listing = state;
    census_clear(&listing->census);
    json_decref(listing->items);
}

static struct listing *keep_listing(struct request *request)
{
    struct listing *listing = request_keep(request, sizeof *listing, clear_listing);
    listing->scan = (struct dead_scan){ &listing->filter, .last_serial = INT64_MAX };
    listing->items = json_array();
    return listing;
}

static void step_page(struct request *request)
{
    struct listing *listing = request->state;
    struct dead_scan *scan = &listing->scan;
    bool has_more = false;
    dead_scan_start(scan, request->instance->db);
    while (!has_more && dead_scan_next(scan)) {
        has_more = (int64_t)json_array_size(listing->items) == listing->limit;
        if (!has_more) {
            json_array_append_new(listing->items, view_dead_letter(scan, false));
            listing->last_seq = scan->letter.seq;
        }
    }
    dead_scan_end(scan);
    if (api_check_store(request) != 0)
        return;
    if (has_more || scan->is_finished)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:O, s:o?}", "items", listing->items, "next_cursor",
                                has_more ? api_cursor(&listing->last_seq, 1) : NULL));
    else
        request_step(request, step_page);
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
    if (api_take_limit(request, &listing->limit) == 0 &&
        api_take_cursor(request, &listing->scan.cursor, 1) == 0 &&
        take_order(request, &listing->scan.is_newest_first) == 0 &&
        api_read_filter(request, &listing->filter) == 0 && api_need_decisions(request) == 0)
        request_step(request, step_page);
}

static void step_groups(struct request *request)
{
    struct listing *listing = request->state;
    GArray *counts = listing->census.counts;
    guint count = (guint)MIN(counts->len, listing->limit);
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (listing->described < count && clock_steady_us() < deadline_us) {
        json_t *group =
            dead_describe_cause(request->instance->db,
                                &g_array_index(counts, struct cause_count, listing->described++));
        if (group)
            json_array_append_new(listing->items, group);
    }
    if (api_check_store(request) != 0)
        return;
    if (listing->described == count)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:I, s:I, s:O}", "total", (json_int_t)listing->census.total,
                                "group_count", (json_int_t)counts->len, "items", listing->items));
    else
        request_step(request, step_groups);
}

static void step_census(struct request *request)
{
    struct listing *listing = request->state;
    bool is_complete = census_step(&listing->census, request->instance->db);
    if (api_check_store(request) == 0)
        request_step(request, is_complete ? step_groups : step_census);
}

static void group_letters(struct request *request)
{
    struct listing *listing = keep_listing(request);
    if (api_take_limit(request, &listing->limit) != 0 ||
        api_read_filter(request, &listing->filter) != 0 || api_need_decisions(request) != 0)
        return;
    census_init(&listing->census, &listing->filter, INT64_MAX);
    request_step(request, step_census);
}

static void fill_export(struct request *request)
{
    struct dead_scan *scan = &((struct listing *)request->state)->scan;
    dead_scan_start(scan, request->instance->db);
    while (request->stream->len < EXPORT_STEP_BYTES && dead_scan_next(scan)) {
        json_auto_t *line = view_dead_letter(scan, true);
        json_object_set_new(line, "wrapper", json_base64(dead_scan_bytes(scan)));
        json_append(request->stream, line);
        g_string_append_c(request->stream, '\n');
    }
    dead_scan_end(scan);
    request->is_stream_broken = instance_check_store(request->instance) != 0;
    request->is_stream_ended = scan->is_finished;
}

static void export_letters(struct request *request)
{
    struct listing *listing = keep_listing(request);
    if (api_read_filter(request, &listing->filter) != 0 || api_need_decisions(request) != 0)
        return;
    listing->scan.last_serial = dead_totals(request->instance->db).last_serial;
    if (api_check_store(request) == 0)
        request_stream(request, "application/x-ndjson", fill_export);
}

const struct route dead_routes[] = {
    { "GET", API "/dead", ROLE_READ, list_letters },
    { "GET", API "/dead/groups", ROLE_READ, group_letters },
    { "GET", API "/dead/export", ROLE_READ, export_letters },
    { NULL },
};
