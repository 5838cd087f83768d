#include "store/key_rows.h"

void key_rows_put(struct db *db, const struct key_row *row)
{
    db_begin(db);
    db_run(db, db_query(db,
                        "INSERT INTO ordered VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                        "SET due_ms = excluded.due_ms WHERE due_ms != excluded.due_ms",
                        "iiiiii", row->key_id, row->position, row->queue_id, row->offset,
                        row->due_ms, row->after));
}

void key_rows_remove(struct db *db, const struct key_row *row)
{
    db_begin(db);
    db_run(db, db_query(db,
                        "DELETE FROM ordered "
                        "WHERE key_id = ? AND position = ? AND queue_id = ? AND offset = ?",
                        "iiii", row->key_id, row->position, row->queue_id, row->offset));
}

bool key_rows_next(struct db *db, struct key_row *row)
{
    struct sqlite3_stmt *next =
        db_query(db,
                 "SELECT position, queue_id, offset, due_ms, after FROM ordered "
                 "WHERE key_id = ? AND (position, queue_id, offset) > (?, ?, ?) "
                 "ORDER BY position, queue_id, offset LIMIT 1",
                 "iiii", row->key_id, row->position, row->queue_id, row->offset);
    if (!db_row(db, next))
        return false;
    *row = (struct key_row){ row->key_id,     db_int(next, 0), db_int(next, 1),
                             db_int(next, 2), db_int(next, 3), db_int(next, 4) };
    db_end(next);
    return true;
}

int64_t key_rows_next_key(struct db *db, int64_t key_id)
{
    return db_scalar(
        db, db_query(db, "SELECT min(key_id) FROM ordered WHERE key_id > ?", "i", key_id), 0);
}

bool key_rows_count(struct db *db, struct key_count *count)
{
    const int64_t stride = 5000;
    struct sqlite3_stmt *row =
        db_query(db,
                 "SELECT count(*), max(position) FROM (SELECT DISTINCT position FROM ordered "
                 "WHERE key_id = ? AND position >= ? AND after >= 0 ORDER BY position LIMIT ?)",
                 "iii", count->key_id, count->from_position, stride);
    if (!db_row(db, row))
        return true;
    int64_t more = db_int(row, 0), last = db_int(row, 1);
    db_end(row);
    count->followers += more;
    count->from_position = MIN(last, INT64_MAX - 1) + 1;
    return more < stride;
}

bool key_rows_has_before(struct db *db, int64_t key_id, int64_t position, int64_t count)
{
    return db_scalar(db,
                     db_query(db,
                              "SELECT 1 FROM ordered WHERE key_id = ? AND position < ? "
                              "LIMIT 1 OFFSET ?",
                              "iii", key_id, position, count - 1),
                     0);
}
