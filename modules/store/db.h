/* A connection to the SQLite file: statements, transactions and room. store/file.h opens it.
 *
 * A failure sticks: after one, every statement does nothing and finds nothing until db_check or
 * db_commit reports it. So a caller runs its statements in a row and checks once, and must check
 * before it acts on having found nothing. */
#ifndef STORE_DB_H
#define STORE_DB_H

#include "base/error.h"
#include "base/slice.h"

struct db;
struct sqlite3;
struct sqlite3_stmt;

bool db_is_corrupt(const struct db *db);

/* Whether db_check has a failure to report. For the middle of a scan, which must not forget it. */
bool db_has_failed(const struct db *db);

/* Fails the open transaction, as a statement could have. */
void db_fail(struct db *db, const char *problem);

/* Starts a transaction, unless one is open. It also spares a row of reads their locks. */
void db_begin(struct db *db);

/* Commits all since db_begin, or nothing if anything failed. */
MUST_CHECK int db_commit(struct db *db, struct error *err);

/* Reports and forgets a failure outside a transaction. */
MUST_CHECK int db_check(struct db *db, struct error *err);

struct db_usage {
    int64_t used_bytes;
    int64_t room_bytes; /* What may still be added, within max_size and the disk's free space. */
};

struct db_usage db_usage(struct db *db);

/* Whether a write that takes the file past max_size fails, as it does after store_open. */
void db_enforce_size(struct db *db, bool is_enforced);

/* Gives a few unused pages back to the file system, if there are more than `keep_bytes` of them.
 * Returns whether it did. */
bool db_shrink(struct db *db, int64_t keep_bytes);

/* For the files in store/. */

/* Locks the file, and returns NULL with err set if it cannot. Other failures show at db_check. */
struct db *db_open(const char *path, int64_t max_bytes, struct error *err);

/* Sets the pragmas, which writes to the file. */
void db_configure(struct db *db);

/* `move_to` is NULL, or a path to move the files to as they are. */
void db_close(struct db *db, const char *move_to);

struct sqlite3 *db_connection(const struct db *db);
const char *db_path(const struct db *db);
int64_t db_max_bytes(const struct db *db);
int64_t db_disk_mark(const struct db *db);

/* The file counts as corrupt, and stays so unless the second is called. */
void db_note_damage(struct db *db, const char *problem);
void db_overlook_damage(struct db *db);

/* Runs statements that take no arguments. */
void db_execute(struct db *db, const char *sql);

/* Binds the arguments to a cached statement and returns it. `sql` must be a string literal. Each
 * letter of `types` is one argument: i int64_t, n int64_t or NULL if negative, s string,
 * t slice as text, b slice as blob. Arguments are borrowed until the statement ends. */
struct sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);

/* Steps to the next row. Ends the statement when there is none; otherwise db_end must. */
bool db_row(struct db *db, struct sqlite3_stmt *statement);
void db_end(struct sqlite3_stmt *statement);

/* Runs a statement to its end, and returns how many rows it changed. */
int64_t db_run(struct db *db, struct sqlite3_stmt *statement);

/* The first column of the first row, or `otherwise` if there is none or it is NULL. */
int64_t db_scalar(struct db *db, struct sqlite3_stmt *statement, int64_t otherwise);

/* Columns of the current row, valid until the next step. */
int64_t db_int(struct sqlite3_stmt *statement, int column);
struct slice db_slice(struct sqlite3_stmt *statement, int column);
const char *db_text(struct sqlite3_stmt *statement, int column);

/* The blob in the column after its slice_crc32 from `seed`. If they differ, the file counts as
 * corrupt and the slice is absent. */
struct slice db_seeded_slice(struct db *db, struct sqlite3_stmt *statement, int crc_column,
                             uint32_t seed);

static inline struct slice db_checked_slice(struct db *db, struct sqlite3_stmt *statement,
                                            int crc_column)
{
    return db_seeded_slice(db, statement, crc_column, 0);
}

/* Named numbers, 0 until set. */
int64_t db_counter(struct db *db, const char *name);
void db_set_counter(struct db *db, const char *name, int64_t value);

#endif
