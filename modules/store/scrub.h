/* Rids the store's files of all that has been deleted from it, a slice of time a call.
 *
 * SQLite leaves deleted bytes in free pages, in the unused parts of pages and in its log. VACUUM
 * would remove them, but in one call that takes as long as the store is large, and twice its room.
 * This gives the free pages back, and zeroes the unused bytes of the others where they stand. It
 * changes no byte that SQLite reads, so a crash at any point is harmless. */
#ifndef STORE_SCRUB_H
#define STORE_SCRUB_H

#include "store/db.h"

enum scrub_result {
    SCRUB_GOES_ON,
    SCRUB_BLOCKED, /* Another process reads the store, or it has failed, which shows at db_check. */
    SCRUB_DONE,    /* What had been deleted before scrub_begin is gone. */
};

struct scrub *scrub_begin(struct db *db);

/* Outside a transaction. The store may be used as ever between two steps. After a failure of the
 * store, end it and begin again. */
enum scrub_result scrub_step(struct scrub *scrub);

/* Accepts NULL. */
void scrub_end(struct scrub *scrub);

#endif
