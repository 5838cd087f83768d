/* How many dead letters each job has resolved, counted as its decisions are read. Failures show at
 * db_check. */
#ifndef STORE_JOB_ROWS_H
#define STORE_JOB_ROWS_H

#include "store/decision_rows.h"

/* Call it before the decision is stored. */
void job_rows_note(struct db *db, const struct decision_row *row, const json_t *value,
                   const struct record_location *where);

int64_t job_rows_done(struct db *db, int64_t mark);

/* Forgets the counts of the jobs that the state topic does not have. */
void job_rows_sweep(struct db *db);

#endif
