#include "store/migrate.h"

#include "io/loop.h"
#include "store/blocks.h"
#include "store/dead.h"
#include "store/dead_spans.h"
#include "store/migrate_jobs.h"
#include "store/queues.h"

/* Version 1 kept no timestamps, and passed over a death that came after its decision. So both
 * topics are read again, from the same witnesses. Every row stays: it may be the last copy. */
static const char *const dead_letters_to_2[] = {
    "ALTER TABLE bookmark RENAME TO read_position",
    "ALTER TABLE read_position RENAME position TO next",
    "ALTER TABLE read_position RENAME anchor_offset TO witness_offset",
    "ALTER TABLE read_position RENAME anchor_fingerprint TO witness_fingerprint",
    "UPDATE read_position SET next = 0",

    "ALTER TABLE decision ADD record_ms INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE decision ADD covers_ms INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE decision ADD written_ms INTEGER NOT NULL DEFAULT 0",
    ("UPDATE decision SET covers_ms = ifnull(json_extract(CAST(value AS TEXT), '$.at_ms'), 0) "
     "WHERE json_valid(CAST(value AS TEXT))"),
    "CREATE INDEX decision_by_age ON decision (written_ms)",

    "ALTER TABLE dead ADD copied_ms INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE dead ADD order_key INTEGER",
    "CREATE INDEX dead_by_order_key ON dead (order_key) WHERE order_key IS NOT NULL",
    ("CREATE TABLE dead_span (first_seq INTEGER PRIMARY KEY, count INTEGER NOT NULL, "
     "runs BLOB NOT NULL)"),

    "ALTER TABLE job RENAME TO job_1",
    "CREATE TABLE job (mark INTEGER PRIMARY KEY, done INTEGER NOT NULL)",
    NULL,
};

/* Version 1 had a row for each record, under a `source`: one unbroken reading of a partition. */
static const char *const waiting_to_2[] = {
    "ALTER TABLE source RENAME TO source_1",
    "ALTER TABLE queue RENAME TO queue_1",
    "ALTER TABLE waiting RENAME TO waiting_1",
    "CREATE TABLE log (lineage INTEGER PRIMARY KEY, crc32 INTEGER NOT NULL, account BLOB NOT NULL)",
    ("CREATE TABLE queue (id INTEGER PRIMARY KEY, lineage INTEGER NOT NULL, source TEXT NOT NULL, "
     "group_id TEXT NOT NULL, target TEXT NOT NULL, traits INTEGER NOT NULL, "
     "dependency TEXT NOT NULL)"),
    ("CREATE TABLE schedule (queue_id INTEGER NOT NULL, offset INTEGER NOT NULL, "
     "due_ms INTEGER NOT NULL, id TEXT NOT NULL, PRIMARY KEY (queue_id, offset)) WITHOUT ROWID"),
    "CREATE INDEX schedule_by_id ON schedule (id)",
    ("CREATE TABLE ordered (key_id INTEGER NOT NULL, position INTEGER NOT NULL, "
     "queue_id INTEGER NOT NULL, offset INTEGER NOT NULL, due_ms INTEGER NOT NULL, "
     "after INTEGER NOT NULL, PRIMARY KEY (key_id, position, queue_id, offset)) WITHOUT ROWID"),
    ("CREATE TABLE waiting (queue_id INTEGER NOT NULL, due_ms INTEGER NOT NULL, "
     "offset INTEGER NOT NULL, block_id INTEGER NOT NULL, count INTEGER NOT NULL, "
     "crc32 INTEGER NOT NULL, entries BLOB NOT NULL, "
     "PRIMARY KEY (queue_id, due_ms, offset, block_id)) WITHOUT ROWID"),
    "CREATE TABLE block (id INTEGER PRIMARY KEY, crc32 INTEGER NOT NULL, wrappers BLOB NOT NULL)",
    NULL,
};

enum { SOURCE_READING = 0, SOURCE_DROPPED = 2, MOVE_BYTES = 4 << 20 };

/* A reading that was going on had a row for all that waited below its position, or below what it
 * had left in Kafka. So the rest is done. */
static void find_done(struct db *db, int64_t source_id, int64_t position, struct offset_set *done)
{
    offset_set_add(done, 0,
                   db_scalar(db,
                             db_query(db,
                                      "SELECT min(overflow_offset) FROM queue_1 "
                                      "WHERE source_id = ? AND overflow_count > 0",
                                      "i", source_id),
                             position));
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT offset FROM queue_1 JOIN waiting_1 "
                                        "ON queue_id = queue_1.id WHERE source_id = ?",
                                        "i", source_id);
    while (db_row(db, row))
        offset_set_remove(done, db_int(row, 0), db_int(row, 0) + 1);
}

