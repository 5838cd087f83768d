/* What the libraries do with nothing of retryd around them. load.c is the bare producer. */
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "tool.h"

enum { BATCH_ROWS = 1000 };

void bare_consume(const struct work *work)
{
    rd_kafka_t *consumer = open_consumer(work);
    int64_t start_us = 0;
    for (int64_t seen = 0; seen < work->count;) {
        rd_kafka_message_t *message = next_message(consumer);
        if (!message->err && seen++ == 0)
            start_us = g_get_monotonic_time();
        rd_kafka_message_destroy(message);
    }
    printf("{\"seconds\": %f}\n", seconds_since(start_us));
}

static void execute(sqlite3 *db, const char *sql)
{
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        die(sql, sqlite3_errmsg(db));
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        die(sql, sqlite3_errmsg(db));
    return statement;
}

/* Whether there is a row. */
static bool step(sqlite3_stmt *statement)
{
    int rc = sqlite3_step(statement);
    if (rc == SQLITE_ROW)
        return true;
    if (rc != SQLITE_DONE)
        die(sqlite3_sql(statement), sqlite3_errstr(rc));
    sqlite3_reset(statement);
    return false;
}

static void insert_all(sqlite3 *db, const struct work *work, char *value)
{
    sqlite3_stmt *insert = prepare(db, "INSERT INTO waiting VALUES (?, ?, ?)");
    int64_t due_ms = g_get_real_time() / 1000;
    for (int64_t id = 0; id < work->count;) {
        execute(db, "BEGIN");
        for (int64_t end = MIN(id + BATCH_ROWS, work->count); id < end; id++) {
            sample_value(value, (size_t)work->size, (struct stamp){ id, due_ms });
            sqlite3_bind_int64(insert, 1, id);
            sqlite3_bind_int64(insert, 2, due_ms);
            sqlite3_bind_blob(insert, 3, value, (int)work->size, SQLITE_STATIC);
            step(insert);
        }
        execute(db, "COMMIT");
    }
    sqlite3_finalize(insert);
}

/* Returns how many rows it has read and deleted. */
static int64_t drain(sqlite3 *db, char *value)
{
    sqlite3_stmt *due = prepare(db, "SELECT id, value FROM waiting ORDER BY due_ms, id LIMIT ?");
    sqlite3_stmt *remove = prepare(db, "DELETE FROM waiting WHERE id = ?");
    sqlite3_bind_int(due, 1, BATCH_ROWS);
    int64_t ids[BATCH_ROWS], total = 0;
    for (int count = BATCH_ROWS; count == BATCH_ROWS; total += count) {
        execute(db, "BEGIN");
        for (count = 0; step(due); count++) {
            ids[count] = sqlite3_column_int64(due, 0);
            const void *blob = sqlite3_column_blob(due, 1);
            memcpy(value, blob, (size_t)sqlite3_column_bytes(due, 1));
        }
        for (int i = 0; i < count; i++) {
            sqlite3_bind_int64(remove, 1, ids[i]);
            step(remove);
        }
        execute(db, "COMMIT");
    }
    sqlite3_finalize(remove);
    sqlite3_finalize(due);
    return total;
}

void bare_sqlite(const struct work *work)
{
    sqlite3 *db = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (!work->path || sqlite3_open_v2(work->path, &db, flags, NULL) != SQLITE_OK)
        die("usage", "--path must name a file that can be created");
    execute(db, "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = OFF; PRAGMA cache_size = -8192;"
                "CREATE TABLE waiting (id INTEGER PRIMARY KEY, due_ms INTEGER, value BLOB);"
                "CREATE INDEX waiting_by_due ON waiting (due_ms)");
    static char value[VALUE_MAX];
    sample_value(value, (size_t)work->size, (struct stamp){ 0 }); /* Makes the noise. */

    int64_t start_us = g_get_monotonic_time();
    insert_all(db, work, value);
    double insert_seconds = seconds_since(start_us);
    start_us = g_get_monotonic_time();
    if (drain(db, value) != work->count)
        die(work->path, "it did not give back every row");
    printf("{\"insert_seconds\": %f, \"drain_seconds\": %f}\n", insert_seconds,
           seconds_since(start_us));
}
