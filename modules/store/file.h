/* Opening the store, and whether to trust what it holds.
 *
 * No commit waits for the disk: Kafka has every record. So a power cut can leave any mix of old and
 * new pages, and no check can tell, because an old page is a valid page. The file is therefore
 * marked, with a sync, while it is in use. One that has the mark of an earlier boot or of another
 * file is replaced, and only the blocks that their checksums prove are carried over. */
#ifndef STORE_FILE_H
#define STORE_FILE_H

#include "store/db.h"

/* Returns a store for the caller to close, or NULL with err set. Refuses a file that another
 * process has open. A corrupt file is set aside, and replaced in the same way. */
struct db *store_open(const char *path, int64_t max_bytes, struct error *err);

/* Syncs it and takes the mark off, or replaces it if it has proved corrupt. Accepts NULL. */
void store_close(struct db *db);

#endif
