/* Each kind of transaction that the service makes, in an order in which they can follow each other
 * from an empty store. */
#ifndef TEST_STORE_CHANGES_H
#define TEST_STORE_CHANGES_H

#include "store/db.h"

struct store_change {
    const char *name;
    int (*make)(struct db *db, struct error *err); /* May be repeated if it fails. */
    int stride; /* Above 1: it has too many writes to fail each. */
};

/* Ends with one that has no name. */
extern const struct store_change store_changes[];

#endif
