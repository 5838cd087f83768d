#include "retry/copies.h"

#include "base/log.h"

enum {
    /* A new owner commits well within this. After it, the topic counts as deleted. */
    COMMIT_GRACE_MS = 5000,
    CLAIM_RENEW_MS = 4000,
    CLAIM_LIFE_MS = 15000,
    CLAIM_WAIT_MS = 300, /* For a junior to hear of it, and to tell what it has sent. */
    CLAIM_RUNS_MAX = 1000,
};

struct senior {
    int64_t writer, heard_ms;
    struct offset_set holds;
};

static int64_t first_waiting(const struct log *log, int64_t from)
{
    return offset_set_next_without(&log->stored, &log->account.done, from);
}

bool copies_are_kept(const struct log *log)
{
    return !log->is_owned && log->phase != LOG_DROPPING && log->queues->len > 0;
}

void copies_judge(struct backlog *backlog, struct log *log, const struct checkpoint *checkpoint)
{
    if (checkpoint->writer == 0) {
        if (log->uncommitted_since_ms == 0)
            log->uncommitted_since_ms = clock_steady_ms();
        if (clock_steady_ms() - log->uncommitted_since_ms >= COMMIT_GRACE_MS)
            log_replace(log);
        return;
    }
    log->uncommitted_since_ms = 0;
    bool is_same = checkpoint->lineage == log->account.lineage;
    log->is_replaced = false;
    if (!is_same || log->is_refuted)
        log_replace(log);
    if (!is_same)
        return;

    if (checkpoint_merge(checkpoint, &log->account, instance_now_ms(backlog->instance)))
        backlog_review(backlog, log);
    if (log->phase == LOG_INDEXED && checkpoint->writer != log->writer &&
        first_waiting(log, 0) >= log_last_copies_below(log) &&
        first_waiting(log, checkpoint->read) == OFFSET_LIMIT)
        backlog_drop(backlog, log);
}

static void senior_clear(void *senior)
{
    offset_set_clear(&((struct senior *)senior)->holds);
}

/* Forgets this writer's claim, and those that were last heard before a time. */
static bool forget_seniors(struct log *log, int64_t writer, int64_t before_ms)
{
    bool has_forgotten = false;
    for (guint i = log->seniors ? log->seniors->len : 0; i-- > 0;) {
        const struct senior *senior = &g_array_index(log->seniors, struct senior, i);
        if (senior->writer == writer || senior->heard_ms < before_ms) {
            g_array_remove_index_fast(log->seniors, i);
            has_forgotten = true;
        }
    }
    return has_forgotten;
}

void copies_hear(struct log *log, const struct progress_entry *entry, int64_t at_ms)
{
    forget_seniors(log, entry->writer, at_ms - CLAIM_LIFE_MS);
    if (entry->writer > log->writer || offset_set_is_empty(&entry->holds))
        return;
    if (!log->seniors) {
        log->seniors = g_array_new(FALSE, FALSE, sizeof(struct senior));
        g_array_set_clear_func(log->seniors, senior_clear);
    }
    struct senior senior = { entry->writer, at_ms };
    offset_set_merge(&senior.holds, &entry->holds);
    g_array_append_val(log->seniors, senior);
}

/* With what is done filled in, a claim is a few ranges. One that is cut short only adds repeats. */
static void write_claim(struct log *log, int64_t below)
{
    struct offset_set all = { 0 };
    offset_set_merge(&all, &log->stored);
    offset_set_merge(&all, &log->account.done);
    offset_set_remove(&all, below, OFFSET_LIMIT);
    offset_set_remove(&all, 0, first_waiting(log, 0));
    struct offset_set first = offset_set_part(&all, 0, CLAIM_RUNS_MAX);
    offset_set_clear(&log->holds);
    offset_set_merge(&log->holds, &first);
    offset_set_clear(&all);
}

/* Returns whether the claim has just come to count. */
static bool tend_claim(struct progress *progress, struct log *log, int64_t below)
{
    int64_t now_ms = clock_steady_ms();
    if (below != log->claimed_below || now_ms - log->claimed_ms > CLAIM_LIFE_MS) {
        if (log->claimed_below == 0)
            log_warn("the store may have the last copies of records from %s [%d], so they are "
                     "delivered from here unless another instance has them too",
                     log->account.topic, log->account.partition);
        write_claim(log, below);
        progress_note(progress, log);
        log->claimed_below = below;
        log->claimed_ms = now_ms;
        log->claim_ticket = progress_ask(progress);
        log->claim_ready_ms = NEVER;
    } else if (now_ms - log->claimed_ms >= CLAIM_RENEW_MS) {
        log->claimed_ms = now_ms;
        progress_note(progress, log);
    }

    if (log->claim_ready_ms == NEVER && progress_has_caught_up(progress, log->claim_ticket))
        log->claim_ready_ms = now_ms + CLAIM_WAIT_MS;
    if (log->claim_ready_ms == 0 || log->claim_ready_ms > now_ms)
        return false;
    log->claim_ready_ms = 0;
    return true;
}

bool copies_tick(struct backlog *backlog, struct progress *progress)
{
    bool may_send_more = false;
    int64_t lapsed_ms = instance_now_ms(backlog->instance) - CLAIM_LIFE_MS;
    for (guint i = 0; i < backlog->logs->len; i++) {
        struct log *log = backlog->logs->pdata[i];
        int64_t below = log_last_copies_below(log);
        may_send_more |= forget_seniors(log, 0, lapsed_ms);
        if (below > 0 && log->phase == LOG_INDEXED && first_waiting(log, 0) < below) {
            may_send_more |= tend_claim(progress, log, below);
        } else if (log->claimed_below > 0) {
            log->claimed_below = 0;
            offset_set_clear(&log->holds);
            progress_note(progress, log);
        }
    }
    return may_send_more;
}

static bool has_claim(const struct log *log)
{
    return log->claimed_below > 0 && log->claim_ready_ms == 0;
}

bool copies_may_send_any(const struct log *log)
{
    return log->phase == LOG_INDEXED && !log->awaits_marks && (log->is_owned || has_claim(log));
}

bool copies_may_send(const struct log *log, int64_t offset)
{
    if (offset >= log_last_copies_below(log))
        return log->is_owned;
    for (guint i = 0; log->seniors && i < log->seniors->len; i++) {
        if (offset_set_has(&g_array_index(log->seniors, struct senior, i).holds, offset))
            return false;
    }
    return has_claim(log) && offset < log->claimed_below;
}
