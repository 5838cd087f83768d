#include "retry/retry.h"

#include "retry/copies.h"
#include "retry/log_ends.h"
#include "retry/overflow.h"
#include "retry/schedules.h"
#include "retry/unassigned.h"

static void on_waiting(void *retry, struct queue *queue, int64_t due_ms, int64_t offset)
{
    release_note(((struct retry *)retry)->release, queue, due_ms, offset);
}

static void on_room(void *retry, struct route *route)
{
    release_wake(((struct retry *)retry)->release, route);
}

static void on_overflowed(void *retry)
{
    overflow_wake(((struct retry *)retry)->overflow);
}

static void on_change(void *context)
{
    struct retry *retry = context;
    release_sweep(retry->release);
    overflow_wake(retry->overflow);
    if (retry->on_change)
        retry->on_change(retry->context);
}

/* Gates, keys and schedules are made from the records, whether those come from Kafka or not. */
static void on_found(void *context, struct queue *queue, struct block *block)
{
    struct retry *retry = context;
    struct route *route = queue->route;
    bool is_gated = route->name.traits & ROUTE_GATED;
    bool is_ordered = route->name.traits & ROUTE_ORDERED;
    bool is_scheduled = route->name.traits & ROUTE_SCHEDULED;
    if ((!is_ordered && route->gate) || !blocks_load(retry->backlog->instance->db, block))
        return;
    for (size_t i = 0; i < block->count; i++) {
        const struct block_record *record = &block->records[i];
        struct wrapper wrapper;
        if (wrapper_decode(&wrapper, record->wrapper, &(struct error){ "" }) == 0) {
            if (is_gated)
                outages_note(retry->outages, route, &wrapper, record->timestamp_ms);
            if (is_scheduled && !offset_set_has(&queue->log->account.done, record->offset))
                schedules_note(retry->backlog, retry->progress, queue, wrapper.schedule_id,
                               record->offset, block->key.due_ms);
            if (is_ordered)
                followers_note(retry->followers, queue, block->key.due_ms, record, &wrapper);
        }
        wrapper_clear(&wrapper);
    }
    blocks_unload(block);
}

static void on_indexed(void *context)
{
    struct retry *retry = context;
    intake_resume(retry->intake);
    on_change(retry);
}

static void on_heard(void *retry, struct log *log, const struct progress_entry *entry,
                     int64_t at_ms)
{
    copies_hear(log, entry, at_ms);
}

static void on_caught_up(void *retry)
{
    group_proceed(((struct retry *)retry)->group);
}

static void needs_current(void *retry, struct log *log)
{
    log_ends_ask(((struct retry *)retry)->log_ends, log);
}

static void on_current(void *retry, struct log *log)
{
    for (guint i = 0; i < log->queues->len; i++) {
        const struct queue *queue = log->queues->pdata[i];
        if (queue->route->name.traits & ROUTE_SCHEDULED)
            on_room(retry, queue->route);
    }
}

static bool may_release(void *retry)
{
    return group_may_release(((struct retry *)retry)->group);
}

struct retry *retry_open(struct instance *instance, struct error *err)
{
    static const struct backlog_events backlog_events = { on_waiting, on_found, on_indexed };
    static const struct progress_events progress_events = { on_heard, on_caught_up };
    static const struct delivery_events delivery_events = { on_waiting, on_room };
    static const struct release_events release_events = { may_release, needs_current };
    static const struct intake_events intake_events = { on_change, on_overflowed };

    struct retry *retry = g_new0(struct retry, 1);
    retry->routes = routes_new(instance);
    retry->backlog = backlog_open(instance, retry->routes, &backlog_events, retry);
    retry->progress = progress_new(retry->backlog, &progress_events, retry);
    retry->deliveries = deliveries_new(retry->backlog, retry->progress, &delivery_events, retry);
    retry->release =
        release_new(retry->backlog, retry->progress, retry->deliveries, &release_events, retry);
    retry->outages = outages_new(retry->backlog, on_room, retry);
    retry->followers =
        followers_new(retry->backlog, retry->progress, retry->deliveries, may_release, retry);
    retry->renewal = renewal_new(retry->backlog, retry->deliveries, may_release, retry);
    retry->intake = intake_new(retry->backlog, retry->progress, retry->outages, retry->followers,
                               &intake_events, retry);
    retry->overflow = overflow_new(retry->intake);
    retry->log_ends = log_ends_new(retry->intake, on_current, retry);
    retry->group =
        group_open(retry->intake, retry->progress, retry->deliveries, on_change, retry, err);
    retry->unassigned = unassigned_new(retry->intake, retry->group);
    if (retry->group)
        return retry;
    retry_close(retry);
    return NULL;
}

void retry_close(struct retry *retry)
{
    if (!retry)
        return;
    unassigned_free(retry->unassigned);
    group_close(retry->group);
    log_ends_free(retry->log_ends);
    overflow_free(retry->overflow);
    intake_free(retry->intake);
    renewal_free(retry->renewal);
    followers_free(retry->followers);
    outages_free(retry->outages);
    release_free(retry->release);
    deliveries_free(retry->deliveries);
    progress_free(retry->progress);
    backlog_close(retry->backlog);
    routes_free(retry->routes);
    g_free(retry);
}

void retry_start(struct retry *retry)
{
    progress_start(retry->progress);
    group_join(retry->group);
}

void retry_sweep(struct retry *retry)
{
    backlog_sweep(retry->backlog);
    routes_sweep(retry->routes);
    progress_sweep(retry->progress);
    group_sweep(retry->group);
    unassigned_sweep(retry->unassigned);
    renewal_sweep(retry->renewal);
    on_change(retry);
}

void retry_reload(struct retry *retry)
{
    routes_reload(retry->routes);
    for (guint i = 0; i < retry->routes->all->len; i++)
        release_wake(retry->release, retry->routes->all->pdata[i]);
    group_proceed(retry->group);
}

void retry_reload_pause(struct retry *retry, const char *name)
{
    routes_reload_pause(retry->routes, name, on_room, retry);
}
