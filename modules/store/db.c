#include "store/db.h"

#include <inttypes.h>
#include <sqlite3.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/log.h"
#include "base/units.h"
#include "io/disk.h"
#include "io/loop.h"
#include "store/migrate.h"

EMBED_FILE(schema_sql, "schema.sql");

enum { APPLICATION_ID = 0x72747279, SCHEMA_VERSION = 2, PAGE_BYTES = 16384 };
enum { CHECKPOINT_PAGES = 256 };

/* Deleting needs room for the log as well, so this much of the disk is never filled. */
#define WAL_RESERVE_BYTES (32 * MIB)

struct db {
    sqlite3 *sqlite;
    char *path;
    struct disk_file *file;
    int64_t max_bytes;
    GHashTable *statements;
    bool has_failed;
    bool is_corrupt;
    struct error failure;
};

static void note_failure(struct db *db)
{
    int code = sqlite3_errcode(db->sqlite);
    db->is_corrupt |= code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    if (!db->has_failed)
        error_format(&db->failure, "store %s: %s", db->path, sqlite3_errmsg(db->sqlite));
    db->has_failed = true;
}

static void execute(struct db *db, const char *sql)
{
    if (!db->has_failed && sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL) != SQLITE_OK)
        note_failure(db);
}

static void bind_slice(sqlite3_stmt *statement, int index, char type, struct slice slice)
{
    if (type == 'b')
        sqlite3_bind_blob64(statement, index, slice_data(slice), slice.size, SQLITE_STATIC);
    else
        sqlite3_bind_text(statement, index, slice_data(slice), (int)slice.size, SQLITE_STATIC);
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...)
{
    if (db->has_failed)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (!statement) {
        if (sqlite3_prepare_v3(db->sqlite, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL)) {
            note_failure(db);
            return NULL;
        }
        g_hash_table_insert(db->statements, (void *)sql, statement);
    }
    INVARIANT(!sqlite3_stmt_busy(statement));

    va_list args;
    va_start(args, types);
    for (int index = 1; *types; types++, index++) {
        if (*types == 's') {
            bind_slice(statement, index, 't', slice_of(va_arg(args, const char *)));
        } else if (*types == 't' || *types == 'b') {
            bind_slice(statement, index, *types, va_arg(args, struct slice));
        } else {
            int64_t number = va_arg(args, int64_t);
            if (*types == 'n' && number < 0)
                sqlite3_bind_null(statement, index);
            else
                sqlite3_bind_int64(statement, index, number);
        }
    }
    va_end(args);
    return statement;
}

bool db_row(struct db *db, sqlite3_stmt *statement)
{
    int rc = db->has_failed ? SQLITE_DONE : sqlite3_step(statement);
    if (rc == SQLITE_ROW)
        return true;
    if (rc != SQLITE_DONE)
        note_failure(db);
    db_end(statement);
    return false;
}

void db_end(sqlite3_stmt *statement)
{
    sqlite3_reset(statement);
}

int64_t db_run(struct db *db, sqlite3_stmt *statement)
{
    while (db_row(db, statement))
        continue;
    return db->has_failed ? 0 : sqlite3_changes(db->sqlite);
}

int64_t db_scalar(struct db *db, sqlite3_stmt *statement, int64_t otherwise)
{
    if (!db_row(db, statement))
        return otherwise;
    bool is_null = sqlite3_column_type(statement, 0) == SQLITE_NULL;
    int64_t value = is_null ? otherwise : db_int(statement, 0);
    db_end(statement);
    return value;
}

int64_t db_int(sqlite3_stmt *statement, int column)
{
    return sqlite3_column_int64(statement, column);
}

struct slice db_slice(sqlite3_stmt *statement, int column)
{
    const char *data = sqlite3_column_blob(statement, column);
    return (struct slice){ data, (size_t)sqlite3_column_bytes(statement, column) };
}

const char *db_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

struct slice db_checked_slice(struct db *db, sqlite3_stmt *statement, int crc_column)
{
    struct slice blob = db_slice(statement, crc_column + 1);
    if (slice_crc32(0, blob) == db_int(statement, crc_column))
        return blob;
    error_format(&db->failure, "store %s: a record does not match its checksum", db->path);
    db->has_failed = db->is_corrupt = true;
    return NO_SLICE;
}

int64_t db_counter(struct db *db, const char *name)
{
    return db_scalar(db, db_query(db, "SELECT value FROM counter WHERE name = ?", "s", name), 0);
}

void db_set_counter(struct db *db, const char *name, int64_t value)
{
    db_run(db, db_query(db, "REPLACE INTO counter VALUES (?, ?)", "si", name, value));
}

void db_begin(struct db *db)
{
    if (sqlite3_get_autocommit(db->sqlite))
        db_run(db, db_query(db, "BEGIN IMMEDIATE", ""));
}

int db_check(struct db *db, struct error *err)
{
    if (!db->has_failed)
        return 0;

    /* After some errors SQLite has already rolled back. If we cannot, the next batch would join
     * this one; restarting is safer. */
    if (!sqlite3_get_autocommit(db->sqlite))
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    INVARIANT(db->is_corrupt || sqlite3_get_autocommit(db->sqlite));

    /* Nothing that a corrupt file says can be trusted, so that failure stays. */
    db->has_failed = db->is_corrupt;
    *err = db->failure;
    return -1;
}

