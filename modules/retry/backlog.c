#include "retry/backlog.h"

#include "base/counters.h"
#include "store/schedule_rows.h"

/* A commit writes whole pages however few blocks it removes, so those are gathered: the longer, the
 * more there were last time. */
enum { SETTLE_INTERVAL_MS = 25, SETTLE_BLOCKS_PER_MS = 16, SETTLE_BLOCKS = 10000 };
enum { REVIEW_AGAIN_MS = 1000 };

static guint queue_hash(const void *pointer)
{
    const struct queue *queue = pointer;
    return g_direct_hash(queue->log) * 31 + g_direct_hash(queue->route);
}

static gboolean queue_equal(const void *first, const void *second)
{
    const struct queue *a = first, *b = second;
    return a->log == b->log && a->route == b->route;
}

static void queue_free(void *queue)
{
    g_free(((struct queue *)queue)->saved.overflow);
    g_free(queue);
}

static void log_free(void *pointer)
{
    struct log *log = pointer;
    struct offset_set *sets[] = { &log->stored,    &log->unsaved, &log->new_done,
                                  &log->new_early, &log->holds,   &log->in_flight,
                                  &log->stuck,     &log->resting, &log->cancelling,
                                  &log->declined,  &log->timed };
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
        offset_set_clear(sets[i]);
    account_clear(&log->account);
    g_clear_pointer(&log->seniors, g_array_unref);
    g_ptr_array_unref(log->queues);
    g_free(log);
}

struct log *backlog_log(struct backlog *backlog, const char *topic, int32_t partition,
                        int64_t lineage)
{
    struct log *log = g_hash_table_lookup(backlog->logs_by_lineage, &lineage);
    if (log)
        return log_is(log, topic, partition) ? log : NULL;
    log = g_new(struct log, 1);
    *log = (struct log){ .writer = random_id(),
                         .phase = LOG_INDEXED,
                         .tier = counters_tier(backlog->instance->counters, topic),
                         .queues = g_ptr_array_new_with_free_func(queue_free) };
    account_init(&log->account, topic, partition, lineage);
    g_ptr_array_add(backlog->logs, log);
    g_hash_table_insert(backlog->logs_by_lineage, &log->account.lineage, log);
    return log;
}

static struct queue *add_queue(struct backlog *backlog, struct log *log, struct route *route)
{
    struct queue *queue = g_new(struct queue, 1);
    int64_t id = queues_id(log->account.lineage, &route->name);
    *queue = (struct queue){ id,
                             log,
                             route,
                             route->queues,
                             .cursor = block_key_before(id, INT64_MIN, 0),
                             .next_due_ms = NEVER };
    g_ptr_array_add(log->queues, queue);
    route->queues = queue;
    g_hash_table_insert(backlog->queues_by_id, &queue->id, queue);
    g_hash_table_add(backlog->queues_by_route, queue);
    return queue;
}

struct queue *backlog_queue(struct backlog *backlog, struct log *log, const struct route_name *name)
{
    struct route *route = routes_find(backlog->routes, name);
    struct queue *queue =
        g_hash_table_lookup(backlog->queues_by_route, &(struct queue){ 0, log, route });
    if (queue)
        return queue;
    if (name->traits != ROUTE_DEAD && backlog_queue_count(backlog) >= BACKLOG_QUEUES_MAX)
        return NULL;
    return add_queue(backlog, log, route ? route : routes_add(backlog->routes, name));
}

struct queue *backlog_find_queue(const struct backlog *backlog, int64_t id)
{
    return g_hash_table_lookup(backlog->queues_by_id, &id);
}

GArray *backlog_listed_queues(const struct backlog *backlog)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < backlog->logs->len; i++) {
        const struct log *log = backlog->logs->pdata[i];
        for (guint q = 0; log_is_listed(log) && q < log->queues->len; q++) {
            const struct queue *queue = log->queues->pdata[q];
            if (queue_waiting(queue) > 0)
                g_array_append_val(ids, queue->id);
        }
    }
    return ids;
}

struct queue_state *backlog_change(struct backlog *backlog, struct queue *queue)
{
    if (!queue->changed) {
        queue->changed = g_new(struct queue_state, 1);
        *queue->changed =
            (struct queue_state){ queue->saved.count, queue->saved.bytes, *queue_overflow(queue) };
        g_ptr_array_add(backlog->dirty, queue);
    }
    return queue->changed;
}

