/* What an erasure asks of the store. Failures show at db_check. */
#ifndef STORE_ERASURE_ROWS_H
#define STORE_ERASURE_ROWS_H

#include "store/db.h"

/* The names of up to `limit` more edits, for g_ptr_array_unref. Start with *cursor at 0. */
GPtrArray *erasure_rows_next_edits(struct db *db, int64_t *cursor, int64_t limit);

/* One past the last record below `limit`, on a partition of the dead-letter topic, that is resolved
 * or is a spare copy; 0 if there is none. */
int64_t erasure_rows_resolved_end(struct db *db, const char *topic, int32_t partition,
                                  int64_t limit);

/* The paths of the damaged stores that were set aside next to this one, for g_strfreev. */
char **erasure_rows_set_aside(const struct db *db);

#endif
