#include "store/schedule_rows.h"

void schedule_rows_put(struct db *db, struct slice id, struct schedule_row row)
{
    db_begin(db);
    db_run(db, db_query(db, "INSERT OR IGNORE INTO schedule VALUES (?, ?, ?, ?)", "iiit",
                        row.queue_id, row.offset, row.due_ms, id));
}

void schedule_rows_remove(struct db *db, int64_t queue_id, int64_t offset)
{
    db_begin(db);
    db_run(db, db_query(db, "DELETE FROM schedule WHERE queue_id = ? AND offset = ?", "ii",
                        queue_id, offset));
}

bool schedule_rows_have(struct db *db, int64_t queue_id, int64_t offset)
{
    return db_scalar(db,
                     db_query(db, "SELECT 1 FROM schedule WHERE queue_id = ? AND offset = ?", "ii",
                              queue_id, offset),
                     0);
}

bool schedule_rows_next(struct db *db, struct slice id, struct schedule_row *row)
{
    struct sqlite3_stmt *next =
        db_query(db,
                 "SELECT queue_id, offset, due_ms FROM schedule INDEXED BY schedule_by_id "
                 "WHERE id = ? AND (queue_id, offset) > (?, ?) ORDER BY queue_id, offset LIMIT 1",
                 "tii", id, row->queue_id, row->offset);
    if (!db_row(db, next))
        return false;
    *row = (struct schedule_row){ db_int(next, 0), db_int(next, 1), db_int(next, 2) };
    db_end(next);
    return true;
}
