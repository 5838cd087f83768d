/* Brings a store of an earlier release up to schema.sql. */
#ifndef STORE_MIGRATE_H
#define STORE_MIGRATE_H

#include "store/db.h"

/* Call it within a transaction. Failures show at db_commit. */
void migrate_to_2(struct db *db);

#endif
