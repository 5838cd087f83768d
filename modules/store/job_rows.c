#include "store/job_rows.h"

#include "wire/job_record.h"

void job_rows_note(struct db *db, const struct decision_row *row, const json_t *value,
                   const struct record_location *where)
{
    int64_t mark = json_integer_value(json_object_get(value, "job"));
    int64_t done = json_integer_value(json_object_get(value, "done"));
    if (row->kind == DECISION_RESOLVED && mark > 0 && !decision_rows_resolve(db, row->name, where))
        db_run(db,
               db_query(db,
                        "INSERT INTO job VALUES (?, 1) ON CONFLICT DO UPDATE SET done = done + 1",
                        "i", mark));

    /* Its first decisions may have expired before this store could read them. */
    if (row->kind == DECISION_JOB && done > 0)
        db_run(db, db_query(db,
                            "INSERT INTO job VALUES (?1, ?2) ON CONFLICT DO UPDATE SET done = "
                            "max(done, ?2)",
                            "ii", job_record_mark(row->name), done));
}

int64_t job_rows_done(struct db *db, int64_t mark)
{
    return db_scalar(db, db_query(db, "SELECT done FROM job WHERE mark = ?", "i", mark), 0);
}

void job_rows_sweep(struct db *db)
{
    db_run(db, db_query(db,
                        "DELETE FROM job WHERE mark NOT IN (SELECT CAST(name AS INTEGER) FROM "
                        "decision WHERE kind = ?)",
                        "i", (int64_t)DECISION_JOB));
}
