/* Keeps every listed dead letter in Kafka: writes it to its topic again, with its time of death,
 * before the retention ends it or once something else has. */
#ifndef DEAD_COPY_FORWARD_H
#define DEAD_COPY_FORWARD_H

#include "cluster/follower.h"
#include "store/dead.h"

struct copy_forward {
    const struct follower *follower; /* Of the dead-letter topic. */
    bool is_in_round;
    struct dead_place after;
    int64_t sends, send_bytes;
    int64_t logged_ms;
};

/* Begins a round, unless one is under way. A round ends once the producer and the decisions are
 * closed, and needs no other clearing. */
void copy_forward_sweep(struct copy_forward *copier);

#endif
