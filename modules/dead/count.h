/* Counts the dead letters that a filter accepts, by cause and a slice at a time. */
#ifndef DEAD_COUNT_H
#define DEAD_COUNT_H

#include "store/dead.h"

struct dead_count {
    struct dead_scan scan;
    int64_t total;
    GArray *counts;      /* struct cause_count; largest first once it is complete. */
    GHashTable *indexes; /* From a cause to its index in counts, plus one. */

    enum { COUNT_UNDECIDED, COUNT_BY_CAUSE, COUNT_BY_LETTER } way;
    guint next_cause; /* Where counting by cause stands. */
    int64_t span_cursor;
};

/* Borrows the filter. Dead letters indexed after `last_serial` are left out. */
void dead_count_init(struct dead_count *count, struct schemas *schemas, const struct filter *filter,
                     int64_t last_serial);

/* Accepts one that is zeroed. */
void dead_count_clear(struct dead_count *count);

/* Returns true when it is complete; until then, call it after scan.wait_ms. A failure shows at
 * db_check, and spoils the counts. */
bool dead_count_step(struct dead_count *count, struct db *db);

#endif
