#include "retry/search.h"

#include <inttypes.h>

#include "retry/overflow_scan.h"
#include "wire/outgoing.h"
#include "wire/value_text.h"

enum { SCAN_POLL_MS = 5 };

bool rank_before(struct rank a, struct rank b)
{
    if (a.due_ms != b.due_ms)
        return a.due_ms < b.due_ms;
    return a.lineage != b.lineage ? a.lineage < b.lineage : a.offset < b.offset;
}

static int take_end(json_t *object, const char *name, struct slice *topic, struct error *err)
{
    const json_t *value = json_object_get(object, name);
    *topic = json_slice(value);
    if (value && (!topic->data || topic->size > FILTER_TEXT_MAX))
        return FAIL(err, "%s: must be a string of at most %d bytes", name, FILTER_TEXT_MAX);
    json_object_del(object, name);
    return 0;
}

int search_read_filter(struct search *search, json_t *object, struct error *err)
{
    const struct filter *filter = &search->filter;
    json_auto_t *rest = json_copy(object);
    if (take_end(rest, "source", &search->source, err) != 0 ||
        take_end(rest, "target", &search->target, err) != 0 ||
        filter_parse(&search->filter, rest, 0, err) != 0)
        return -1;
    if (filter->ref.data || filter->reason >= 0 || filter->cause != 0 || filter->since_ms != 0 ||
        filter->until_ms != NEVER)
        return FAIL(err,
                    "ref, reason, cause, since and until are for dead letters; waiting records "
                    "have id, topic, source, target, group, key, request_id, text and error");
    return 0;
}

bool search_accepts_route(const struct filter *filter, const struct route *route)
{
    const struct route_name *name = &route->name;
    return scope_accepts(filter->scope, name->source, name->group) &&
           filter_accepts(filter->group, name->group) &&
           (filter_accepts(filter->topic, name->source) ||
            filter_accepts(filter->topic, name->target));
}

/* The queue at this index if it is still there, and the filter accepts its route. */
static struct queue *queue_at(const struct search *search, guint index)
{
    struct queue *queue =
        backlog_find_queue(search->backlog, g_array_index(search->queue_ids, int64_t, index));
    return queue && search_accepts_route(&search->filter, queue->route) &&
                   filter_accepts(search->source, queue->route->name.source) &&
                   filter_accepts(search->target, queue->route->name.target)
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

void search_clear(struct search *search)
{
    g_clear_pointer(&search->queue_ids, g_array_unref);
    g_clear_pointer(&search->scans, g_hash_table_unref);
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
    if (!slice_contains(bytes, filter->id) || !slice_contains(bytes, filter_key_bytes(filter)) ||
        !slice_contains(bytes, filter->request_id) || !value_may_have_text(bytes, filter->text))
        return true;

    struct wrapper wrapper;
    found.wrapper = &wrapper;
    bool is_accepted = wrapper_decode(&wrapper, bytes, &(struct error){ "" }) == 0 &&
                       filter_accepts_wrapper(filter, &wrapper) && accepts_error(filter, &wrapper);
    bool goes_on = !is_accepted || search->visit(search->context, &found);
    wrapper_clear(&wrapper);
    return goes_on;
}

static bool is_within(const struct search *search, struct rank rank)
{
    return rank_before(search->after, rank) && rank_before(rank, search->before);
}

static bool look_in(struct search *search, struct queue *queue, struct block *block)
{
    const struct account *account = &queue->log->account;
    int64_t end = g_array_index(search->ends, int64_t, search->queue_index);
    const struct overflow_scan *scan =
        g_hash_table_lookup(search->scans, &queue->log->account.lineage);
    bool goes_on = true;
    for (size_t i = 0; i < block->count; i++) {
        int64_t offset = block->records[i].offset;
        const struct found found = { { block->key.due_ms, account->lineage, offset },
                                     account->topic,
                                     account->partition,
                                     block->records[i].timestamp_ms,
                                     .queue = queue,
                                     .span = block_span_of(block) };
        if (offset >= end || !is_within(search, found.rank) ||
            offset_set_has(&account->done, offset) ||
            (scan && overflow_scan_covers(scan, offset)) ||
            !offset_set_add(&search->seen, offset, offset + 1))
            continue;
        if (!block->loaded && !blocks_load(search->backlog->instance->db, block))
            break;
        goes_on &= look_at(search, found, block->records[i].wrapper);
    }
    blocks_unload(block);
    return goes_on;
}

static bool look_at_overflowed(void *context, const struct overflowed *record)
{
    struct search *search = context;
    const struct account *account = &record->queue->log->account;
    const struct found found = {
        { record->due_ms, account->lineage, record->offset },
        account->topic,
        account->partition,
        record->timestamp_ms,
        .queue = record->queue,
        .span = { record->queue->id, record->due_ms, record->offset, record->offset },
        .has_overflowed = true,
    };
    return !is_within(search, found.rank) || look_at(search, found, record->wrapper);
}

void search_start(struct search *search, struct intake *intake)
{
    search->backlog = intake->backlog;
    search->queue_ids = backlog_listed_queues(intake->backlog);
    search->ends = g_array_new(FALSE, FALSE, sizeof(int64_t));
    search->scans = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, overflow_scan_free);
    for (guint i = 0; i < search->queue_ids->len; i++) {
        const struct queue *queue = queue_at(search, i);
        int64_t end = queue ? end_of(search, &queue->log->account) : 0;
        g_array_append_val(search->ends, end);
        if (!queue || queue_overflow(queue)->count == 0 || !queue->log->is_owned)
            continue;
        if (!g_hash_table_contains(search->scans, &queue->log->account.lineage))
            g_hash_table_insert(
                search->scans, &queue->log->account.lineage,
                overflow_scan_new(intake, queue->log, end, look_at_overflowed, search));
        overflow_scan_add(g_hash_table_lookup(search->scans, &queue->log->account.lineage), queue);
    }
    enter_queue(search, 0);
}

static gboolean step_scan(void *lineage, void *scan, void *context)
{
    struct search *search = context;
    return overflow_scan_step(scan, search->before.due_ms, &search->problem) != 0;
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
    g_hash_table_foreach_remove(search->scans, step_scan, search);
    search->wait_ms = SCAN_POLL_MS;
    return g_hash_table_size(search->scans) == 0;
}
