#include "store/job_rows.h"

int64_t job_rows_next_id(struct db *db)
{
    return db_scalar(db, db_query(db, "SELECT max(id) + 1 FROM job", ""), 1);
}

void job_rows_put(struct db *db, int64_t id, const json_t *state)
{
    g_autofree char *text = json_dumps(state, JSON_COMPACT);
    db_run(db,
           db_query(db, "INSERT INTO job VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET state = ?2",
                    "is", id, text));
}

void job_rows_remove(struct db *db, int64_t id)
{
    db_run(db, db_query(db, "DELETE FROM job WHERE id = ?", "i", id));
}

void job_rows_count_done(struct db *db, int64_t id)
{
    db_run(db, db_query(db, "UPDATE job SET done = done + 1 WHERE id = ?", "i", id));
}

int64_t job_rows_done(struct db *db, int64_t id)
{
    return db_scalar(db, db_query(db, "SELECT done FROM job WHERE id = ?", "i", id), 0);
}

void job_rows_put_snapshot(struct db *db, int64_t id, int64_t last_serial)
{
    db_run(db, db_query(db, "INSERT OR IGNORE INTO snapshot VALUES (?, ?)", "ii", id, last_serial));
    db_run(db, db_query(db,
                        "DELETE FROM snapshot WHERE id = (SELECT min(id) FROM snapshot) AND "
                        "(SELECT count(*) FROM snapshot) > ?",
                        "i", (int64_t)SNAPSHOTS_MAX));
}

int64_t job_rows_snapshot(struct db *db, int64_t id)
{
    return db_scalar(db, db_query(db, "SELECT last_serial FROM snapshot WHERE id = ?", "i", id),
                     -1);
}

json_t *job_rows_list(struct db *db)
{
    json_t *list = json_array();
    struct sqlite3_stmt *row = db_query(db, "SELECT state FROM job ORDER BY id", "");
    while (db_row(db, row))
        json_array_append_new(list, json_loads(db_text(row, 0), JSON_ALLOW_NUL, NULL));
    return list;
}
