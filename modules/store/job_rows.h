/* The saved state of bulk actions. Failures show at db_check. */
#ifndef STORE_JOB_ROWS_H
#define STORE_JOB_ROWS_H

#include "base/json.h"
#include "store/db.h"

/* A command takes one for each id on its line. */
enum { SNAPSHOTS_MAX = 50000 };

int64_t job_rows_next_id(struct db *db);
void job_rows_put(struct db *db, int64_t id, const json_t *state);
void job_rows_remove(struct db *db, int64_t id);

void job_rows_count_done(struct db *db, int64_t id);
int64_t job_rows_done(struct db *db, int64_t id);

/* The latest SNAPSHOTS_MAX are kept. The second returns the last serial, or -1. */
void job_rows_put_snapshot(struct db *db, int64_t id, int64_t last_serial);
int64_t job_rows_snapshot(struct db *db, int64_t id);

/* An array of all states, oldest first, for the caller to free. */
json_t *job_rows_list(struct db *db);

#endif
