#include "retry/waiting_change.h"

#include "cluster/decisions.h"
#include "retry/overflow.h"

/* Going on in Kafka after a stop takes a round trip, so more of those are taken at a time. */
enum { CANCELLATIONS_MAX = 512, OVERFLOWED_MAX = 4096, POLL_MS = 5, WRITE_MS = 15000 };

/* The record cannot be sent until its cancellation has been read back, or has failed. */
struct cancellation {
    struct waiting_change *change;
    struct in_flight *in_flight; /* NULL if something else has it. */
    struct log *log;
    int64_t offset;
    bool has_left;
};

static void on_cancelled(void *context, const char *problem)
{
    g_autofree struct cancellation *cancellation = context;
    struct waiting_change *change = cancellation->change;
    struct in_flight *in_flight = cancellation->in_flight;
    if (in_flight)
        offset_set_remove(&cancellation->log->cancelling, cancellation->offset,
                          cancellation->offset + 1);
    if (in_flight && problem)
        deliveries_finish(in_flight, false);
    else if (in_flight)
        deliveries_cancel(in_flight);
    if (problem)
        error_format(&change->problem, "%s", problem);
    change->changed += !problem && !cancellation->has_left;
    if (--change->cancellations == 0)
        task_soon(&change->step);
}

/* One that is on its way gets its cancellation too, so that it is not tried again if that fails. */
static const char *cancel(struct waiting_change *change, const struct found *found)
{
    struct log *log = found->queue->log;
    int64_t offset = found->rank.offset;
    bool is_taken = offset_set_has(&log->in_flight, offset);
    bool has_left = is_taken && !offset_set_has(&log->cancelling, offset);
    struct cancellation *cancellation = g_new(struct cancellation, 1);
    *cancellation = (struct cancellation){ change, NULL, log, offset, has_left };
    if (!is_taken) {
        cancellation->in_flight =
            deliveries_reserve(change->retry->deliveries, found->queue, found->span, offset, 0);
        offset_set_add(&log->cancelling, offset, offset + 1);
    }
    change->cancellations++;
    change->left += has_left;
    const struct record_location where = { found->topic, found->partition, offset,
                                           MAX(found->timestamp_ms, 0) };
    g_autofree char *name = decision_attempt_name(found->wrapper);
    decisions_make(change->retry->backlog->instance->decisions, DECISION_CANCEL, name,
                   decision_new("cancelled", change->by, change->now_ms, &where), on_cancelled,
                   cancellation);
    return has_left ? "left" : "cancelled";
}

static const char *release(struct waiting_change *change, const struct found *found)
{
    bool is_early = found->rank.due_ms > change->now_ms, is_paused = found->queue->route->is_paused;
    if (is_early) {
        progress_make_due(change->retry->progress, found->queue->log, found->rank.offset);
        backlog_touch(change->retry->backlog, found->span);
    }
    change->changed += is_early;
    change->paused += is_paused;
    return is_paused ? "paused" : is_early ? "released" : "due";
}

static bool visit(void *context, const struct found *found)
{
    struct waiting_change *change = context;
    const char *outcome = "waiting";
    change->matched++;
    if (change->is_dry_run)
        search_cover(change->snapshot, found->rank);
    else
        outcome = (change->is_cancel ? cancel : release)(change, found);
    if (found->has_overflowed && !change->is_dry_run)
        g_hash_table_add(change->overflowing,
                         g_memdup2(&found->queue->id, sizeof found->queue->id));
    if (json_array_size(change->items) < CHANGE_ITEMS_MAX)
        json_array_append_new(
            change->items,
            json_pack("{s:o, s:s}", "id", json_text(found->wrapper->id), "outcome", outcome));
    return change->cancellations < (found->has_overflowed ? OVERFLOWED_MAX : CANCELLATIONS_MAX);
}

/* What is left in Kafka is counted again, and what has reached the store meanwhile is settled. */
static gboolean review_overflow(void *id, void *same, void *context)
{
    struct retry *retry = context;
    struct queue *queue = backlog_find_queue(retry->backlog, *(int64_t *)id);
    if (queue) {
        queue->overflow_changes++;
        backlog_review(retry->backlog, queue->log);
        overflow_wake(retry->overflow);
    }
    return TRUE;
}

/* Returns whether the broker has all that was made due, or has had its time. */
static bool is_written(struct waiting_change *change)
{
    struct progress *progress = change->retry->progress;
    if (change->is_cancel || change->changed == 0)
        return true;
    if (change->ticket == 0) {
        change->ticket = progress_ask(progress);
        change->deadline_ms = clock_steady_ms() + WRITE_MS;
    }
    if (progress_is_written(progress, change->ticket) && !progress_problem(progress))
        return true;
    if (!progress_is_written(progress, change->ticket) && clock_steady_ms() < change->deadline_ms)
        return false;
    error_format(&change->problem, "the progress topic has not taken it, so they are due on this "
                                   "instance, but a takeover would undo that");
    return true;
}

static void search_on(struct waiting_change *change)
{
    struct instance *instance = change->retry->backlog->instance;
    change->is_searched = search_step(&change->search);
    if (db_check(instance->db, &change->problem) != 0)
        instance_store_failed(instance, &change->problem);
    else if (*change->search.problem.text)
        change->problem = change->search.problem;
}

static void step(void *context)
{
    struct waiting_change *change = context;
    struct backlog *backlog = change->retry->backlog;
    if (change->cancellations > 0)
        return;
    if (backlog->instance->is_stopping && !change->is_searched)
        error_format(&change->problem, "retryd is stopping");

    /* The blocks are settled as it goes, so that lists and counts agree with the answer. */
    bool is_settled = change->is_dry_run || backlog_settle(backlog) == 0;
    if (!change->is_searched && !*change->problem.text) {
        search_on(change);
        task_after(&change->step, change->is_searched ? 0 : change->search.wait_ms);
        return;
    }
    search_clear(&change->search);
    g_hash_table_foreach_remove(change->overflowing, review_overflow, change->retry);
    if ((is_settled || change->ticket > 0) && is_written(change))
        change->on_done(change->context);
    else
        task_after(&change->step, is_settled ? POLL_MS : 0);
}

void waiting_change_start(struct waiting_change *change, struct retry *retry)
{
    change->retry = retry;
    change->now_ms = instance_now_ms(retry->backlog->instance);
    change->search.after = RANK_FIRST;
    change->search.before = RANK_LAST;
    change->search.visit = visit;
    change->search.context = change;
    change->items = json_array();
    change->overflowing = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    change->snapshot = change->is_dry_run ? json_object() : NULL;
    search_start(&change->search, retry->intake);
    task_init(&change->step, step, change);
    task_soon(&change->step);
}

void waiting_change_clear(void *pointer)
{
    struct waiting_change *change = pointer;
    if (change->retry)
        task_stop(&change->step);
    search_clear(&change->search);
    g_clear_pointer(&change->overflowing, g_hash_table_unref);
    json_decref(change->items);
    json_decref(change->snapshot);
}
