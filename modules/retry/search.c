#include "retry/search.h"

#include <inttypes.h>

#include "wire/outgoing.h"

bool rank_before(struct rank a, struct rank b)
{
    if (a.due_ms != b.due_ms)
        return a.due_ms < b.due_ms;
    return a.lineage != b.lineage ? a.lineage < b.lineage : a.offset < b.offset;
}

int search_check_filter(const struct filter *filter, struct error *err)
{
    if (filter->ref.data || filter->reason >= 0 || filter->cause != 0 || filter->since_ms != 0 ||
        filter->until_ms != NEVER)
        return FAIL(err,
                    "ref, reason, cause, since and until are for dead letters; waiting records "
                    "have id, topic, group, key, request_id, text and error");
    return 0;
}

/* The queue at this index if it is still there, and the filter accepts its route. */
static struct queue *queue_at(const struct search *search, guint index)
{
    struct queue *queue =
        backlog_find_queue(search->backlog, g_array_index(search->queue_ids, int64_t, index));
    const struct filter *filter = &search->filter;
    const struct route_name *name = queue ? &queue->route->name : NULL;
    return name && filter_accepts(filter->group, name->group) &&
                   (filter_accepts(filter->topic, name->source) ||
                    filter_accepts(filter->topic, name->target))
               ? queue
               : NULL;
}

static void enter_queue(struct search *search, guint index)
{
    search->queue_index = index;
    search->key = block_key_before(0, search->after.due_ms, 0);
    offset_set_clear(&search->seen);
}

void search_cover(json_t *snapshot, struct rank rank)
{
    char name[24];
    g_snprintf(name, sizeof name, "%" PRId64, rank.lineage);
    if (json_integer_value(json_object_get(snapshot, name)) <= rank.offset)
        json_object_set_new(snapshot, name, json_integer(rank.offset + 1));
}

static int64_t end_of(const struct search *search, const struct account *account)
{
    g_autofree char *name = g_strdup_printf("%" PRId64, account->lineage);
    return search->snapshot ? json_integer_value(json_object_get(search->snapshot, name))
                            : account->end;
}

void search_start(struct search *search, struct backlog *backlog)
{
    search->backlog = backlog;
    search->queue_ids = backlog_listed_queues(backlog);
    search->ends = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < search->queue_ids->len; i++) {
        const struct queue *queue = queue_at(search, i);
        g_array_append_vals(search->ends,
                            &(int64_t){ queue ? end_of(search, &queue->log->account) : 0 }, 1);
    }
    enter_queue(search, 0);
}

void search_clear(struct search *search)
{
    g_clear_pointer(&search->queue_ids, g_array_unref);
    g_clear_pointer(&search->ends, g_array_unref);
    offset_set_clear(&search->seen);
}

static bool accepts_error(const struct filter *filter, const struct wrapper *wrapper)
{
    if (!filter->error.data)
        return true;
    g_autoptr(GString) error = g_string_new(NULL);
    wrapper_last_error(wrapper, error);
    return strcasestr(error->str, filter->error.data) != NULL;
}

/* Returns false if the visit ends the step. */
static bool look_at(struct search *search, struct found found, struct slice bytes)
{
    const struct filter *filter = &search->filter;
    if (!slice_contains(bytes, filter->id) || !slice_contains(bytes, filter->key) ||
        !slice_contains(bytes, filter->request_id) || !slice_contains(bytes, filter->text))
        return true;

    struct wrapper wrapper;
    found.wrapper = &wrapper;
    bool is_accepted = wrapper_decode(&wrapper, bytes, &(struct error){ "" }) == 0 &&
                       filter_accepts_wrapper(filter, &wrapper) && accepts_error(filter, &wrapper);
    bool goes_on = !is_accepted || search->visit(search->context, &found);
    wrapper_clear(&wrapper);
    return goes_on;
}

static bool look_in(struct search *search, struct queue *queue, struct block *block)
{
    const struct account *account = &queue->log->account;
    int64_t end = g_array_index(search->ends, int64_t, search->queue_index);
    bool goes_on = true;
    for (size_t i = 0; i < block->count; i++) {
        int64_t offset = block->records[i].offset;
        const struct found found = { { block->key.due_ms, account->lineage, offset },
                                     account->topic,
                                     account->partition,
                                     block->records[i].timestamp_ms,
                                     .queue = queue,
                                     .span = block_span_of(block) };
        if (offset >= end || !rank_before(search->after, found.rank) ||
            !rank_before(found.rank, search->before) || offset_set_has(&account->done, offset) ||
            !offset_set_add(&search->seen, offset, offset + 1))
            continue;
        if (!block->loaded && !blocks_load(search->backlog->instance->db, block))
            break;
        goes_on &= look_at(search, found, block->records[i].wrapper);
    }
    blocks_unload(block);
    return goes_on;
}

bool search_step(struct search *search)
{
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    bool goes_on = true;
    while (search->queue_index < search->queue_ids->len) {
        if (!goes_on || clock_steady_us() > deadline_us)
            return false;
        struct queue *queue = queue_at(search, search->queue_index);
        struct block block;
        search->key.queue_id = queue ? queue->id : 0;
        if (!queue || !blocks_next(search->backlog->instance->db, search->key, &block) ||
            !rank_before(
                (struct rank){ block.key.due_ms, queue->log->account.lineage, block.key.offset },
                search->before)) {
            enter_queue(search, search->queue_index + 1);
            continue;
        }
        search->key = block.key;
        goes_on = look_in(search, queue, &block);
    }
    return true;
}

int64_t search_unlisted(const struct search *search)
{
    int64_t count = 0;
    for (guint i = 0; i < search->queue_ids->len; i++) {
        const struct queue *queue = queue_at(search, i);
        count += queue ? queue->saved.overflow.count : 0;
    }
    return count;
}
