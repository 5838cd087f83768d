/* Counts the dead letters that a filter accepts, by cause and a slice at a time. */
#ifndef DEAD_COUNT_H
#define DEAD_COUNT_H

#include "store/dead.h"

struct census {
    struct dead_scan scan;
    int64_t total;
    GArray *counts;     /* struct cause_count; largest first once it is complete. */
    GHashTable *places; /* From a cause to its index in counts, plus one. */

    enum { CENSUS_UNDECIDED, CENSUS_BY_CAUSE, CENSUS_BY_LETTER } way;
    guint next_cause; /* Where counting by cause stands. */
    int64_t span_cursor;
};

/* Borrows the filter. Dead letters indexed after `last_serial` are left out. */
void census_init(struct census *census, const struct filter *filter, int64_t last_serial);

/* Accepts one that is zeroed. */
void census_clear(struct census *census);

/* Returns true when it is complete. A failure shows at db_check, and spoils the counts. */
bool census_step(struct census *census, struct db *db);

#endif