static void count_in(struct backlog *backlog, struct queue *queue, int64_t count, int64_t bytes)
{
    struct queue_state *state = backlog_change(backlog, queue);
    struct route_load *load = &queue->route->load;
    state->count += count;
    state->bytes += bytes;
    load->stored_bytes += bytes;
    if (count < 0) {
        load->passing_count = MAX(load->passing_count + count, 0);
        load->passing_bytes = load->passing_count > 0 ? MAX(load->passing_bytes + bytes, 0) : 0;
    }
}

void backlog_put(struct backlog *backlog, struct queue *queue, int64_t due_ms,
                 const struct block_record *record)
{
    count_in(backlog, queue, 1, (int64_t)record->wrapper.size);
    offset_set_add(&queue->log->unsaved, record->offset, record->offset + 1);
    block_writer_add(backlog->writer, queue->id, due_ms, record);
    backlog->events->stored(backlog->context, queue, due_ms, record->offset);
}

/* Blocks need the rows of their queue and their log. */
static void put_rows(struct db *db, struct queue *queue, GPtrArray *new_logs)
{
    struct log *log = queue->log;
    if (queue->has_row || queue->changed->count == 0)
        return;
    db_begin(db);
    queues_put(db, log->account.lineage, &queue->route->name);
    if (!log->has_row && !g_ptr_array_find(new_logs, log, NULL)) {
        g_ptr_array_add(new_logs, log);
        queues_put_log(db, &log->account, log->writer);
    }
}

static void keep_change(struct queue *queue)
{
    const struct queue_state *changed = queue->changed;
    queue->saved.count = changed->count;
    queue->saved.bytes = changed->bytes;
    if (!queue->saved.overflow && changed->overflow.count > 0)
        queue->saved.overflow = g_new(struct overflow_state, 1);
    if (queue->saved.overflow)
        *queue->saved.overflow = changed->overflow;
}

static void forget_overflow(struct queue *queue)
{
    if (queue->saved.overflow)
        *queue->saved.overflow = (struct overflow_state){ 0 };
    if (queue->changed)
        queue->changed->overflow = (struct overflow_state){ 0 };
}

int backlog_commit(struct backlog *backlog)
{
    struct db *db = backlog->instance->db;
    g_autoptr(GPtrArray) new_logs = g_ptr_array_new();
    block_writer_flush(backlog->writer);
    for (guint i = 0; i < backlog->dirty->len; i++)
        put_rows(db, backlog->dirty->pdata[i], new_logs);

    struct error err;
    bool is_saved = db_commit(db, &err) == 0;
    for (guint i = 0; i < backlog->dirty->len; i++) {
        struct queue *queue = backlog->dirty->pdata[i];
        struct log *log = queue->log;
        struct route_load *load = &queue->route->load;
        if (is_saved) {
            keep_change(queue);
            queue->has_row |= queue->saved.count > 0;
            log->has_row |= queue->has_row;
            offset_set_merge(&log->stored, &log->unsaved);
        } else {
            *load = (struct route_load){ load->stored_bytes + queue->saved.bytes -
                                         queue->changed->bytes };
        }
        offset_set_clear(&log->unsaved);
        g_clear_pointer(&queue->changed, g_free);
    }
    g_ptr_array_set_size(backlog->dirty, 0);
    return is_saved ? 0 : instance_store_failed(backlog->instance, &err);
}

/* A follower is found by the due time that it was stored with, which does not hold it back. */
static bool is_moved_up(const struct queue *queue, const struct block *block, size_t index,
                        int64_t now_ms)
{
    return block->key.due_ms > now_ms && !(queue->route->name.traits & ROUTE_FOLLOWERS) &&
           offset_set_has(&queue->log->account.early, block->records[index].offset);
}

static void settle_block(struct backlog *backlog, struct queue *queue, struct block *block,
                         int64_t now_ms)
{
    const struct log *log = queue->log;
    size_t done = 0, moved = 0;
    for (size_t i = 0; i < block->count; i++) {
        done += offset_set_has(&log->account.done, block->records[i].offset);
        moved += is_moved_up(queue, block, i, now_ms);
    }
    if (done + moved == 0)
        return;

    struct db *db = backlog->instance->db;
    db_begin(db);
    if (done < block->count && !blocks_load(db, block))
        return;
    for (size_t i = 0; i < block->count; i++) {
        const struct block_record *record = &block->records[i];
        if (done == block->count || offset_set_has(&log->account.done, record->offset)) {
            count_in(backlog, queue, -1, -(int64_t)record->wrapper.size);
            if (queue->route->name.traits & ROUTE_SCHEDULED)
                schedule_rows_remove(db, queue->id, record->offset);
        } else if (is_moved_up(queue, block, i, now_ms)) {
            block_writer_add(backlog->writer, queue->id, now_ms, record);
            backlog->events->stored(backlog->context, queue, now_ms, record->offset);
        } else {
            block_writer_add(backlog->writer, queue->id, block->key.due_ms, record);
        }
    }
    blocks_unload(block);
    blocks_remove(db, block->key);

    /* By itself, so that what is left of a block stays within its span. */
    block_writer_flush(backlog->writer);
}

