#include "retry/search.h"

#include "io/loop.h"
#include "wire/outgoing.h"

int search_check_filter(const struct filter *filter, struct error *err)
{
    if (filter->ref.data || filter->reason >= 0 || filter->cause != 0 || filter->since_ms != 0 ||
        filter->until_ms != NEVER)
        return FAIL(err,
                    "ref, reason, cause, since and until are for dead letters; waiting records "
                    "have id, topic, group, key, request_id, text and error");
    return 0;
}

void search_start(struct search *search, const struct instance *instance)
{
    search->ends = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const GPtrArray *sources = instance->backlog->sources;
    for (guint i = 0; i < sources->len; i++) {
        const struct source *source = sources->pdata[i];
        g_hash_table_insert(search->ends, GSIZE_TO_POINTER(source->id),
                            g_memdup2(&source->saved.bookmark.position, sizeof(int64_t)));
    }
}

void search_clear(struct search *search)
{
    g_clear_pointer(&search->ends, g_hash_table_unref);
}

static bool accepts_queue(const struct filter *filter, const struct queue *queue)
{
    return filter_accepts(filter->topic, queue->target_name) &&
           filter_accepts(filter->group, queue->group);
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
    found.size = bytes.size;
    bool is_accepted = wrapper_decode(&wrapper, bytes, &(struct error){ "" }) == 0 &&
                       filter_accepts_wrapper(filter, &wrapper) && accepts_error(filter, &wrapper);
    bool goes_on = !is_accepted || search->visit(search->context, &found);
    wrapper_clear(&wrapper);
    return goes_on;
}

/* Returns whether it has reached the queue's end. */
static bool walk(struct search *search, struct backlog *backlog, struct queue *queue,
                 int64_t deadline_us)
{
    const int64_t *end = g_hash_table_lookup(search->ends, GSIZE_TO_POINTER(queue->source->id));
    bool goes_on = true;
    struct backlog_scan scan;
    backlog_scan_start(&scan, backlog, queue, search->place);
    while (end && goes_on && backlog_scan_next(&scan)) {
        struct place place = search->place = scan.row.place;
        const struct found found = { queue,
                                     scan.row,
                                     { place.due_ms, backlog_rank(queue->source, place.offset) } };
        if (!place_before(found.rank, search->before))
            break;
        goes_on = (place.offset >= *end || look_at(search, found, backlog_scan_wrapper(&scan))) &&
                  clock_steady_us() < deadline_us;
    }
    backlog_scan_end(&scan);
    return goes_on;
}

bool search_step(struct search *search, struct instance *instance)
{
    g_autoptr(GPtrArray) queues = backlog_active_queues(instance->backlog, search->queue_id);
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    for (guint i = 0; i < queues->len; i++) {
        struct queue *queue = queues->pdata[i];
        if (!accepts_queue(&search->filter, queue))
            continue;
        if (queue->id != search->queue_id) {
            int64_t offset = search->after.offset - backlog_rank(queue->source, 0);
            search->queue_id = queue->id;
            search->place = (struct place){ search->after.due_ms, MAX(offset, -1) };
        }
        if (!walk(search, instance->backlog, queue, deadline_us))
            return false;
        if (clock_steady_us() > deadline_us) {
            /* Past every row of this queue, so that the next step goes on with the next one. */
            search->place = PLACE_LAST;
            return false;
        }
    }
    return true;
}

int64_t search_unlisted(const struct search *search, const struct instance *instance)
{
    g_autoptr(GPtrArray) queues = backlog_active_queues(instance->backlog, 0);
    int64_t count = 0;
    for (guint i = 0; i < queues->len; i++) {
        const struct queue *queue = queues->pdata[i];
        if (accepts_queue(&search->filter, queue))
            count += queue->saved.overflow_count;
    }
    return count;
}
