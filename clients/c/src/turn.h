/* Whether it is a record's turn, and what its outcome does to the table. clients/README.md has the
 * rules. No I/O. */
#ifndef RETRYD_TURN_H
#define RETRYD_TURN_H

#include "record.h"
#include "table.h"

enum retryd_turn {
    RETRYD_CALL,   /* The handler gets it. */
    RETRYD_FOLLOW, /* It goes to retryd as a follower. */
    RETRYD_PASS,   /* Nothing is left to do for it. */
    RETRYD_WAIT,   /* The table is full. */
};

/* For a record of the source that is no jump, or else of the own topic. table is NULL with order
 * off. Neither changes it, so a record can be asked about again. */
enum retryd_turn retryd_turn_of_source(struct retryd_table *table, size_t room,
                                       retryd_record *record);
enum retryd_turn retryd_turn_of_own(struct retryd_table *table, retryd_record *record);

/* After the call, if there was one, and before the record's receipt and wrapper are made. */
void retryd_turn_end_source(struct retryd_table *table, retryd_record *record, int64_t now_ms);
void retryd_turn_end_own(struct retryd_table *table, retryd_record *record, enum retryd_turn turn,
                         int64_t now_ms);

/* The follower whose key is watched, to see whether it is finished as fast as it comes. */
struct retryd_chase {
    uint64_t hash;
    int64_t offset, since_ms;
};

/* For a source record that is to follow. True takes that back: its key has all but caught up, and
 * comes free only if the source waits a moment. now_ms is on the monotonic clock. */
bool retryd_turn_waits_for_key(struct retryd_chase *chase, struct retryd_table *table,
                               retryd_record *record, int64_t now_ms);

/* Whether record has a place in an order that table knows nothing of. */
bool retryd_turn_is_stray(const struct retryd_table *table, const retryd_record *record);

#endif
