#include "retry/schedules.h"

#include "base/counters.h"
#include "store/schedule_rows.h"

static void end(struct backlog *backlog, struct progress *progress, struct log *log,
                struct schedule_row row)
{
    backlog->instance->counters->schedules_ended += !offset_set_has(&log->account.done, row.offset);
    progress_finish(progress, log, row.offset, row.offset + 1);
    backlog_touch(backlog, (struct block_span){ row.queue_id, row.due_ms, 0, row.offset });
    schedule_rows_remove(backlog->instance->db, row.queue_id, row.offset);
}

bool schedules_end_before(struct backlog *backlog, struct progress *progress, struct log *log,
                          struct slice id, int64_t offset)
{
    bool has_later = false;
    for (struct schedule_row row = { 0 }; schedule_rows_next(backlog->instance->db, id, &row);) {
        const struct queue *queue = backlog_find_queue(backlog, row.queue_id);
        if (!queue)
            schedule_rows_remove(backlog->instance->db, row.queue_id, row.offset);
        else if (queue->log == log && row.offset < offset)
            end(backlog, progress, log, row);
        else
            has_later |= queue->log == log && row.offset > offset;
    }
    return has_later;
}

bool schedules_note(struct backlog *backlog, struct progress *progress, struct queue *queue,
                    struct slice id, int64_t offset, int64_t due_ms)
{
    const struct schedule_row row = { queue->id, offset, due_ms };
    bool is_replaced = schedules_end_before(backlog, progress, queue->log, id, offset);
    if (is_replaced)
        end(backlog, progress, queue->log, row);
    else
        schedule_rows_put(backlog->instance->db, id, row);
    return !is_replaced;
}
