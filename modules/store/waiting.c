/* The rows of backlog.h. */
#include "store/backlog.h"

#define OFFSET_MASK ((INT64_C(1) << BACKLOG_OFFSET_BITS) - 1)

void backlog_put(struct backlog *backlog, struct queue *queue, struct place place,
                 struct slice wrapper)
{
    struct db *db = backlog->db;
    struct queue_state *state = backlog_change_queue(backlog, queue);
    int64_t added = db_run(db, db_query(db, "INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?)",
                                        "iiib", backlog_row_id(queue->source, place.offset),
                                        queue->id, place.due_ms, wrapper));
    state->count += added;
    state->bytes += added * (int64_t)wrapper.size;
}

void backlog_remove(struct backlog *backlog, struct queue *queue, int64_t offset, size_t size)
{
    struct db *db = backlog->db;
    struct queue_state *state = backlog_change_queue(backlog, queue);
    int64_t removed = db_run(db, db_query(db, "DELETE FROM waiting WHERE id = ?", "i",
                                          backlog_row_id(queue->source, offset)));
    state->count -= removed;
    state->bytes -= removed * (int64_t)size;
}

void backlog_reschedule(struct backlog *backlog, struct queue *queue, struct place place)
{
    struct db *db = backlog->db;
    backlog_change_queue(backlog, queue);
    /* Only ever earlier: a checkpoint's floor relies on it. */
    db_run(db, db_query(db, "UPDATE waiting SET due_ms = min(due_ms, ?) WHERE id = ?", "ii",
                        place.due_ms, backlog_row_id(queue->source, place.offset)));
}

void backlog_purge(struct backlog *backlog, struct queue *queue, int64_t limit)
{
    struct db *db = backlog->db;
    struct queue_state *state = backlog_change_queue(backlog, queue);
    struct sqlite3_stmt *row =
        db_query(db,
                 "DELETE FROM waiting WHERE id IN (SELECT id FROM waiting WHERE queue_id = ? "
                 "LIMIT ?) RETURNING length(wrapper)",
                 "ii", queue->id, limit);
    for (; db_row(db, row); limit--) {
        state->count--;
        state->bytes -= db_int(row, 0);
    }
    if (limit > 0)
        *state = (struct queue_state){ 0 };
}

/* SQLite does not seek to a (due_ms, id) pair, so the rows that tie with the starting place on
 * due_ms get a statement of their own. A herd of a million with one due time needs that. */
void backlog_scan_start(struct backlog_scan *scan, struct backlog *backlog,
                        const struct queue *queue, struct place after)
{
    *scan = (struct backlog_scan){ .backlog = backlog, .queue = queue, .place = after };
    scan->statement = db_query(backlog->db,
                               "SELECT id, due_ms, wrapper FROM waiting INDEXED BY waiting_by_due "
                               "WHERE queue_id = ? AND due_ms = ? AND id > ? ORDER BY id",
                               "iii", queue->id, after.due_ms,
                               backlog_row_id(queue->source, 0) + MIN(after.offset, OFFSET_MASK));
}

bool backlog_scan_next(struct backlog_scan *scan)
{
    struct db *db = scan->backlog->db;
    while (!db_row(db, scan->statement)) {
        if (scan->is_past_ties)
            return false;
        scan->is_past_ties = true;
        scan->statement = db_query(db,
                                   "SELECT id, due_ms, wrapper FROM waiting "
                                   "WHERE queue_id = ? AND due_ms > ? ORDER BY due_ms, id",
                                   "ii", scan->queue->id, scan->place.due_ms);
    }
    scan->place =
        (struct place){ db_int(scan->statement, 1), db_int(scan->statement, 0) & OFFSET_MASK };
    return true;
}

struct slice backlog_scan_wrapper(const struct backlog_scan *scan)
{
    return db_slice(scan->statement, 2);
}

void backlog_scan_end(struct backlog_scan *scan)
{
    db_end(scan->statement);
}

bool backlog_read(struct backlog *backlog, const struct source *source, int64_t offset,
                  GString *out)
{
    struct sqlite3_stmt *row = db_query(backlog->db, "SELECT wrapper FROM waiting WHERE id = ?",
                                        "i", backlog_row_id(source, offset));
    if (!db_row(backlog->db, row))
        return false;
    struct slice wrapper = db_slice(row, 0);
    g_string_append_len(g_string_truncate(out, 0), slice_data(wrapper), (gssize)wrapper.size);
    db_end(row);
    return true;
}

struct place backlog_head(struct backlog *backlog, const struct queue *queue)
{
    struct place head = queue->saved.overflow_count > 0 ? queue->saved.overflow : PLACE_LAST;
    if (queue->saved.count == 0)
        return head;

    struct sqlite3_stmt *row =
        db_query(backlog->db,
                 "SELECT due_ms, id FROM waiting WHERE queue_id = ? ORDER BY due_ms, id LIMIT 1",
                 "i", queue->id);
    if (!db_row(backlog->db, row))
        return head;
    struct place first = { db_int(row, 0), db_int(row, 1) & OFFSET_MASK };
    db_end(row);
    return place_before(first, head) ? first : head;
}

int64_t backlog_lowest_offset(struct backlog *backlog, const struct source *source)
{
    int64_t first_id = backlog_row_id(source, 0);
    int64_t lowest = db_scalar(backlog->db,
                               db_query(backlog->db,
                                        "SELECT id - ?1 FROM waiting WHERE id BETWEEN ?1 AND ?2 "
                                        "ORDER BY id LIMIT 1",
                                        "ii", first_id, first_id + OFFSET_MASK),
                               source->saved.bookmark.position);
    for (guint i = 0; i < source->queues->len; i++) {
        const struct queue *queue = source->queues->pdata[i];
        if (queue->saved.overflow_count > 0)
            lowest = MIN(lowest, queue->saved.overflow.offset);
    }
    return lowest;
}

int64_t backlog_count(struct backlog *backlog, const struct queue *queue, int64_t *from_ms,
                      int64_t until_ms)
{
    struct db *db = backlog->db;
    int64_t first_ms = *from_ms;
    *from_ms =
        db_scalar(db,
                  db_query(db,
                           "SELECT due_ms + 1 FROM waiting WHERE queue_id = ? AND due_ms >= ? "
                           "AND due_ms < ? ORDER BY due_ms LIMIT 1 OFFSET 10000",
                           "iii", queue->id, first_ms, until_ms),
                  until_ms);
    return db_scalar(db,
                     db_query(db,
                              "SELECT count(*) FROM waiting WHERE queue_id = ? AND due_ms >= ? "
                              "AND due_ms < ?",
                              "iii", queue->id, first_ms, *from_ms),
                     0);
}
