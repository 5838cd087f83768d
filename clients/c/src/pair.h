/* Under key order, partition N of a source and of its own topic, with the table that they share.
 * The two are committed together, as they stood at one moment. */
#ifndef RETRYD_PAIR_H
#define RETRYD_PAIR_H

#include "partition.h"
#include "turn.h"

/* How much metadata the broker takes in a commit. */
struct retryd_room {
    size_t size;
    bool is_known;  /* Until then commits are padded to it. */
    bool is_padded; /* The latest commit was. */
};

struct retryd_pair {
    struct retryd_partition *source, *own;
    struct retryd_table table;
    struct retryd_chase chase;
    bool is_changed; /* Since the latest copy. */
    bool is_epoch_sent, is_epoch_committed;

    struct {
        size_t size; /* 0 while there is none. */
        char text[RETRYD_ROOM_MAX];
        int64_t source_offset, own_offset;
    } copy;
};

/* Starts an empty table at offset, in a new epoch. */
int retryd_pair_restart(struct retryd_pair *pair, int64_t offset, retryd_error *error);

/* Adds both partitions to offsets, if a copy is ready: every wrapper from before it is
 * acknowledged. Takes one if there is something new to commit. */
void retryd_pair_add_commit(struct retryd_pair *pair, struct retryd_room *room,
                            rd_kafka_topic_partition_list_t *offsets);

#endif
