/* The saved state of bulk actions. Failures show at db_check. */
#ifndef STORE_JOB_ROWS_H
#define STORE_JOB_ROWS_H

#include "base/json.h"
#include "store/db.h"

int64_t job_rows_next_id(struct db *db);
void job_rows_put(struct db *db, int64_t id, const json_t *state);
void job_rows_remove(struct db *db, int64_t id);

/* An array of all states, oldest first, for the caller to free. */
json_t *job_rows_list(struct db *db);

#endif