int db_commit(struct db *db, struct error *err)
{
    if (!sqlite3_get_autocommit(db->sqlite))
        db_run(db, db_query(db, "COMMIT", ""));
    return db_check(db, err);
}

bool db_has_failed(const struct db *db)
{
    return db->has_failed;
}

bool db_is_corrupt(const struct db *db)
{
    return db->is_corrupt;
}

struct db_usage db_usage(struct db *db)
{
    int64_t file_bytes = PAGE_BYTES * db_scalar(db, db_query(db, "PRAGMA page_count", ""), 0);
    int64_t free_bytes = PAGE_BYTES * db_scalar(db, db_query(db, "PRAGMA freelist_count", ""), 0);
    int64_t growth_bytes = db->max_bytes - file_bytes;

    struct disk_space disk = disk_space(db->file);
    int64_t spare_bytes = disk.free_bytes - MIN(WAL_RESERVE_BYTES, disk.size_bytes / 2);
    growth_bytes = MIN(growth_bytes, MAX(spare_bytes, 0));
    return (struct db_usage){ file_bytes - free_bytes, MAX(free_bytes + growth_bytes, 0) };
}

void db_enforce_size(struct db *db, bool is_enforced)
{
    g_autofree char *pragma = g_strdup_printf("PRAGMA max_page_count = %" PRId64,
                                              is_enforced ? db->max_bytes / PAGE_BYTES : INT32_MAX);
    execute(db, pragma);
}

void db_shrink(struct db *db)
{
    /* A busy store would soon need the pages again, so 64 MiB of them stay. */
    if (db_scalar(db, db_query(db, "PRAGMA freelist_count", ""), 0) * PAGE_BYTES > 64 * MIB)
        db_run(db, db_query(db, "PRAGMA incremental_vacuum(256)", ""));
}

static int prepare_schema(struct db *db, struct error *err)
{
    int64_t application = db_scalar(db, db_query(db, "PRAGMA application_id", ""), 0);
    int64_t version = db_scalar(db, db_query(db, "PRAGMA user_version", ""), 0);
    int64_t objects = db_scalar(db, db_query(db, "SELECT count(*) FROM sqlite_master", ""), 0);
    if (db_check(db, err) != 0)
        return -1;
    if (objects > 0 && application != APPLICATION_ID)
        return FAIL(err, "%s is another program's database; change [store] path", db->path);
    if (version > SCHEMA_VERSION)
        return FAIL(err,
                    "store %s has schema version %" PRId64 ", and this retryd knows up to %d; "
                    "run a newer retryd, or change [store] path to rebuild from Kafka",
                    db->path, version, SCHEMA_VERSION);

    /* The first two count only before the first write. NORMAL may lose the last commits at a power
     * cut, which is safe: the position goes with them, and Kafka still has the records. */
    g_autofree char *pragmas = g_strdup_printf(
        "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
        "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -6144;"
        "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = %" PRId64,
        PAGE_BYTES, WAL_RESERVE_BYTES);
    execute(db, pragmas);
    sqlite3_wal_autocheckpoint(db->sqlite, CHECKPOINT_PAGES);
    if (objects == 0) {
        db_begin(db);
        execute(db, schema_sql);
    } else if (version == 1) {
        db_begin(db);
        migrate_to_2(db);
    }
    db_enforce_size(db, true);
    return db_commit(db, err);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static struct db *open_once(const char *path, int64_t max_bytes, bool *was_corrupt,
                            struct error *err)
{
    struct db *db = g_new0(struct db, 1);
    /* With a folder in front, SQLite cannot take the name for a URI or for ":memory:". */
    db->path = g_canonicalize_filename(path, NULL);
    db->max_bytes = max_bytes;
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);

    db->file = disk_lock(db->path, err);
    if (db->file) {
        if (sqlite3_open_v2(db->path, &db->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                            NULL) != SQLITE_OK)
            note_failure(db);
        if (prepare_schema(db, err) == 0)
            return db;
    }
    *was_corrupt = db->is_corrupt;
    db_close(db);
    return NULL;
}

struct db *db_open(const char *path, int64_t max_bytes, struct error *err)
{
    bool was_corrupt = false;
    /* Only the loop calls SQLite, so it needs no locks. This counts before its first use only. */
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    struct db *db = open_once(path, max_bytes, &was_corrupt, err);
    return was_corrupt ? open_once(path, max_bytes, &was_corrupt, err) : db;
}

static void set_aside(const struct db *db)
{
    g_autofree char *aside = g_strdup_printf("%s.corrupt-%" PRId64, db->path, clock_system_ms());
    log_error("%s; moving it to %s and rebuilding from Kafka", db->failure.text, aside);

    static const char *const suffixes[] = { "-wal", "-shm", "" };
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(db->path, suffixes[i], NULL);
        g_autofree char *to = g_strconcat(aside, suffixes[i], NULL);
        disk_move(from, to);
    }
}

void db_close(struct db *db)
{
    if (!db)
        return;
    g_hash_table_unref(db->statements);
    if (db->is_corrupt)
        sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(db->sqlite);
    if (db->is_corrupt)
        set_aside(db);

    /* Last, because closing any descriptor of the file would drop SQLite's own locks. */
    disk_unlock(db->file);
    g_free(db->path);
    g_free(db);
}
