/* How far the state topic and the dead-letter topic have been read.
 * Failures show at db_check or db_commit. */
#ifndef STORE_READ_POSITIONS_H
#define STORE_READ_POSITIONS_H

#include "rules/log_check.h"
#include "store/db.h"

struct read_position read_positions_get(struct db *db, const char *topic, int32_t partition);
void read_positions_put(struct db *db, const char *topic, int32_t partition,
                        struct read_position at);
void read_positions_forget(struct db *db, const char *topic);

#endif
