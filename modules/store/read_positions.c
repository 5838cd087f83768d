#include "store/read_positions.h"

struct read_position read_positions_get(struct db *db, const char *topic, int32_t partition)
{
    struct sqlite3_stmt *row = db_query(db,
                                        "SELECT next, witness_offset, witness_fingerprint "
                                        "FROM read_position WHERE topic = ? AND partition = ?",
                                        "si", topic, (int64_t)partition);
    if (!db_row(db, row))
        return READ_POSITION_START;
    struct read_position at = { db_int(row, 0), { db_int(row, 1), db_int(row, 2) } };
    db_end(row);
    return at;
}

void read_positions_put(struct db *db, const char *topic, int32_t partition,
                        struct read_position at)
{
    db_run(db, db_query(db, "REPLACE INTO read_position VALUES (?, ?, ?, ?, ?)", "siiii", topic,
                        (int64_t)partition, at.next, at.witness.offset, at.witness.fingerprint));
}

void read_positions_forget(struct db *db, const char *topic)
{
    db_run(db, db_query(db, "DELETE FROM read_position WHERE topic = ?", "s", topic));
}
