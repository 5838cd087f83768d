/* The dead letters in spans of a hundred or two, in order of seq. Each span has its count, and a
 * Bloom filter of every run of up to four bytes in its errors. So a search for an error passes over
 * most spans without reading a row, and any search can tell how far it has come.
 *
 * For store/dead.c. Failures show at db_check or db_commit. */
#ifndef STORE_DEAD_SPANS_H
#define STORE_DEAD_SPANS_H

#include "store/db.h"

/* Call these after the row has been inserted, or deleted. */
void dead_spans_add(struct db *db, int64_t seq, struct slice error);
void dead_spans_remove(struct db *db, int64_t seq);

/* Makes the spans of a table that has none yet. */
void dead_spans_build(struct db *db);

/* Where a cause's title can leave out some of an error. */
#define DEAD_TITLE_GAPS "#:"

/* Moves a scan's cursor past the spans in which no error has the pieces of `part` between those, in
 * any letter case. Returns false if the deadline came first. */
bool dead_spans_skip(struct db *db, const char *part, bool is_newest_first, int64_t *cursor,
                     int64_t deadline_us);

/* About which share of the dead letters between two seqs lies below a third, from 0 to 1. */
double dead_spans_share_below(struct db *db, int64_t above, int64_t below, int64_t seq);

#endif
