/* Looking at the records that wait. */
#include "http/api.h"
#include "http/view.h"
#include "retry/search.h"
#include "retry/survey.h"

struct item {
    struct place rank;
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
    const struct source *source = found->queue->source;
    json_t *where = view_partition(source->topic, source->partition);
    json_object_set_new(where, "offset", json_integer(found->row.place.offset));
    struct item item = { found->rank, view_summary(found->wrapper) };
    json_object_update_new(
        item.json,
        json_pack("{s:I, s:o}", "due_ms", (json_int_t)found->row.place.due_ms, "source", where));
    if (page->has_detail)
        view_add_detail(item.json, found->wrapper);

    guint index = page->items->len;
    while (index > 0 && place_before(item.rank, item_at(page, index - 1)->rank))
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
    json_object_set_new(record, "partitions", view_scope(request->instance));
    request_reply(request, MHD_HTTP_OK, record);
}

static void send_page(struct request *request, const struct page *page)
{
    json_t *items = json_array(), *cursor = NULL;
    for (guint i = 0; i < MIN(page->items->len, page->limit); i++)
        json_array_append(items, item_at(page, i)->json);
    if (page->items->len > page->limit) {
        struct place last = item_at(page, (size_t)page->limit - 1)->rank;
        cursor = api_cursor((int64_t[]){ last.due_ms, last.offset }, 2);
    }
    request_reply(request, MHD_HTTP_OK,
                  json_pack("{s:o, s:o?, s:I, s:o}", "items", items, "next_cursor", cursor,
                            "unlisted",
                            (json_int_t)search_unlisted(&page->search, request->instance),
                            "partitions", view_scope(request->instance)));
}

static void step_page(struct request *request)
{
    struct page *page = request->state;
    bool is_complete = search_step(&page->search, request->instance);
    if (api_check_store(request) != 0)
        return;
    if (!is_complete)
        request_step(request, step_page);
    else if (page->has_detail)
        send_record(request, page);
    else
        send_page(request, page);
}

static void start_page(struct request *request, struct page start, struct place after)
{
    struct page *page = request_keep(request, sizeof *page, clear_page);
    *page = start;
    page->items = g_array_new(FALSE, FALSE, sizeof(struct item));
    g_array_set_clear_func(page->items, clear_item);
    page->search =
        (struct search){ .after = after, .before = PLACE_LAST, .visit = add_item, .context = page };
    struct error err;
    if (api_read_filter(request, &page->search.filter) != 0)
        return;
    if (search_check_filter(&page->search.filter, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    search_start(&page->search, request->instance);
    request_step(request, step_page);
}

static void list_records(struct request *request)
{
    struct page page = { 0 };
    int64_t after[] = { PLACE_FIRST.due_ms, PLACE_FIRST.offset };
    if (api_take_limit(request, &page.limit) == 0 && api_take_cursor(request, after, 2) == 0)
        start_page(request, page, (struct place){ after[0], MAX(after[1], -1) });
}

static void get_record(struct request *request)
{
    if (api_allow_parameters(request, (const char *const[]){ "id", NULL }) != 0)
        return;
    if (json_object_size(request->query) == 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "give the record's id");
    else
        start_page(request, (struct page){ .has_detail = true }, PLACE_FIRST);
}

static void step_upcoming(struct request *request)
{
    struct survey *survey = request->state;
    if (!survey_step(survey, request->instance)) {
        request_step(request, step_upcoming);
        return;
    }
    if (api_check_store(request) != 0)
        return;
    json_t *counts = json_array();
    int64_t later = survey->total.waiting - survey->total.overdue;
    for (size_t i = 0; i < SURVEY_MINUTES; i++) {
        json_array_append_new(counts, json_integer(survey->upcoming[i]));
        later -= survey->upcoming[i];
    }
    request_reply(request, MHD_HTTP_OK,
                  json_pack("{s:I, s:I, s:o, s:I, s:I, s:o}", "from_ms", (json_int_t)survey->now_ms,
                            "step_ms", (json_int_t)MINUTE_MS, "counts", counts, "overdue",
                            (json_int_t)survey->total.overdue, "later", (json_int_t)MAX(later, 0),
                            "partitions", view_scope(request->instance)));
}

static void get_upcoming(struct request *request)
{
    if (api_allow_nothing(request) != 0)
        return;
    survey_init(request_keep(request, sizeof(struct survey), survey_clear),
                instance_now_ms(request->instance), SURVEY_UPCOMING);
    request_step(request, step_upcoming);
}

const struct route pending_routes[] = {
    { "GET", API "/pending", ROLE_READ, list_records },
    { "GET", API "/pending/record", ROLE_READ, get_record },
    { "GET", API "/pending/upcoming", ROLE_READ, get_upcoming },
    { NULL },
};
