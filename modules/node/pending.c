/* The questions that look at waiting records. */
#include "node/merge.h"
#include "node/query.h"

struct item {
    struct rank rank;
    json_t *json;
};

struct page {
    struct search search;
    guint limit;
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

/* No more of a wrapper than a list shows. */
static void encode_brief(const struct wrapper *wrapper, GString *out)
{
    struct wrapper brief;
    wrapper_init(&brief);
    brief.original.topic = wrapper->original.topic;
    brief.original.key = slice_cut(wrapper->original.key, SUMMARY_KEY_MAX);
    brief.id = wrapper->id;
    brief.group = wrapper->group;
    brief.target_topic = wrapper->target_topic;
    brief.request_id = wrapper->request_id;
    brief.attempt = wrapper->attempt;
    brief.replays = wrapper->replays;
    brief.outage = wrapper->outage;
    brief.order = wrapper->order;
    brief.schedule_id = wrapper->schedule_id;
    if (wrapper->failure_count > 0)
        brief.failures[brief.failure_count++] = wrapper->failures[wrapper->failure_count - 1];
    wrapper_encode(&brief, out);
    wrapper_clear(&brief);
}

static bool add_item(void *context, const struct found *found)
{
    struct page *page = context;
    g_autoptr(GString) bytes = g_string_new(NULL);
    (page->has_detail ? wrapper_encode : encode_brief)(found->wrapper, bytes);
    const struct item item = {
        found->rank,
        json_pack("{s:I, s:I, s:I, s:s, s:i, s:I, s:o}", "due_ms", JSON_IN(found->rank.due_ms),
                  "lineage", JSON_IN(found->rank.lineage), "offset", JSON_IN(found->rank.offset),
                  "topic", found->topic, "partition", found->partition, "size_bytes",
                  JSON_IN(found->wrapper->original.value.size), "wrapper",
                  json_base64(slice_of_string(bytes))),
    };
    guint index = page->items->len;
    while (index > 0 &&
           rank_before(item.rank, g_array_index(page->items, struct item, index - 1).rank))
        index--;
    g_array_insert_val(page->items, index, item);
    if (page->items->len > page->limit) {
        g_array_set_size(page->items, page->limit + 1);
        page->search.before = g_array_index(page->items, struct item, page->limit).rank;
    }
    return true;
}

static int start_page(struct answer *answer, struct error *err)
{
    struct page *page = answer_keep(answer, sizeof *page, clear_page);
    *page = (struct page){ { .before = RANK_LAST, .visit = add_item, .context = page },
                           .items = g_array_new(FALSE, FALSE, sizeof(struct item)) };
    g_array_set_clear_func(page->items, clear_item);
    struct rank *after = &page->search.after;
    json_t *filter = NULL;
    int limit = 0, has_detail = 0;
    if (json_unpack(answer->question, "{s:o, s:[III], s:i, s:b}", "filter", &filter, "after",
                    JSON_OUT(after->due_ms), JSON_OUT(after->lineage), JSON_OUT(after->offset),
                    "limit", &limit, "has_detail", &has_detail) != 0)
        return FAIL(err, "the question cannot be read");
    page->limit = (guint)CLAMP(limit, 0, PENDING_PAGE_MAX);
    page->has_detail = has_detail;
    if (search_read_filter(&page->search, filter, err) != 0)
        return -1;
    query_search(answer->node, &page->search);
    return 0;
}

static void answer_page(struct answer *answer)
{
    struct error err;
    if (!answer->state && start_page(answer, &err) != 0) {
        answer_fail(answer, NULL, err.text);
        return;
    }
    struct page *page = answer->state;
    bool is_over = search_step(&page->search);
    if (query_check_store(answer->node, &err) != 0) {
        answer_fail(answer, NULL, err.text);
        return;
    }
    if (!is_over) {
        answer_again(answer, page->search.wait_ms);
        return;
    }
    json_t *items = json_array(), *given = json_pack("{s:o}", "items", items);
    for (guint i = 0; i < page->items->len; i++)
        json_array_append(items, g_array_index(page->items, struct item, i).json);
    if (*page->search.problem.text)
        answer_fail(answer, given, page->search.problem.text);
    else
        answer_give(answer, given);
}

/* Several stores can have the last copy of one record. */
static json_t *merge_pages(struct node *node, const json_t *question, const json_t *answers)
{
    const struct merge_rules same = { (const char *const[]){ "partition", "size_bytes", NULL } };
    return json_pack("{s:o}", "items",
                     merge_rows(answers, "items",
                                (const char *const[]){ "due_ms", "lineage", "offset", NULL },
                                same));
}

const struct question_kind pending_question = { "pending", QUESTION_EXACT, answer_page,
                                                merge_pages };

static json_t *view_upcoming(const struct waiting_count *count)
{
    json_t *counts = json_array();
    int64_t later = count->total.count - count->total.overdue;
    for (size_t i = 0; i < UPCOMING_MINUTES; i++) {
        json_array_append_new(counts, json_integer(count->upcoming[i]));
        later -= count->upcoming[i];
    }
    return json_pack("{s:o, s:I, s:I}", "counts", counts, "overdue", JSON_IN(count->total.overdue),
                     "later", JSON_IN(MAX(later, 0)));
}

static void answer_upcoming(struct answer *answer)
{
    struct error err;
    if (!waiting_count_step(query_count_for(answer, COUNT_UPCOMING)))
        answer_again(answer, 0);
    else if (query_check_store(answer->node, &err) != 0)
        answer_fail(answer, NULL, err.text);
    else
        answer_give(answer, view_upcoming(answer->state));
}

static json_t *merge_upcoming(struct node *node, const json_t *question, const json_t *answers)
{
    json_t *total = view_upcoming(&(struct waiting_count){ 0 });
    for (size_t i = 0; i < json_array_size(answers); i++)
        merge_add(total, json_array_get(answers, i), (struct merge_rules){ 0 });
    json_object_update_new(total, json_pack("{s:I, s:I}", "from_ms",
                                            JSON_IN(instance_now_ms(&node->instance)), "step_ms",
                                            JSON_IN(MINUTE_MS)));
    return total;
}

const struct question_kind upcoming_question = { "upcoming", QUESTION_GLANCE, answer_upcoming,
                                                 merge_upcoming };
