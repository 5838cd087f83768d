#include "store/db.h"

#include <inttypes.h>
#include <sqlite3.h>

#include "base/units.h"
#include "io/disk.h"

enum { PAGE_BYTES = 16384, CHECKPOINT_PAGES = 256, CACHE_KIB = 2048 };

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

void db_execute(struct db *db, const char *sql)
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

void db_fail(struct db *db, const char *problem)
{
    if (!db->has_failed)
        error_format(&db->failure, "store %s: %s", db->path, problem);
    db->has_failed = true;
}

void db_note_damage(struct db *db, const char *problem)
{
    db_fail(db, problem);
    db->is_corrupt = true;
}

void db_overlook_damage(struct db *db)
{
    db->has_failed = db->is_corrupt = false;
}

struct slice db_seeded_slice(struct db *db, sqlite3_stmt *statement, int crc_column, uint32_t seed)
{
    struct slice blob = db_slice(statement, crc_column + 1);
    if (slice_crc32(seed, blob) == db_int(statement, crc_column))
        return blob;
    db_note_damage(db, "a record does not match its checksum");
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
        db_run(db, db_query(db, "BEGIN", ""));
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

/* A file keeps the size that it was made with. */
static int64_t page_bytes(struct db *db)
{
    return db_scalar(db, db_query(db, "PRAGMA page_size", ""), PAGE_BYTES);
}

static int64_t unused_bytes(struct db *db)
{
    return page_bytes(db) * db_scalar(db, db_query(db, "PRAGMA freelist_count", ""), 0);
}

struct db_usage db_usage(struct db *db)
{
    int64_t file_bytes = page_bytes(db) * db_scalar(db, db_query(db, "PRAGMA page_count", ""), 0);
    int64_t free_bytes = unused_bytes(db);
    int64_t growth_bytes = db->max_bytes - file_bytes;

    struct disk_space disk = disk_space(db->file);
    int64_t spare_bytes = disk.free_bytes - MIN(WAL_RESERVE_BYTES, disk.size_bytes / 2);
    growth_bytes = MIN(growth_bytes, MAX(spare_bytes, 0));
    return (struct db_usage){ file_bytes - free_bytes, MAX(free_bytes + growth_bytes, 0) };
}

void db_enforce_size(struct db *db, bool is_enforced)
{
    g_autofree char *pragma =
        g_strdup_printf("PRAGMA max_page_count = %" PRId64,
                        is_enforced ? db->max_bytes / page_bytes(db) : INT32_MAX);
    db_execute(db, pragma);
}

bool db_shrink(struct db *db, int64_t keep_bytes)
{
    /* SQLite searches all free pages for each one, which takes a millisecond with 5 GB of them. */
    int64_t before_bytes = unused_bytes(db);
    if (before_bytes > keep_bytes)
        db_run(db, db_query(db, "PRAGMA incremental_vacuum(4)", ""));
    return unused_bytes(db) < before_bytes && !db->has_failed;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

struct db *db_open(const char *path, int64_t max_bytes, struct error *err)
{
    /* With a folder in front, SQLite cannot take the name for a URI or for ":memory:". */
    g_autofree char *full_path = g_canonicalize_filename(path, NULL);
    struct disk_file *file = disk_lock(full_path, err);
    if (!file)
        return NULL;
    struct db *db = g_new(struct db, 1);
    *db = (struct db){ .path = g_steal_pointer(&full_path),
                       .file = file,
                       .max_bytes = max_bytes,
                       .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize) };

    /* Only the loop calls SQLite, so it needs no locks. This counts before its first use only. */
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    if (sqlite3_open_v2(db->path, &db->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        note_failure(db);
    return db;
}

void db_configure(struct db *db)
{
    /* The first two count only before the first write. */
    g_autofree char *pragmas = g_strdup_printf(
        "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
        "PRAGMA secure_delete = OFF; PRAGMA cache_size = -%d; PRAGMA temp_store = MEMORY;"
        "PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %" PRId64,
        PAGE_BYTES, CACHE_KIB, CHECKPOINT_PAGES, WAL_RESERVE_BYTES);
    db_execute(db, pragmas);
}

sqlite3 *db_connection(const struct db *db)
{
    return db->sqlite;
}

const char *db_path(const struct db *db)
{
    return db->path;
}

int64_t db_max_bytes(const struct db *db)
{
    return db->max_bytes;
}

int64_t db_disk_mark(const struct db *db)
{
    return disk_mark(db->file);
}

void db_close(struct db *db, const char *move_to)
{
    g_hash_table_unref(db->statements);
    if (move_to || db->is_corrupt)
        sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(db->sqlite);

    static const char *const suffixes[] = { "-wal", "-shm", "" };
    for (size_t i = 0; move_to && i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(db->path, suffixes[i], NULL);
        g_autofree char *to = g_strconcat(move_to, suffixes[i], NULL);
        disk_remove(to);
        disk_move(from, to);
    }

    /* Last, because closing any descriptor of the file would drop SQLite's own locks. */
    disk_unlock(db->file);
    g_free(db->path);
    g_free(db);
}
