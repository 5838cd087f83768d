/* Keeps the dead-letter topic from growing for ever: trims the resolved head of each partition, and
 * lets the decisions about what has left Kafka expire. */
#ifndef DEAD_TRIM_H
#define DEAD_TRIM_H

#include "cluster/purge.h"
#include "dead/copy_forward.h"
#include "dead/index.h"

struct dead_trim {
    struct dead_index *index;
    GArray *heads; /* struct partition_offset: all below was resolved at found_ms. */
    int64_t found_ms, replaced_logs;
    bool told_denied;
};

void dead_trim_init(struct dead_trim *trim, struct dead_index *index);
void dead_trim_clear(struct dead_trim *trim);

/* A job knows a dead letter that was copied forward by its old place, so that is kept for it. */
void dead_trim_sweep(struct dead_trim *trim, bool has_jobs);

/* Takes a step towards ridding the topic of all that is resolved, for which it has what is not
 * copied forward. `caught_up_ms` is the latest erasure since which the topic has been read. */
void dead_trim_purge(struct dead_trim *trim, struct copy_forward *copier, struct purges *purges,
                     int64_t caught_up_ms);

#endif
