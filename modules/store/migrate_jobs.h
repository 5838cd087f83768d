/* Version 1 kept an instance's jobs in a table of their own. */
#ifndef STORE_MIGRATE_JOBS_H
#define STORE_MIGRATE_JOBS_H

#include "store/db.h"

/* Turns the rows of job_1 into decisions that the state topic has yet to get, and drops the table.
 */
void migrate_jobs(struct db *db);

#endif
