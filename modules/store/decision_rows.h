/* The local copy of the state topic. Failures show at db_check or db_commit. */
#ifndef STORE_DECISION_ROWS_H
#define STORE_DECISION_ROWS_H

#include "store/db.h"
#include "wire/decision.h"

/* The `written_ms` of a decision that stands here, but that the state topic may have lost. */
enum { DECISION_UNWRITTEN = 0 };

struct decision_row {
    enum decision_kind kind;
    char *name;
    int64_t covers_ms;  /* It is about no record that came later. */
    int64_t written_ms; /* The timestamp of its record on the state topic. */
};

void decision_rows_put(struct db *db, const struct decision_row *row, struct slice value,
                       const struct record_location *where);
void decision_rows_remove(struct db *db, enum decision_kind kind, const char *name);
void decision_rows_forget_all(struct db *db);

/* Sets DECISION_UNWRITTEN, on one or on all. */
void decision_rows_doubt(struct db *db, enum decision_kind kind, const char *name);
void decision_rows_doubt_all(struct db *db);

/* ABSENT if there is no such decision. */
int64_t decision_rows_covers_ms(struct db *db, enum decision_kind kind, const char *name);
bool decision_rows_have_any(struct db *db, enum decision_kind kind);

static inline bool decision_rows_have(struct db *db, enum decision_kind kind, const char *name)
{
    return decision_rows_covers_ms(db, kind, name) != ABSENT;
}

/* The value, for the caller to free, or NULL. */
json_t *decision_rows_get(struct db *db, enum decision_kind kind, const char *name);

/* An object of up to `limit` names and their values, for the caller to free. */
json_t *decision_rows_list(struct db *db, enum decision_kind kind, int64_t limit);

/* A set of all their names, for the caller to free. */
GHashTable *decision_rows_names(struct db *db, enum decision_kind kind);

/* Up to `limit` names of those that were made before a time, for g_ptr_array_unref. */
GPtrArray *decision_rows_older(struct db *db, enum decision_kind kind, int64_t before_ms,
                               int64_t limit);

/* The value of the latest that has resolved a dead letter with this id, or NULL. */
json_t *decision_rows_last_resolution(struct db *db, struct slice id);

/* Whether this death of a dead letter has been replayed or discarded. */
bool decision_rows_resolve(struct db *db, const char *name, const struct record_location *death);

/* Whether a dead letter has an edit, other than that of an earlier death which is resolved. */
bool decision_rows_have_edit(struct db *db, const char *name);

static inline json_t *decision_rows_get_edit(struct db *db, const char *name)
{
    return decision_rows_have_edit(db, name) ? decision_rows_get(db, DECISION_EDIT, name) : NULL;
}

/* A decision names one record of a dead letter, and must outlast its other copies too. These note
 * where one stands, and forget those of a partition that are below an offset. */
void decision_rows_note_copy(struct db *db, const char *name, const struct record_location *where);
void decision_rows_forget_copies(struct db *db, int32_t partition, int64_t below);

/* These return up to `limit` of struct decision_row, for g_array_unref: those that nothing needs
 * once the records below an offset are gone, and those written from `from_ms` until `until_ms`. */
GArray *decision_rows_spent(struct db *db, const struct record_location *below, int64_t limit);
GArray *decision_rows_written(struct db *db, int64_t from_ms, int64_t until_ms, int64_t limit);

#endif
