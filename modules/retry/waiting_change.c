#include "retry/waiting_change.h"

#include "cluster/decisions.h"

enum { CANCELLATIONS_MAX = 512, POLL_MS = 5, WRITE_MS = 15000 };

/* The record cannot be sent until its cancellation has been read back, or has failed. */
struct cancellation {
    struct waiting_change *change;
    struct in_flight *in_flight;
};

static void on_cancelled(void *context, const char *problem)
{
    g_autofree struct cancellation *cancellation = context;
    struct waiting_change *change = cancellation->change;
    if (problem) {
        deliveries_finish(cancellation->in_flight, false);
        error_format(&change->problem, "%s", problem);
    } else {
        deliveries_cancel(cancellation->in_flight);
    }
    change->changed += !problem;
    if (--change->cancellations == 0)
        task_soon(&change->step);
}

static void cancel(struct waiting_change *change, const struct found *found)
{
    if (offset_set_has(&found->queue->log->in_flight, found->rank.offset))
        return;
    struct cancellation *cancellation = g_new(struct cancellation, 1);
    *cancellation =
        (struct cancellation){ change, deliveries_reserve(change->retry->deliveries, found->queue,
                                                          found->span, found->rank.offset, 0) };
    change->cancellations++;
    const struct record_location where = { found->topic, found->partition, found->rank.offset,
                                           MAX(found->timestamp_ms, 0) };
    g_autofree char *name = decision_attempt_name(found->wrapper);
    decisions_make(change->retry->backlog->instance->decisions, DECISION_CANCEL, name,
                   decision_new("cancelled", change->by, change->now_ms, &where), on_cancelled,
                   cancellation);
}

static bool visit(void *context, const struct found *found)
{
    struct waiting_change *change = context;
    change->matched++;
    if (change->is_dry_run) {
        search_cover(change->snapshot, found->rank);
        return true;
    }
    if (change->is_cancel) {
        cancel(change, found);
    } else if (found->rank.due_ms > change->now_ms) {
        progress_make_due(change->retry->progress, found->queue->log, found->rank.offset);
        backlog_touch(change->retry->backlog, found->span);
        change->changed++;
    }
    return change->cancellations < CANCELLATIONS_MAX;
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

static void step(void *context)
{
    struct waiting_change *change = context;
    struct backlog *backlog = change->retry->backlog;
    if (backlog->instance->is_stopping && !change->is_searched)
        error_format(&change->problem, "retryd is stopping");

    /* The blocks are settled as it goes, so that lists and counts agree with the answer. */
    bool is_settled = change->is_dry_run || backlog_settle(backlog) == 0;
    if (!change->is_searched && !*change->problem.text) {
        change->is_searched = search_step(&change->search);
        if (db_check(backlog->instance->db, &change->problem) != 0)
            instance_store_failed(backlog->instance, &change->problem);
        if (change->cancellations == 0)
            task_soon(&change->step);
    } else if ((is_settled || change->ticket > 0) && is_written(change)) {
        change->on_done(change->context);
    } else {
        task_after(&change->step, is_settled ? POLL_MS : 0);
    }
}

void waiting_change_start(struct waiting_change *change, struct retry *retry)
{
    change->retry = retry;
    change->now_ms = instance_now_ms(retry->backlog->instance);
    change->search = (struct search){ change->search.filter,  RANK_FIRST, RANK_LAST, visit, change,
                                      change->search.snapshot };
    change->snapshot = change->is_dry_run ? json_object() : NULL;
    search_start(&change->search, retry->backlog);
    task_init(&change->step, step, change);
    task_soon(&change->step);
}

void waiting_change_clear(void *pointer)
{
    struct waiting_change *change = pointer;
    if (change->retry)
        task_stop(&change->step);
    search_clear(&change->search);
    json_decref(change->snapshot);
}
