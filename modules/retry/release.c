#include "retry/release.h"

#include "retry/copies.h"

enum {
    TURN_RECORDS = 256,
    UNSETTLED_MAX = 20000, /* Blocks. Sending must not outrun their removal for long. */
    BACKOFF_MS = 1000,
    RECHECK_MS = 100,
    ANSWER_MS = 5, /* Between looks for an answer of the broker. */
};

struct release {
    struct instance *instance;
    struct backlog *backlog;
    const struct progress *progress;
    struct deliveries *deliveries;
    const struct release_events *events;
    void *context;
    struct task run;
    int64_t wake_ms; /* When `run` is set for. */
    guint next_route;
};

/* What a queue may send in one go. */
struct turn {
    int64_t until_ms, now_us;
    int left;
    enum target_verdict verdict;
    struct error cause;
    bool has_failed;
};

static void wake_at(struct release *release, struct route *route, int64_t at_ms)
{
    route->wake_ms = MIN(route->wake_ms, at_ms);
    if (at_ms < release->wake_ms && !route->is_paused) {
        release->wake_ms = 0;
        task_soon(&release->run);
    }
}

void release_wake(struct release *release, struct route *route)
{
    wake_at(release, route, 0);
}

void release_note(struct release *release, struct queue *queue, int64_t due_ms, int64_t offset)
{
    if (queue->route->name.traits & ROUTE_FOLLOWERS)
        return;
    struct block_key *cursor = &queue->cursor;
    if (due_ms < cursor->due_ms || (due_ms == cursor->due_ms && offset <= cursor->offset))
        *cursor = block_key_before(queue->id, due_ms, offset);
    queue->next_due_ms = MIN(queue->next_due_ms, due_ms);
    wake_at(release, queue->route, due_ms);
}

/* How long its rate and its gate hold it back. */
static int64_t wait_ms(const struct route *route, int64_t now_us)
{
    int64_t gate_ms = route->gate ? gate_wait_ms(route->gate, now_us / 1000) : 0;
    return MAX(route_pace_wait_ms(route, now_us), gate_ms);
}

static bool may_send_more(const struct release *release, const struct route *route,
                          const struct turn *turn)
{
    return deliveries_have_room(release->deliveries, route) && wait_ms(route, turn->now_us) == 0;
}

/* Every sweep tries these again. */
static bool was_refused(const struct log *log, int64_t offset)
{
    return offset_set_has(&log->stuck, offset) || offset_set_has(&log->declined, offset);
}

/* Returns whether it has gone through the whole block. */
static bool send_block(struct release *release, struct queue *queue, struct block *block,
                       struct turn *turn)
{
    const struct log *log = queue->log;
    bool has_done = false;
    size_t i = 0;
    for (; i < block->count; i++) {
        int64_t offset = block->records[i].offset;
        bool is_done = offset_set_has(&log->account.done, offset);
        has_done |= is_done;
        if (is_done || offset_set_has(&log->in_flight, offset) ||
            offset_set_has(&log->resting, offset) || !copies_may_send(log, offset))
            continue;
        if (!may_send_more(release, queue->route, turn))
            break;

        /* Those could use up the whole rate, so they count only once they are delivered. */
        if (!was_refused(log, offset))
            route_pace_take(queue->route, turn->now_us);
        turn->has_failed = (!block->loaded && !blocks_load(release->instance->db, block)) ||
                           !deliveries_send(release->deliveries, queue, block, &block->records[i],
                                            turn->verdict, turn->cause.text);
        if (turn->has_failed)
            break;
    }
    blocks_unload(block);
    if (has_done)
        backlog_touch(release->backlog, block_span_of(block));
    turn->left -= (int)block->count;
    return i == block->count;
}

static void take_turn(struct release *release, struct queue *queue, struct turn *turn)
{
    struct block block;
    int64_t next_due_ms = NEVER;
    db_begin(release->instance->db);
    while (blocks_next(release->instance->db, queue->cursor, &block)) {
        if (block.key.due_ms > turn->until_ms || turn->left <= 0 ||
            !send_block(release, queue, &block, turn)) {
            next_due_ms = block.key.due_ms;
            break;
        }
        queue->cursor = block.key;
    }
    queue->next_due_ms = next_due_ms;
    if (backlog_commit(release->backlog) != 0 || turn->has_failed) {
        release_note(release, queue, INT64_MIN, 0);
        queue->route->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
    }
}

/* Up to when the queue's records may go. A last copy has no partition to bring its cancel. */
static int64_t clear_until_ms(const struct queue *queue, int64_t now_ms)
{
    bool may_be_cancelled = (queue->route->name.traits & ROUTE_SCHEDULED) && queue->log->is_owned;
    return may_be_cancelled ? MIN(queue->log->current_ms, now_ms) : now_ms;
}

/* The queue that is due first, and when the next of the others is. */
static struct queue *first_queue(const struct release *release, const struct route *route,
                                 int64_t now_ms, int64_t *second_due_ms)
{
    struct queue *first = NULL;
    *second_due_ms = NEVER;
    for (struct queue *queue = route->queues; queue; queue = queue->next) {
        if (!copies_may_send_any(queue->log))
            continue;
        if (queue->next_due_ms <= now_ms && queue->next_due_ms > clear_until_ms(queue, now_ms)) {
            release->events->needs_current(release->context, queue->log);
            continue;
        }
        if (first)
            *second_due_ms = MIN(*second_due_ms, MAX(first->next_due_ms, queue->next_due_ms));
        if (!first || queue->next_due_ms < first->next_due_ms)
            first = queue;
    }
    return first;
}

