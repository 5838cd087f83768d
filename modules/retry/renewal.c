#include "retry/renewal.h"

#include "cluster/topics.h"
#include "retry/copies.h"

enum { WINDOW_WAIT_MS = 20 };

struct renewal {
    struct backlog *backlog;
    struct deliveries *deliveries;
    bool (*may_release)(void *context);
    void *context;
    GArray *queue_ids; /* That are left of this round, which goes from the end. */
    struct block_key after;
    struct task step;
};

/* Held records of the queue are copied if they were due before this; none if it is ABSENT. */
static int64_t renew_before_ms(const struct instance *instance, const struct queue *queue)
{
    const struct route *route = queue->route;
    const struct log *log = queue->log;
    bool awaits_receipts = route_is_held(route);

    /* A copy could come after its cancel, or replace a later schedule. */
    if (!(awaits_receipts || route->is_paused) || (route->name.traits & ROUTE_SCHEDULED) ||
        !copies_may_send_any(log) || config_adoption(instance->config, log->account.topic))
        return ABSENT;
    if (awaits_receipts && log->claimed_below > 0)
        return NEVER;

    int64_t kept_ms = topics_retention_ms(instance->topics, log->account.topic);
    int64_t spare_ms = kept_ms - instance->config->max_delay_ms;
    return kept_ms < 0 ? ABSENT
                       : instance_now_ms(instance) - (spare_ms > 0 ? spare_ms : kept_ms) / 2;
}

/* Returns false if the window has no room for the rest of the block. */
static bool renew_block(struct renewal *renewal, struct queue *queue, struct block *block,
                        int64_t below)
{
    const struct log *log = queue->log;
    bool has_room = true;
    for (size_t i = 0; i < block->count && has_room; i++) {
        int64_t offset = block->records[i].offset;
        if (offset >= below || offset_set_has(&log->account.done, offset) ||
            offset_set_has(&log->in_flight, offset) || !copies_may_send(log, offset))
            continue;
        has_room = deliveries_have_room(renewal->deliveries, queue->route);
        if (has_room && (block->loaded || blocks_load(renewal->backlog->instance->db, block)))
            deliveries_copy_forward(renewal->deliveries, queue, block, &block->records[i]);
    }
    blocks_unload(block);
    return has_room;
}

static void step(void *context)
{
    struct renewal *renewal = context;
    struct instance *instance = renewal->backlog->instance;
    GArray *ids = renewal->queue_ids;
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    bool has_room = true;
    if (!renewal->may_release(renewal->context))
        g_array_set_size(ids, 0);
    while (ids->len > 0 && has_room && clock_steady_us() < deadline_us) {
        renewal->after.queue_id = g_array_index(ids, int64_t, ids->len - 1);
        struct queue *queue = backlog_find_queue(renewal->backlog, renewal->after.queue_id);
        int64_t before_ms = queue ? renew_before_ms(instance, queue) : ABSENT;
        struct block block;
        if (before_ms == ABSENT || !blocks_next(instance->db, renewal->after, &block) ||
            block.key.due_ms >= before_ms) {
            g_array_set_size(ids, ids->len - 1);
            renewal->after = block_key_before(0, INT64_MIN, 0);
            continue;
        }
        has_room = renew_block(renewal, queue, &block,
                               before_ms == NEVER ? queue->log->claimed_below : OFFSET_LIMIT);
        if (has_room)
            renewal->after = block.key;
    }
    if (instance_check_store(instance) != 0)
        g_array_set_size(ids, 0);
    if (ids->len > 0)
        task_after(&renewal->step, has_room ? 0 : WINDOW_WAIT_MS);
}

void renewal_sweep(struct renewal *renewal)
{
    if (renewal->queue_ids->len > 0)
        return;
    g_array_unref(renewal->queue_ids);
    renewal->queue_ids = backlog_listed_queues(renewal->backlog);
    renewal->after = block_key_before(0, INT64_MIN, 0);
    task_soon(&renewal->step);
}

struct renewal *renewal_new(struct backlog *backlog, struct deliveries *deliveries,
                            bool (*may_release)(void *context), void *context)
{
    struct renewal *renewal = g_new(struct renewal, 1);
    *renewal = (struct renewal){ backlog, deliveries, may_release, context,
                                 g_array_new(FALSE, FALSE, sizeof(int64_t)) };
    task_init(&renewal->step, step, renewal);
    return renewal;
}

void renewal_free(struct renewal *renewal)
{
    task_stop(&renewal->step);
    g_array_unref(renewal->queue_ids);
    g_free(renewal);
}