bool backlog_next_in_span(struct backlog *backlog, struct block_span span, struct block *block)
{
    struct block_key after = block->count > 0
                                 ? block->key
                                 : block_key_before(span.queue_id, span.due_ms, span.first_offset);
    return blocks_next(backlog->instance->db, after, block) && block->key.due_ms == span.due_ms &&
           block->key.offset <= span.last_offset;
}

const struct block_record *backlog_load_record(struct backlog *backlog, struct block_span span,
                                               int64_t offset, struct block *block)
{
    block->loaded = NULL;
    for (block->count = 0; backlog_next_in_span(backlog, span, block);) {
        for (size_t i = 0; i < block->count; i++) {
            if (block->records[i].offset == offset)
                return blocks_load(backlog->instance->db, block) ? &block->records[i] : NULL;
        }
    }
    return NULL;
}

static void schedule_settling(struct backlog *backlog)
{
    if (backlog->sorted > 0 || backlog->touched->len >= SETTLE_BLOCKS)
        task_soon(&backlog->settle);
    else if (backlog->touched->len > 0)
        task_after(&backlog->settle, MAX(backlog->settle_at_ms - clock_steady_ms(), 0));
}

void backlog_touch(struct backlog *backlog, struct block_span span)
{
    GArray *touched = backlog->touched;
    if (touched->len > 0 && memcmp(&g_array_index(touched, struct block_span, touched->len - 1),
                                   &span, sizeof span) == 0)
        return;
    g_array_append_val(touched, span);
    if (touched->len == 1 || touched->len == SETTLE_BLOCKS)
        schedule_settling(backlog);
}

static void mark_all_stale(struct backlog *backlog)
{
    for (guint i = 0; i < backlog->logs->len; i++)
        ((struct log *)backlog->logs->pdata[i])->is_stale = true;
}

static int compare_block_ids(const void *first, const void *second)
{
    const struct block_span *a = first, *b = second;
    return (a->block_id > b->block_id) - (a->block_id < b->block_id);
}

size_t backlog_settle(struct backlog *backlog)
{
    int64_t deadline_us = clock_steady_us() + SLICE_US, now_ms = instance_now_ms(backlog->instance);

    /* Small blocks share pages with those that came with them, and a commit writes whole pages. */
    if (backlog->sorted == 0) {
        g_array_sort(backlog->touched, compare_block_ids);
        backlog->sorted = backlog->touched->len;
        backlog->settle_at_ms =
            clock_steady_ms() + SETTLE_INTERVAL_MS + backlog->sorted / SETTLE_BLOCKS_PER_MS;
    }
    db_begin(backlog->instance->db);
    guint taken = 0;
    while (taken < backlog->sorted && (taken == 0 || clock_steady_us() < deadline_us)) {
        struct block_span span = g_array_index(backlog->touched, struct block_span, taken++);
        struct queue *queue = backlog_find_queue(backlog, span.queue_id);
        struct block block;
        block.count = 0;
        block.key.id = ABSENT;
        if (queue && queue->log->phase != LOG_INDEXED)
            queue->log->is_stale = true;
        else if (queue)
            while (block.key.id != span.block_id && backlog_next_in_span(backlog, span, &block))
                settle_block(backlog, queue, &block, now_ms);
    }
    g_array_remove_range(backlog->touched, 0, taken);
    backlog->sorted -= taken;
    if (backlog_commit(backlog) != 0)
        mark_all_stale(backlog);

    schedule_settling(backlog);
    return backlog->touched->len;
}

size_t backlog_unsettled(const struct backlog *backlog)
{
    return backlog->touched->len;
}

static void settle_soon(void *backlog)
{
    backlog_settle(backlog);
}

