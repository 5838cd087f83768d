/* The local copy of the state topic, and how far it and the dead-letter topic have been read.
 * Failures show at db_check or db_commit. */
#ifndef STORE_DECISIONS_H
#define STORE_DECISIONS_H

#include "rules/bookmark.h"
#include "store/db.h"
#include "wire/decision.h"

struct bookmark bookmarks_get(struct db *db, const char *topic, int32_t partition);
void bookmarks_put(struct db *db, const char *topic, int32_t partition, struct bookmark bookmark);

void decisions_put(struct db *db, enum decision_kind kind, const char *name, struct slice value,
                   const struct record_location *where);
void decisions_remove(struct db *db, enum decision_kind kind, const char *name);

bool decisions_has(struct db *db, enum decision_kind kind, const char *name);
bool decisions_has_any(struct db *db, enum decision_kind kind);

/* The value, for the caller to free, or NULL. */
json_t *decisions_get(struct db *db, enum decision_kind kind, const char *name);

/* An object of up to `limit` names and their values, for the caller to free. */
json_t *decisions_list(struct db *db, enum decision_kind kind, int64_t limit);

/* A decision names one copy of a dead letter, and must outlast the others too. These note where
 * another stands, and forget those of a partition that are below an offset. */
void decisions_note_copy(struct db *db, const char *name, const struct record_location *where);
void decisions_forget_copies(struct db *db, int32_t partition, int64_t below);

/* Adds to `keys` the keys of up to `limit` decisions about records below an offset, of which no
 * other copy is noted. */
void decisions_below(struct db *db, const struct record_location *where, int64_t limit,
                     GPtrArray *keys);

/* Forgets all that came from the two topics, so that they are read again. */
void decisions_forget_all(struct db *db);

#endif
