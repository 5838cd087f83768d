/* Looking at the records that wait. */
#include "http/api.h"
#include "http/view.h"

struct item {
    struct rank rank;
    json_t *json;
};

struct page {
    struct search search;
    int64_t limit;
    bool has_detail;
    GArray *items; /* struct item: the first limit + 1 by rank, of those seen so far. */
};

static void clear_item(void *item)
{
    json_decref(((struct item *)item)->json);
}

static void clear_page(void *state)
{
    struct page *page = state;
    search_clear(&page->search);
    g_array_unref(page->items);
}

static struct item *item_at(const struct page *page, size_t index)
{
    return &g_array_index(page->items, struct item, index);
}

static bool add_item(void *context, const struct found *found)
{
    struct page *page = context;
    json_t *where = view_partition(found->topic, found->partition);
    json_object_set_new(where, "offset", json_integer(found->rank.offset));
    struct item item = { found->rank, view_summary(found->wrapper) };
    json_object_update_new(item.json, json_pack("{s:I, s:o}", "due_ms",
                                                (json_int_t)found->rank.due_ms, "source", where));
    if (page->has_detail)
        view_add_detail(item.json, found->wrapper);

    guint index = page->items->len;
    while (index > 0 && rank_before(item.rank, item_at(page, index - 1)->rank))
        index--;
    g_array_insert_val(page->items, index, item);
    if (page->items->len > page->limit) {
        g_array_set_size(page->items, (guint)page->limit + 1);
        page->search.before = item_at(page, (size_t)page->limit)->rank;
    }
    return true;
}

static void send_record(struct request *request, const struct page *page)
{
    if (page->items->len == 0) {
        request_fail(request, MHD_HTTP_NOT_FOUND,
                     "no record with this id waits on this instance; it may have been released, or "
                     "wait on another");
        return;
    }
    json_t *record = json_incref(item_at(page, 0)->json);
    json_object_set_new(record, "partitions", query_scope(request->node));
    request_reply(request, MHD_HTTP_OK, record);
}

static void send_page(struct request *request, const struct page *page)
{
    json_t *items = json_array(), *cursor = NULL;
    for (guint i = 0; i < MIN(page->items->len, page->limit); i++)
        json_array_append(items, item_at(page, i)->json);
    if (page->items->len > page->limit) {
        struct rank last = item_at(page, (size_t)page->limit - 1)->rank;
        cursor = api_cursor((int64_t[]){ last.due_ms, last.lineage, last.offset }, 3);
    }
    request_reply(request, MHD_HTTP_OK,
                  json_pack("{s:o, s:o?, s:I, s:o}", "items", items, "next_cursor", cursor,
                            "unlisted", (json_int_t)search_unlisted(&page->search), "partitions",
                            query_scope(request->node)));
}

static void step_page(struct request *request)
{
    struct page *page = request->state;
    bool is_complete = search_step(&page->search);
    if (api_check_store(request) != 0)
        return;
    if (!is_complete)
        request_step(request, step_page);
    else if (page->has_detail)
        send_record(request, page);
    else
        send_page(request, page);
}

static void start_page(struct request *request, struct page start, struct rank after)
{
    struct page *page = request_keep(request, sizeof *page, clear_page);
    *page = start;
    page->items = g_array_new(FALSE, FALSE, sizeof(struct item));
    g_array_set_clear_func(page->items, clear_item);
    page->search =
        (struct search){ .after = after, .before = RANK_LAST, .visit = add_item, .context = page };
    struct error err;
    if (api_read_filter(request, &page->search.filter) != 0)
        return;
    if (search_check_filter(&page->search.filter, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    query_search(request->node, &page->search);
    request_step(request, step_page);
}

static void list_records(struct request *request)
{
    struct page page = { 0 };
    int64_t after[] = { RANK_FIRST.due_ms, 0, 0 };
    if (api_take_limit(request, &page.limit) == 0 && api_take_cursor(request, after, 3) == 0)
        start_page(request, page, (struct rank){ after[0], after[1], after[2] });
}

static void get_record(struct request *request)
{
    if (api_allow_parameters(request, (const char *const[]){ "id", NULL }) != 0)
        return;
    if (json_object_size(request->query) == 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "give the record's id");
    else
        start_page(request, (struct page){ .has_detail = true }, RANK_FIRST);
}

static void step_upcoming(struct request *request)
{
    struct waiting_count *count = request->state;
    if (!waiting_count_step(count)) {
        request_step(request, step_upcoming);
        return;
    }
    if (api_check_store(request) != 0)
        return;
    json_t *counts = json_array();
    int64_t later = count->total.count - count->total.overdue;
    for (size_t i = 0; i < UPCOMING_MINUTES; i++) {
        json_array_append_new(counts, json_integer(count->upcoming[i]));
        later -= count->upcoming[i];
    }
    request_reply(request, MHD_HTTP_OK,
                  json_pack("{s:I, s:I, s:o, s:I, s:I, s:o}", "from_ms", (json_int_t)count->now_ms,
                            "step_ms", (json_int_t)MINUTE_MS, "counts", counts, "overdue",
                            (json_int_t)count->total.overdue, "later", (json_int_t)MAX(later, 0),
                            "partitions", query_scope(request->node)));
}

static void get_upcoming(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        api_count_waiting(request, COUNT_UPCOMING, step_upcoming);
}

const struct endpoint pending_routes[] = {
    { "GET", API "/pending", ROLE_READ, list_records },
    { "GET", API "/pending/record", ROLE_READ, get_record },
    { "GET", API "/pending/upcoming", ROLE_READ, get_upcoming },
    { NULL },
};
