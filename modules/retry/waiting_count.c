#include "retry/waiting_count.h"

void waiting_count_init(struct waiting_count *count, struct backlog *backlog,
                        enum count_depth depth)
{
    *count = (struct waiting_count){ .now_ms = instance_now_ms(backlog->instance),
                                     .total.next_due_ms = NEVER,
                                     .oldest_due_ms = NEVER,
                                     .backlog = backlog,
                                     .depth = depth,
                                     .by_tally = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     .queue_ids = backlog_listed_queues(backlog),
                                     .from_ms = ABSENT };
}

void waiting_count_narrow(struct waiting_count *count, struct scope scope)
{
    for (guint i = count->queue_ids->len; i-- > 0;) {
        const struct queue *queue =
            backlog_find_queue(count->backlog, g_array_index(count->queue_ids, int64_t, i));
        if (!scope_accepts(scope, queue->route->name.source, queue->route->name.group))
            g_array_remove_index_fast(count->queue_ids, i);
    }
}

void waiting_count_clear(void *pointer)
{
    struct waiting_count *count = pointer;
    g_hash_table_unref(count->by_tally);
    g_array_unref(count->queue_ids);
}

struct waiting waiting_count_of(const struct waiting_count *count, const struct tally *tally)
{
    const struct waiting *waiting = g_hash_table_lookup(count->by_tally, tally);
    return waiting ? *waiting : (struct waiting){ .next_due_ms = NEVER };
}

static void add(struct waiting_count *count, const struct queue *queue, struct waiting more)
{
    struct tally *tally = queue->route->tally;
    struct waiting *both[] = { &count->total, g_hash_table_lookup(count->by_tally, tally) };
    if (!both[1]) {
        both[1] = g_memdup2(&(struct waiting){ .next_due_ms = NEVER }, sizeof(struct waiting));
        g_hash_table_insert(count->by_tally, tally, both[1]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        both[i]->count += more.count;
        both[i]->overdue += more.overdue;
        both[i]->next_due_ms = MIN(both[i]->next_due_ms, more.next_due_ms);
        if (more.problem)
            both[i]->problem = more.problem;
    }
}

/* Of what waits in Kafka only the count is known, and when some of it is due. */
static void count_head(struct waiting_count *count, const struct queue *queue)
{
    struct block block;
    bool has_block = blocks_next(count->backlog->instance->db,
                                 block_key_before(queue->id, INT64_MIN, 0), &block);
    const struct overflow_state *overflow = queue_overflow(queue);
    struct waiting head = { queue_waiting(queue), 0, has_block ? block.key.due_ms : NEVER,
                            queue->route->problem };
    count->from_ms = head.next_due_ms;
    int64_t overdue_ms = count->now_ms - OVERDUE_AFTER_MS;
    if (overflow->count > 0) {
        head.next_due_ms = MIN(head.next_due_ms, overflow->due_ms);
        bool is_all_overdue = !overflow->is_out_of_order && overflow->last_due_ms < overdue_ms;
        head.overdue = is_all_overdue ? overflow->count : overflow->due_ms < overdue_ms;
    }
    count->oldest_due_ms = MIN(count->oldest_due_ms, head.next_due_ms);
    if (route_is_held(queue->route)) {
        head = (struct waiting){ head.count, 0, NEVER, head.problem };
        count->from_ms = NEVER;
    }
    add(count, queue, head);
}

/* Counts some of the queue's records from from_ms on. Returns false if none was left to count. */
static bool count_more(struct waiting_count *count, const struct queue *queue)
{
    struct db *db = count->backlog->instance->db;
    int64_t overdue_ms = count->now_ms - OVERDUE_AFTER_MS;
    if (count->from_ms == ABSENT)
        count_head(count, queue);
    if (count->depth >= COUNT_OVERDUE && count->from_ms < overdue_ms) {
        int64_t overdue = blocks_count(db, queue->id, &count->from_ms, overdue_ms);
        add(count, queue, (struct waiting){ 0, overdue, NEVER });
        return true;
    }
    if (count->depth < COUNT_UPCOMING ||
        count->from_ms >= count->now_ms + UPCOMING_MINUTES * MINUTE_MS)
        return false;
    int64_t minute = MAX(count->from_ms - count->now_ms, 0) / MINUTE_MS;
    count->upcoming[minute] +=
        blocks_count(db, queue->id, &count->from_ms, count->now_ms + (minute + 1) * MINUTE_MS);
    return true;
}

bool waiting_count_step(struct waiting_count *count)
{
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (count->queue_index < count->queue_ids->len) {
        if (clock_steady_us() > deadline_us)
            return instance_check_store(count->backlog->instance) != 0;
        const struct queue *queue = backlog_find_queue(
            count->backlog, g_array_index(count->queue_ids, int64_t, count->queue_index));
        if (!queue || !count_more(count, queue)) {
            count->queue_index++;
            count->from_ms = ABSENT;
        }
    }
    return true;
}