/* Gives the route a turn, and returns when it should have the next. */
static int64_t serve(struct release *release, struct route *route, int64_t now_ms)
{
    int64_t second_due_ms = 0, now_us = clock_steady_us();
    struct queue *queue =
        route->is_paused ? NULL : first_queue(release, route, now_ms, &second_due_ms);
    deliveries_age_window(route, now_us);
    route->is_window_full = false;
    if (!queue || queue->next_due_ms > now_ms)
        return queue ? queue->next_due_ms : NEVER;

    int64_t backoff_ms = route->backoff_until_ms - now_us / 1000;
    int64_t pace_ms = wait_ms(route, now_us);
    if (backoff_ms > 0 || pace_ms > 0)
        return now_ms + MAX(backoff_ms, pace_ms);

    /* A pace makes the order visible, so it is kept across queues then. */
    struct turn turn;
    turn.until_ms = route_rate_per_s(route) > 0 ? MIN(now_ms, second_due_ms) : now_ms;
    turn.until_ms = MIN(turn.until_ms, clear_until_ms(queue, now_ms));
    turn.now_us = now_us;
    turn.left = TURN_RECORDS;
    turn.has_failed = false;
    turn.verdict = route->target ? target_judge(route->target, &turn.cause) : TARGET_SEND;
    route->is_window_full = !deliveries_have_room(release->deliveries, route);
    if (turn.verdict == TARGET_WAIT && route->target->profile == TARGET_UNKNOWN &&
        route->target->is_asking && queue->next_due_ms > now_ms - RECHECK_MS)
        return now_ms + ANSWER_MS;
    if (turn.verdict == TARGET_WAIT || route->is_window_full)
        return now_ms + RECHECK_MS;
    take_turn(release, queue, &turn);
    return now_ms;
}

static void run(void *context)
{
    struct release *release = context;
    const struct routes *routes = release->backlog->routes;
    release->wake_ms = NEVER;
    if (!routes->knows_pauses || !release->events->may_release(release->context))
        return;
    if (progress_is_lagging(release->progress)) {
        release->wake_ms = 0;
        task_after(&release->run, ANSWER_MS);
        return;
    }

    /* It starts behind the last route that sent, so that routes that share a rate take turns. */
    int64_t deadline_us = clock_steady_us() + SLICE_US, now_ms = instance_now_ms(release->instance);
    bool is_behind = backlog_unsettled(release->backlog) > UNSETTLED_MAX;
    int64_t wake_ms = is_behind ? now_ms : NEVER;
    for (guint i = 0, first = release->next_route; i < routes->all->len && !is_behind; i++) {
        guint index = (first + i) % routes->all->len;
        struct route *route = routes->all->pdata[index];
        if (route->wake_ms <= now_ms) {
            if (clock_steady_us() > deadline_us) {
                release->next_route = index;
                wake_ms = now_ms;
                break;
            }
            route->wake_ms = serve(release, route, now_ms);
            if (route->wake_ms == now_ms)
                release->next_route = index + 1;
        }
        wake_ms = MIN(wake_ms, route->wake_ms);
    }

    release->wake_ms = wake_ms;
    if (wake_ms <= now_ms)
        task_soon(&release->run);
    else if (wake_ms != NEVER)
        task_after(&release->run, wake_ms - instance_now_ms(release->instance));
}

/* Starting over in the middle of a round could keep the window full for those behind them. */
static bool is_trying_refused(const struct log *log)
{
    for (int64_t offset = 0; (offset = offset_set_next(&log->in_flight, offset)) != OFFSET_LIMIT;
         offset++) {
        if (was_refused(log, offset))
            return true;
    }
    return false;
}

void release_sweep(struct release *release)
{
    const GPtrArray *logs = release->backlog->logs;
    for (guint i = 0; i < logs->len; i++) {
        struct log *log = logs->pdata[i];
        if (!is_trying_refused(log))
            offset_set_clear(&log->resting);
        if (!log_is_listed(log)) {
            offset_set_clear(&log->stuck);
            offset_set_clear(&log->declined);
            offset_set_clear(&log->timed);
        }
        for (guint q = 0; copies_may_send_any(log) && q < log->queues->len; q++) {
            struct queue *queue = log->queues->pdata[q];
            if (queue->saved.count > 0)
                release_note(release, queue, INT64_MIN, 0);
        }
    }
    task_soon(&release->run);
}

int64_t release_stuck_count(const struct release *release)
{
    const GPtrArray *logs = release->backlog->logs;
    int64_t count = 0;
    for (guint i = 0; i < logs->len; i++) {
        const struct log *log = logs->pdata[i];
        const struct offset_set *done = &log->account.done;
        for (int64_t offset = 0; log_is_listed(log); offset++, count++) {
            offset = offset_set_next_without(&log->stuck, done, offset);
            if (offset == OFFSET_LIMIT)
                break;
        }
    }
    return count;
}

struct release *release_new(struct backlog *backlog, const struct progress *progress,
                            struct deliveries *deliveries, const struct release_events *events,
                            void *context)
{
    struct release *release = g_new(struct release, 1);
    *release = (struct release){ backlog->instance, backlog,         progress, deliveries, events,
                                 context,           .wake_ms = NEVER };
    task_init(&release->run, run, release);
    return release;
}

void release_free(struct release *release)
{
    task_stop(&release->run);
    g_free(release);
}
