/* An index of the waiting records that have a schedule id, stored or left in Kafka. It is made from
 * the records, and may still name some that are done. Failures show at db_check. */
#ifndef STORE_SCHEDULE_ROWS_H
#define STORE_SCHEDULE_ROWS_H

#include "store/db.h"

struct schedule_row {
    int64_t queue_id, offset, due_ms;
};

/* Both begin a transaction. The first writes nothing if the row is there. */
void schedule_rows_put(struct db *db, struct slice id, struct schedule_row row);
void schedule_rows_remove(struct db *db, int64_t queue_id, int64_t offset);

bool schedule_rows_have(struct db *db, int64_t queue_id, int64_t offset);

/* Moves the row, all zero at first, on to the next with this id. Returns false if there is none. */
bool schedule_rows_next(struct db *db, struct slice id, struct schedule_row *row);

#endif
