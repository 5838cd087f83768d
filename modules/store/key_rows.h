/* An index of the stored records that have a place in a key's order. It is made from the blocks,
 * and may still name records that are done or gone. Failures show at db_check. */
#ifndef STORE_KEY_ROWS_H
#define STORE_KEY_ROWS_H

#include "store/db.h"

/* A key's rows are in order of the first three. */
struct key_row {
    int64_t key_id;
    int64_t position;         /* Its offset on the source topic. */
    int64_t queue_id, offset; /* And on the retry topic. */
    int64_t due_ms;
    int64_t after; /* -1 unless it is a follower. */
};

static inline struct key_row key_row_before(int64_t key_id)
{
    return (struct key_row){ key_id, -1 };
}

/* Both begin a transaction. The first writes nothing if the row is there. */
void key_rows_put(struct db *db, const struct key_row *row);
void key_rows_remove(struct db *db, const struct key_row *row);

/* Moves the row on to the next of its key. Returns false if there is none. */
bool key_rows_next(struct db *db, struct key_row *row);

/* The lowest key above this one that has a row, or 0. */
int64_t key_rows_next_key(struct db *db, int64_t key_id);

struct key_count {
    int64_t key_id, from_position;
    int64_t followers; /* One that is stored twice counts once. */
};

/* Counts some thousands more. Returns true when it is complete. */
bool key_rows_count(struct db *db, struct key_count *count);

/* Whether the key has at least `count` rows below this position. */
bool key_rows_has_before(struct db *db, int64_t key_id, int64_t position, int64_t count);

#endif
