#include "store/job_rows.h"

int64_t job_rows_next_id(struct db *db)
{
    return db_scalar(db, db_query(db, "SELECT max(id) + 1 FROM job", ""), 1);
}

void job_rows_put(struct db *db, int64_t id, const json_t *state)
{
    g_autofree char *text = json_dumps(state, JSON_COMPACT);
    db_run(db, db_query(db, "REPLACE INTO job VALUES (?, ?)", "is", id, text));
}

void job_rows_remove(struct db *db, int64_t id)
{
    db_run(db, db_query(db, "DELETE FROM job WHERE id = ?", "i", id));
}

json_t *job_rows_list(struct db *db)
{
    json_t *list = json_array();
    struct sqlite3_stmt *row = db_query(db, "SELECT state FROM job ORDER BY id", "");
    while (db_row(db, row))
        json_array_append_new(list, json_loads(db_text(row, 0), JSON_ALLOW_NUL, NULL));
    return list;
}