/* Blocks can be newer than the account that was saved with them. */
static void index_block(struct backlog *backlog, struct queue *queue, struct block *block,
                        int64_t now_ms)
{
    struct log *log = queue->log;
    count_in(backlog, queue, (int64_t)block->count, block->size_bytes);
    for (size_t i = 0; i < block->count; i++) {
        const struct block_record *record = &block->records[i];
        offset_set_add(&log->stored, record->offset, record->offset + 1);
        if (record->offset >= log->account.end)
            log->account.latest_ms = MAX(log->account.latest_ms, now_ms);
        log->account.end = MAX(log->account.end, record->offset + 1);
        log->account.latest_ms = MAX(log->account.latest_ms, record->timestamp_ms);
    }
    if (queue->route->name.traits > ROUTE_DEAD)
        backlog->events->found(backlog->context, queue, block);
}

static void start_review(struct backlog *backlog, struct log *log)
{
    log->is_reviewing = true;
    log->is_stale = log->phase == LOG_INDEXING;
    log->review_queue = 0;
    log->review_after = block_key_before(0, INT64_MIN, 0);
    task_soon(&backlog->review);
}

/* Goes through the log's blocks for a slice. */
static void review_slice(struct backlog *backlog, struct log *log)
{
    struct db *db = backlog->instance->db;
    int64_t deadline_us = clock_steady_us() + SLICE_US, now_ms = instance_now_ms(backlog->instance);
    while (log->review_queue < log->queues->len && clock_steady_us() < deadline_us) {
        struct queue *queue = log->queues->pdata[log->review_queue];
        struct block block;
        log->review_after.queue_id = queue->id;
        if (!blocks_next(db, log->review_after, &block)) {
            log->review_queue++;
            log->review_after = block_key_before(0, INT64_MIN, 0);
            continue;
        }
        log->review_after = block.key;
        if (log->phase == LOG_INDEXING)
            index_block(backlog, queue, &block, now_ms);
        else if (log->phase == LOG_DROPPING)
            blocks_remove(db, block.key);
        else
            settle_block(backlog, queue, &block, now_ms);
    }
}

/* Indexing comes first, since intake waits for it. */
static struct log *next_to_review(const struct backlog *backlog)
{
    struct log *next = NULL;
    for (guint i = 0; i < backlog->logs->len; i++) {
        struct log *log = backlog->logs->pdata[i];
        if (log->is_reviewing && (!next || log->phase < next->phase))
            next = log;
    }
    return next;
}

static void review(void *context)
{
    struct backlog *backlog = context;
    struct log *log = next_to_review(backlog);
    if (!log)
        return;

    guint queue_before = log->review_queue;
    struct block_key key_before = log->review_after;
    review_slice(backlog, log);
    if (backlog_commit(backlog) != 0) {
        log->review_queue = queue_before;
        log->review_after = key_before;
        task_after(&backlog->review, REVIEW_AGAIN_MS);
        return;
    }

    task_soon(&backlog->review);
    if (log->review_queue < log->queues->len)
        return;
    bool was_indexing = log->phase == LOG_INDEXING;
    log->phase = LOG_INDEXED;
    log->is_reviewing = false;
    if (log->is_stale && log->is_owned)
        start_review(backlog, log);
    if (was_indexing)
        backlog->events->indexed(backlog->context);
}

void backlog_review(struct backlog *backlog, struct log *log)
{
    /* Others tell of the rest many times a second, so those wait for the sweep. */
    log->is_stale = true;
    if (log->is_owned && !log->is_reviewing)
        start_review(backlog, log);
}

static void start_over(struct backlog *backlog, struct log *log, enum log_phase phase)
{
    for (guint i = 0; i < log->queues->len; i++) {
        struct queue *queue = log->queues->pdata[i];
        INVARIANT(!queue->changed);
        struct route_load *load = &queue->route->load;
        *load = (struct route_load){ load->stored_bytes - queue->saved.bytes };
        queue->saved.count = queue->saved.bytes = 0;
        forget_overflow(queue);
    }
    offset_set_clear(&log->stored);
    log->read = 0;
    log->phase = phase;
    start_review(backlog, log);
}

void log_replace(struct log *log)
{
    log->is_replaced = true;
    for (guint i = 0; i < log->queues->len; i++) {
        struct queue *queue = log->queues->pdata[i];
        /* In case it turns out to be the partition's log after all. */
        if (queue_overflow(queue)->count > 0)
            log->read = MIN(log->read, queue_overflow(queue)->offset);
        forget_overflow(queue);
    }
}

void backlog_drop(struct backlog *backlog, struct log *log)
{
    start_over(backlog, log, LOG_DROPPING);
}