/* Readings of one lineage become one log, which takes the writer of the last. */
static void sources_to_logs(struct db *db)
{
    struct account account = { 0 };
    struct sqlite3_stmt *row =
        db_query(db,
                 "SELECT topic, partition, lineage, id, role, writer, position, anchor_offset, "
                 "anchor_fingerprint, adopted_at_ms FROM source_1 WHERE role != ? "
                 "ORDER BY lineage, id",
                 "i", (int64_t)SOURCE_DROPPED);
    while (db_row(db, row)) {
        if (account.lineage != db_int(row, 2)) {
            account_clear(&account);
            account_init(&account, db_text(row, 0), (int32_t)db_int(row, 1), db_int(row, 2));
        }
        struct account reading = { .witness = { db_int(row, 7), db_int(row, 8) },
                                   .end = db_int(row, 6),
                                   .latest_ms = account_latest_possible_ms(clock_system_ms()),
                                   .adopted_at_ms = db_int(row, 9),
                                   .adopted_end = OFFSET_LIMIT };
        if (db_int(row, 4) == SOURCE_READING && reading.witness.offset >= 0)
            find_done(db, db_int(row, 3), reading.end, &reading.done);
        account_merge(&account, &reading);
        account_clear(&reading);
        queues_put_log(db, &account, db_int(row, 5));
    }
    account_clear(&account);
}

/* Returns the id of the last row that it has moved, or 0. */
static int64_t move_rows(struct db *db, struct block_writer *writer)
{
    int64_t last_id = 0, last_queue_id = 0, bytes = 0;
    struct sqlite3_stmt *row = db_query(
        db,
        "SELECT waiting_1.id, lineage, due_ms, offset, crc32, wrapper, role FROM waiting_1 "
        "CROSS JOIN queue_1 ON queue_1.id = queue_id CROSS JOIN source_1 ON source_1.id = "
        "source_id "
        "ORDER BY waiting_1.id",
        "");
    for (; bytes < MOVE_BYTES && db_row(db, row); bytes += (int64_t)db_slice(row, 5).size) {
        last_id = db_int(row, 0);
        if (db_int(row, 6) == SOURCE_DROPPED)
            continue;
        struct slice stored = db_checked_slice(db, row, 4);
        struct wrapper wrapper;
        const struct route_name route = wrapper_decode(&wrapper, stored, &(struct error){ "" }) == 0
                                            ? route_name_of(&wrapper)
                                            : ROUTE_NAME_DEAD;
        int64_t queue_id = queues_id(db_int(row, 1), &route), due_ms = db_int(row, 2);
        if (queue_id != last_queue_id)
            queues_put(db, db_int(row, 1), &route);
        last_queue_id = queue_id;
        int64_t timestamp_ms = due_ms - (int64_t)MIN(wrapper.delay_ms, (uint64_t)MAX(due_ms, 0));
        block_writer_add(writer, queue_id, due_ms,
                         &(struct block_record){ db_int(row, 3), timestamp_ms, stored });
        wrapper_clear(&wrapper);
    }
    db_end(row);
    block_writer_flush(writer);
    return last_id;
}

int migrate_rows_to_blocks(struct db *db, struct error *err)
{
    if (!db_scalar(db, db_query(db, "SELECT 1 FROM sqlite_master WHERE name = 'waiting_1'", ""), 0))
        return db_check(db, err);
    struct block_writer *writer = block_writer_new(db);
    int rc = 0;
    for (int64_t last_id = 1; rc == 0 && last_id != 0;) {
        db_begin(db);
        last_id = move_rows(db, writer);
        if (last_id != 0)
            db_run(db, db_query(db, "DELETE FROM waiting_1 WHERE id <= ?", "i", last_id));
        else
            db_execute(db, "DROP TABLE waiting_1; DROP TABLE queue_1; DROP TABLE source_1");
        rc = db_commit(db, err);
    }
    block_writer_free(writer);
    return rc;
}

static void run_all(struct db *db, const char *const *statements)
{
    for (; *statements; statements++)
        db_run(db, db_query(db, *statements, ""));
}

void migrate_to_2(struct db *db)
{
    run_all(db, dead_letters_to_2);
    migrate_jobs(db);
    dead_regroup(db);
    dead_spans_build(db);
    run_all(db, waiting_to_2);
    sources_to_logs(db);
    db_run(db, db_query(db, "PRAGMA user_version = 2", ""));
}
