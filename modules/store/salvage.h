/* Carries the blocks that their checksums prove from a store that cannot be trusted into a new
 * one. They may be last copies. Whatever it misses is read from Kafka again. */
#ifndef STORE_SALVAGE_H
#define STORE_SALVAGE_H

#include "store/db.h"

/* Stops when `to` is full or fails, or after this long. */
enum { SALVAGE_MAX_MS = 30000 };

void salvage(const char *from_path, struct db *to);

#endif