void backlog_keep(struct backlog *backlog, struct log *log)
{
    if (log->phase == LOG_DROPPING)
        start_over(backlog, log, LOG_INDEXING);
}

/* Returns false if the store fails. */
static bool forget_queue(struct backlog *backlog, struct log *log, guint index)
{
    struct queue *queue = log->queues->pdata[index];
    if (queue->has_row)
        queues_remove(backlog->instance->db, queue->id);
    if (instance_check_store(backlog->instance) != 0)
        return false;
    struct queue **link = &queue->route->queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    g_hash_table_remove(backlog->queues_by_id, &queue->id);
    g_hash_table_remove(backlog->queues_by_route, queue);
    g_ptr_array_remove_index_fast(log->queues, index);
    return true;
}

void backlog_sweep(struct backlog *backlog)
{
    int64_t deadline_us = clock_steady_us() + 2 * (int64_t)SLICE_US;
    for (guint i = 0; i < backlog->logs->len; i++) {
        struct log *log = backlog->logs->pdata[i];
        if (log->is_reviewing)
            continue;
        for (guint q = log->queues->len; q-- > 0;) {
            const struct queue *queue = log->queues->pdata[q];
            if (queue_waiting(queue) == 0 && queue->users == 0 && clock_steady_us() < deadline_us &&
                !forget_queue(backlog, log, q))
                return;
        }
        if (log->has_row && log->queues->len == 0) {
            queues_remove_log(backlog->instance->db, log->account.lineage);
            log->has_row = instance_check_store(backlog->instance) != 0;
        }

        offset_set_remove(&log->stored, 0,
                          offset_set_next_without(&log->stored, &log->account.done, 0));
        offset_set_remove(&log->account.early, 0,
                          offset_set_next_without(&log->account.early, &log->account.done, 0));
        if (log->is_stale && log->queues->len > 0)
            start_review(backlog, log);
    }
}

static void load_log(void *context, const struct account *account, int64_t writer)
{
    struct backlog *backlog = context;
    struct log *log = backlog_log(backlog, account->topic, account->partition, account->lineage);
    if (!log)
        return;
    account_merge(&log->account, account);
    log->writer = writer;
    log->has_row = log->was_owned = true;
    log->phase = LOG_INDEXING;
    start_review(backlog, log);
}

static void load_queue(void *context, int64_t lineage, const struct route_name *name)
{
    struct backlog *backlog = context;
    struct log *log = g_hash_table_lookup(backlog->logs_by_lineage, &lineage);
    struct route *route = routes_find(backlog->routes, name);
    if (log)
        add_queue(backlog, log, route ? route : routes_add(backlog->routes, name))->has_row = true;
}

struct backlog *backlog_open(struct instance *instance, struct routes *routes,
                             const struct backlog_events *events, void *context)
{
    struct backlog *backlog = g_new(struct backlog, 1);
    *backlog = (struct backlog){
        instance,
        routes,
        g_ptr_array_new_with_free_func(log_free),
        events,
        context,
        .logs_by_lineage = g_hash_table_new(g_int64_hash, g_int64_equal),
        .queues_by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
        .queues_by_route = g_hash_table_new(queue_hash, queue_equal),
        .writer = block_writer_new(instance->db),
        .dirty = g_ptr_array_new(),
        .touched = g_array_new(FALSE, FALSE, sizeof(struct block_span)),
    };
    task_init(&backlog->settle, settle_soon, backlog);
    task_init(&backlog->review, review, backlog);
    queues_visit(instance->db, &(struct queue_visitor){ load_log, load_queue }, backlog);
    return backlog;
}

void backlog_close(struct backlog *backlog)
{
    struct db *db = backlog->instance->db;
    db_begin(db);
    for (guint i = 0; i < backlog->logs->len; i++) {
        const struct log *log = backlog->logs->pdata[i];
        if (log->has_row)
            queues_put_log(db, &log->account, log->writer);
    }
    struct error err;
    if (db_commit(db, &err) != 0)
        instance_store_failed(backlog->instance, &err);

    task_stop(&backlog->settle);
    task_stop(&backlog->review);
    g_array_unref(backlog->touched);
    g_ptr_array_unref(backlog->dirty);
    block_writer_free(backlog->writer);
    g_hash_table_unref(backlog->queues_by_route);
    g_hash_table_unref(backlog->queues_by_id);
    g_hash_table_unref(backlog->logs_by_lineage);
    g_ptr_array_unref(backlog->logs);
    g_free(backlog);
}
