#include "store/file.h"

#include <inttypes.h>

#include "base/embed.h"
#include "base/log.h"
#include "io/disk.h"
#include "io/loop.h"
#include "store/migrate.h"
#include "store/salvage.h"

EMBED_FILE(schema_sql, "schema.sql");

enum { APPLICATION_ID = 0x72747279, SCHEMA_VERSION = 2 };

/* Writes a counter, and brings it and all before it into the file itself, on the disk. */
static int sync_counter(struct db *db, const char *name, int64_t value, struct error *err)
{
    db_execute(db, "PRAGMA synchronous = FULL");
    db_set_counter(db, name, value);
    db_execute(db, "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA synchronous = OFF");
    return db_check(db, err);
}

/* Returns 1 for a store that is not to be trusted. */
static int prepare(struct db *db, struct error *err)
{
    int64_t application = db_scalar(db, db_query(db, "PRAGMA application_id", ""), 0);
    int64_t version = db_scalar(db, db_query(db, "PRAGMA user_version", ""), 0);
    int64_t objects = db_scalar(db, db_query(db, "SELECT count(*) FROM sqlite_master", ""), 0);
    if (db_check(db, err) != 0)
        return -1;
    if (objects > 0 && application != APPLICATION_ID)
        return FAIL(err, "%s is another program's database; change [store] path", db_path(db));
    if (version > SCHEMA_VERSION)
        return FAIL(err,
                    "store %s has schema version %" PRId64 ", and this retryd knows up to %d; "
                    "run a newer retryd, or change [store] path to rebuild from Kafka",
                    db_path(db), version, SCHEMA_VERSION);
    int64_t old_mark = objects > 0 ? db_counter(db, "open_mark") : 0, mark = db_disk_mark(db);
    if (old_mark != 0 && old_mark != mark)
        return 1;

    db_configure(db);
    db_execute(db, "PRAGMA synchronous = NORMAL");
    db_begin(db);
    if (objects == 0)
        db_execute(db, schema_sql);
    else if (version == 1)
        migrate_to_2(db);
    if (db_commit(db, err) != 0 || migrate_rows_to_blocks(db, err) != 0)
        return -1;

    /* After a mere kill the mark is there already, and the disk may be full. */
    if (old_mark == 0 && sync_counter(db, "open_mark", mark, err) != 0)
        return -1;
    db_execute(db, "PRAGMA synchronous = OFF");
    db_enforce_size(db, true);
    return db_check(db, err);
}

static void remove_store(const char *path)
{
    static const char *const suffixes[] = { "-wal", "-shm", "" };
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *name = g_strconcat(path, suffixes[i], NULL);
        disk_remove(name);
    }
}

/* Closes a store that is corrupt or not to be trusted, and opens a new one with what it proves. */
static struct db *replace(struct db *db, struct error *err)
{
    bool is_corrupt = db_is_corrupt(db);
    int64_t max_bytes = db_max_bytes(db);
    g_autofree char *path = g_strdup(db_path(db));
    g_autofree char *old_path =
        is_corrupt ? g_strdup_printf("%s.corrupt-%" PRId64, path, clock_system_ms())
                   : g_strconcat(path, ".untrusted", NULL);
    if (is_corrupt && db_check(db, err) != 0)
        log_error("%s; moving it to %s and rebuilding from Kafka", err->text, old_path);
    else
        log_warn("store %s was in use when its machine went down, or is a copy of one in use; "
                 "keeping what its checksums prove, and reading the rest from Kafka",
                 path);
    db_close(db, old_path);

    db = db_open(path, max_bytes, err);
    if (db && prepare(db, err) != 0) {
        db_close(db, NULL);
        db = NULL;
    }
    if (db)
        salvage(old_path, db);
    if (!is_corrupt)
        remove_store(old_path);
    return db;
}

struct db *store_open(const char *path, int64_t max_bytes, struct error *err)
{
    struct db *db = db_open(path, max_bytes, err);
    int rc = db ? prepare(db, err) : 0;
    if (rc == 0)
        return db;
    if (rc > 0 || db_is_corrupt(db))
        return replace(db, err);
    db_close(db, NULL);
    return NULL;
}

/* The first write puts all else on the disk. Only then may the mark be seen to go. */
static void take_mark_off(struct db *db)
{
    struct error err;
    db_enforce_size(db, false);
    if ((sync_counter(db, "close_mark", random_id(), &err) != 0 ||
         sync_counter(db, "open_mark", 0, &err) != 0) &&
        !db_is_corrupt(db))
        log_warn("%s; it counts as not closed", err.text);
}

void store_close(struct db *db)
{
    if (db)
        take_mark_off(db);
    if (db && db_is_corrupt(db))
        db = replace(db, &(struct error){ "" });
    if (db)
        db_close(db, NULL);
}
