#include "store/migrate_jobs.h"

#include "io/loop.h"
#include "store/dead.h"
#include "store/job_rows.h"
#include "wire/job_record.h"

enum { STATE_1_DONE = 2, STATE_1_CANCELLED = 3 };

/* It covered the dead letters up to a serial. */
static json_t *snapshot_up_to(struct db *db, int64_t serial, int64_t at_ms)
{
    json_t *ends = json_array();
    int64_t latest_ms = 0;
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT partition, max(offset) + 1, max(seq) FROM dead "
                                        "WHERE serial <= ? GROUP BY 1 ORDER BY 1",
                                        "i", serial);
    while (db_row(db, row)) {
        while ((int64_t)json_array_size(ends) < db_int(row, 0))
            json_array_append_new(ends, json_integer(0));
        json_array_append_new(ends, json_integer(db_int(row, 1)));
        latest_ms = MAX(latest_ms, dead_time_ms(db_int(row, 2)));
    }
    return json_pack("{s:I, s:o, s:I}", "at_ms", JSON_IN(at_ms), "ends", ends, "latest_ms",
                     JSON_IN(latest_ms));
}

/* Takes over the members. */
static void put(struct db *db, int64_t mark, enum job_part part, const json_t *old, json_t *members)
{
    int64_t at_ms = json_integer_value(json_object_get(old, "created_at_ms"));
    json_auto_t *value =
        decision_new(part == JOB_ORDER ? "ordered" : "progress",
                     slice_data(json_slice(json_object_get(old, "by"))), at_ms, NULL);
    json_object_update_new(value, members);
    json_object_set_new(value, "migrated", json_true());
    g_autofree char *name = job_record_name(mark, part);
    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    const struct decision_row row = { DECISION_JOB, name, at_ms, DECISION_UNWRITTEN };
    const struct record_location nowhere = { "" };
    job_rows_note(db, &row, value, &nowhere);
    decision_rows_put(db, &row, slice_of(text), &nowhere);
}

static void migrate_job(struct db *db, int64_t id, json_t *old)
{
    json_t *spec = NULL;
    json_int_t at_ms = 0, state = 0, finished_at_ms = 0, total = 0, done = 0, failed = 0;
    const char *problem = "";
    if (json_unpack(old, "{s:o, s:I, s?I, s?I, s?I, s?I, s?I, s?s}", "order", &spec,
                    "created_at_ms", &at_ms, "state", &state, "finished_at_ms", &finished_at_ms,
                    "total", &total, "done", &done, "failed", &failed, "problem", &problem) != 0)
        return;
    bool has_ended = state == STATE_1_DONE || state == STATE_1_CANCELLED;
    int64_t serial = has_ended ? 0 : json_integer_value(json_object_get(spec, "snapshot"));
    int64_t mark = random_id();

    /* The progress first, lest an instance take the order for one that has yet to run. */
    put(db, mark, JOB_PROGRESS, old,
        json_pack("{s:s, s:I, s:I, s:I, s:s, s:I}", "state",
                  state == STATE_1_DONE ? "done"
                  : has_ended           ? "cancelled"
                                        : "running",
                  "total", total, "done", done, "failed", failed, "problem", problem,
                  "finished_at_ms", has_ended ? MAX(finished_at_ms, 1) : 0));
    put(db, mark, JOB_ORDER, old,
        json_pack("{s:O, s:o, s:I}", "spec", spec, "snapshot", snapshot_up_to(db, serial, at_ms),
                  "position", JSON_IN(id - 1)));
}

void migrate_jobs(struct db *db)
{
    struct sqlite3_stmt *row = db_query(db, "SELECT id, state FROM job_1 ORDER BY id", "");
    while (db_row(db, row)) {
        json_auto_t *old = json_loads(db_text(row, 1), JSON_ALLOW_NUL, NULL);
        migrate_job(db, db_int(row, 0), old);
    }
    db_execute(db, "DROP TABLE job_1");
}
