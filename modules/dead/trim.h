/* Keeps the dead-letter topic from growing for ever: trims the resolved head of each partition, and
 * lets the decisions about what has left Kafka expire. */
#ifndef DEAD_TRIM_H
#define DEAD_TRIM_H

#include "dead/index.h"

struct dead_trim {
    struct dead_index *index;
    GArray *heads; /* struct partition_offset: all below was resolved at found_ms. */
    int64_t found_ms, replaced_logs;
    bool told_denied;
};

void dead_trim_init(struct dead_trim *trim, struct dead_index *index);
void dead_trim_clear(struct dead_trim *trim);
void dead_trim_sweep(struct dead_trim *trim);

#endif
