/* Brings a store of an earlier release up to schema.sql. */
#ifndef STORE_MIGRATE_H
#define STORE_MIGRATE_H

#include "store/db.h"

/* Call it within a transaction. Failures show at db_commit. */
void migrate_to_2(struct db *db);

/* Follows that, or goes on with it after a crash. Moves the waiting records a few megabytes to a
 * transaction, so that the disk need not hold them twice. */
MUST_CHECK int migrate_rows_to_blocks(struct db *db, struct error *err);

#endif
