/* The rows of backlog.h.
 *
 * A row's id is its source, then a lane, then its offset. Records with the same delay share a lane,
 * so rows that are neighbours on the disk both arrive and leave together, however delays are mixed.
 * And the first row of each lane gives a partition's lowest waiting offset without an index. */
#include "store/backlog.h"

/* With 13, delays that double take twelve different lanes. */
enum { LANES = 13, LANE_BITS = 4 };

#define OFFSET_MASK ((INT64_C(1) << BACKLOG_OFFSET_BITS) - 1)

static int64_t lane_start(const struct source *source, int64_t lane)
{
    return (source->id << LANE_BITS | lane) << BACKLOG_OFFSET_BITS;
}

void backlog_put(struct backlog *backlog, struct queue *queue, struct place place,
                 uint64_t delay_ms, struct slice wrapper)
{
    struct db *db = backlog->db;
    struct queue_state *state = backlog_change_queue(backlog, queue);
    int64_t id = lane_start(queue->source, (int64_t)(delay_ms % LANES)) | place.offset;
    int64_t added =
        db_run(db, db_query(db, "INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?, ?, ?)", "iiiiib",
                            id, queue->id, place.due_ms, place.offset,
                            (int64_t)slice_crc32(0, wrapper), wrapper));
    if (place_before(place, state->first))
        state->first = place;
    state->count += added;
    state->bytes += added * (int64_t)wrapper.size;
}

void backlog_remove(struct backlog *backlog, struct queue *queue, int64_t row_id, size_t size)
{
    struct db *db = backlog->db;
    struct queue_state *state = backlog_change_queue(backlog, queue);
    int64_t removed = db_run(db, db_query(db, "DELETE FROM waiting WHERE id = ?", "i", row_id));
    state->knows_first = false;
    state->count -= removed;
    state->bytes -= removed * (int64_t)size;
}

void backlog_reschedule(struct backlog *backlog, struct queue *queue, struct backlog_row row)
{
    struct db *db = backlog->db;
    backlog_change_queue(backlog, queue)->knows_first = false;
    /* Only ever earlier: a checkpoint's floor relies on it. */
    db_run(db, db_query(db, "UPDATE waiting SET due_ms = min(due_ms, ?) WHERE id = ?", "ii",
                        row.place.due_ms, row.id));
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
    state->knows_first = false;
    for (; db_row(db, row); limit--) {
        state->count--;
        state->bytes -= db_int(row, 0);
    }
    if (limit > 0)
        *state = (struct queue_state){ 0 };
}

void backlog_scan_start(struct backlog_scan *scan, struct backlog *backlog,
                        const struct queue *queue, struct place after)
{
    *scan = (struct backlog_scan){ backlog };
    scan->statement = db_query(backlog->db,
                               "SELECT id, due_ms, offset, crc32, wrapper FROM waiting "
                               "WHERE queue_id = ? AND (due_ms, offset) > (?, ?) "
                               "ORDER BY due_ms, offset",
                               "iii", queue->id, after.due_ms, after.offset);
}

bool backlog_scan_next(struct backlog_scan *scan)
{
    struct sqlite3_stmt *row = scan->statement;
    if (!db_row(scan->backlog->db, row))
        return false;
    scan->row = (struct backlog_row){ db_int(row, 0), { db_int(row, 1), db_int(row, 2) } };
    return true;
}

struct slice backlog_scan_wrapper(const struct backlog_scan *scan)
{
    return db_checked_slice(scan->backlog->db, scan->statement, 3);
}

void backlog_scan_end(struct backlog_scan *scan)
{
    db_end(scan->statement);
}

bool backlog_read(struct backlog *backlog, int64_t row_id, GString *out)
{
    struct sqlite3_stmt *row =
        db_query(backlog->db, "SELECT crc32, wrapper FROM waiting WHERE id = ?", "i", row_id);
    if (!db_row(backlog->db, row))
        return false;
    struct slice wrapper = db_checked_slice(backlog->db, row, 0);
    g_string_append_len(g_string_truncate(out, 0), slice_data(wrapper), (gssize)wrapper.size);
    db_end(row);
    return true;
}

static void find_first(struct db *db, struct queue *queue)
{
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT due_ms, offset FROM waiting WHERE queue_id = ? "
                                        "ORDER BY due_ms, offset LIMIT 1",
                                        "i", queue->id);
    queue->now.knows_first = db_row(db, row);
    if (queue->now.knows_first) {
        queue->now.first = (struct place){ db_int(row, 0), db_int(row, 1) };
        db_end(row);
    }
}

struct place backlog_head(struct backlog *backlog, struct queue *queue)
{
    struct place head = queue->saved.overflow_count > 0 ? queue->saved.overflow : PLACE_LAST;
    if (queue->saved.count > 0 && !queue->now.knows_first)
        find_first(backlog->db, queue);
    return queue->now.knows_first && place_before(queue->now.first, head) ? queue->now.first : head;
}

int64_t backlog_lowest_offset(struct backlog *backlog, const struct source *source)
{
    struct db *db = backlog->db;
    int64_t lowest = source->saved.bookmark.position, end = lane_start(source, LANES);
    for (int64_t id = lane_start(source, 0); id < end; id = (id | OFFSET_MASK) + 1) {
        id = db_scalar(db, db_query(db, "SELECT min(id) FROM waiting WHERE id >= ?", "i", id), end);
        if (id >= end)
            break;
        lowest = MIN(lowest, id & OFFSET_MASK);
    }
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
