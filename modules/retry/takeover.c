#include "retry/takeover.h"

#include <inttypes.h>

#include "base/log.h"

static struct log *likeliest_log(const struct backlog *backlog, const struct reader *reader)
{
    struct log *best = NULL;
    for (guint i = 0; i < backlog->logs->len; i++) {
        struct log *log = backlog->logs->pdata[i];
        if (log_is(log, reader->topic, reader->partition) && !log->is_refuted &&
            log->account.witness.offset >= 0 && (!best || log->heard_ms > best->heard_ms))
            best = log;
    }
    return best;
}

static struct log *new_log(struct backlog *backlog, const struct reader *reader)
{
    return backlog_log(backlog, reader->topic, reader->partition, random_id());
}

static void own(struct backlog *backlog, struct partition *partition, struct log *log)
{
    partition->log = log;
    partition->is_reading = partition->is_proved = false;
    partition->committed_changes = -1;
    if (log->account.adopted_at_ms == NEVER)
        log->account.adopted_at_ms = instance_now_ms(backlog->instance);
    log->is_owned = log->was_owned = log->needs_whole = true;
    log->is_replaced = false;
    log->uncommitted_since_ms = 0;
    log->awaits_marks = partition->inherited.marks && log->queues->len > 0;
    backlog_keep(backlog, log);
    backlog_review(backlog, log);
}

void takeover_begin(struct backlog *backlog, struct partition *partition,
                    struct checkpoint *checkpoint)
{
    const struct reader *reader = &partition->reader;
    struct log *log = checkpoint->writer != 0 ? backlog_log(backlog, reader->topic,
                                                            reader->partition, checkpoint->lineage)
                                              : NULL;
    bool is_named = log && !log->is_refuted;
    if (!is_named) {
        log = likeliest_log(backlog, reader);
        checkpoint_clear(checkpoint);
    }
    bool is_bare = !log && checkpoint->writer == 0;
    if (!log)
        log = new_log(backlog, reader);
    if (is_named || (is_bare && checkpoint->offset > 0))
        checkpoint_merge(checkpoint, &log->account, instance_now_ms(backlog->instance));
    partition->inherited = *checkpoint;
    own(backlog, partition, log);
}

void takeover_again(struct backlog *backlog, struct partition *partition)
{
    struct log *old = partition->log;
    takeover_end(partition);
    old->is_refuted = true;
    old->was_owned = false;
    log_replace(old);

    struct log *log = likeliest_log(backlog, &partition->reader);
    if (!log) {
        log = new_log(backlog, &partition->reader);
        log->account.adopted_at_ms = old->account.adopted_at_ms;
    }
    own(backlog, partition, log);
}

void takeover_end(struct partition *partition)
{
    checkpoint_clear(&partition->inherited);
    if (partition->log)
        partition->log->is_owned = partition->log->awaits_marks = false;
}

struct read_position takeover_position(const struct partition *partition)
{
    const struct log *log = partition->log;
    const struct account *account = &log->account;
    int64_t next = partition->inherited.marks
                       ? account_lowest_waiting(account)
                       : offset_set_next_in_neither(&account->done, &log->stored,
                                                    MAX(account->kept_from, log->read));
    return (struct read_position){ next, account->witness };
}

void takeover_pass_gap(struct progress *progress, struct log *log, int64_t from, int64_t to,
                       int64_t low_offset)
{
    struct account *account = &log->account;
    int64_t low = MIN(low_offset, to);
    from = offset_set_next_in_neither(&account->done, &log->stored, MAX(from, account->kept_from));
    if (from < low && account->end > 0) {
        log_error("%s [%d] no longer has offsets %" PRId64 " to %" PRId64 "; whichever store still "
                  "has them delivers them. Its retention must outlast max_delay and an outage",
                  account->topic, account->partition, from, low - 1);
        account->kept_from = from = low;
        progress_note(progress, log);
    }

    /* What the store has of a compacted topic is still delivered. */
    while ((from = offset_set_next_in_neither(&account->done, &log->stored, from)) < to) {
        int64_t stored = offset_set_next(&log->stored, from);
        progress_finish(progress, log, from, MIN(stored, to));
        from = MIN(stored, to);
    }
}

struct checkpoint takeover_checkpoint(const struct partition *partition)
{
    const struct log *log = partition->log;
    const struct account *account = &log->account;
    int64_t read = log->read;
    for (guint i = 0; i < log->queues->len; i++) {
        const struct queue *queue = log->queues->pdata[i];
        if (queue_overflow(queue)->count > 0)
            read = MIN(read, queue_overflow(queue)->offset);
    }
    int64_t offset = account_lowest_waiting(account);
    return (struct checkpoint){ .offset = offset,
                                .writer = log->writer,
                                .read = MAX(read, offset),
                                .lineage = account->lineage,
                                .kept_from = account->kept_from,
                                .latest_ms = account->latest_ms,
                                .adopted_at_ms = account->adopted_at_ms,
                                .adopted_end = account->adopted_end,
                                .witness = account->witness,
                                .marks = partition->inherited.marks };
}
