/* Keeps every listed dead letter in Kafka: writes it to its topic again, with its time of death,
 * before the retention or an erasure ends it, or once something else has. */
#ifndef DEAD_COPY_FORWARD_H
#define DEAD_COPY_FORWARD_H

#include "cluster/follower.h"
#include "cluster/purge.h"
#include "store/dead.h"

struct copy_forward {
    const struct follower *follower; /* Of the dead-letter topic. */
    bool is_in_round;
    struct dead_place after;
    int64_t sends, send_bytes;
    int64_t logged_ms;

    /* For this round: an erasure needs all below this out of the way. */
    int64_t clear_partition, clear_below;
    struct purge *purge;
};

/* Begins a round, unless one is under way. A round ends once the producer and the decisions are
 * closed, and needs no other clearing. */
void copy_forward_sweep(struct copy_forward *copier);

/* The same, and the round also copies all that stands below the purge's goal on this partition. */
void copy_forward_clear(struct copy_forward *copier, struct purge *purge, int32_t partition);

#endif
