/* A partition that the consumer owns. */
#ifndef RETRYD_PARTITION_H
#define RETRYD_PARTITION_H

#include "publisher.h"

/* A record of a source topic that was read and may not start yet, or the end of its partition.
 * Pausing throws away what was prefetched, so a short wait is spent here. */
struct retryd_arrival {
    STAILQ_ENTRY(retryd_arrival) link;
    rd_kafka_event_t *event; /* Keeps the record's bytes. */
    retryd_record *record;   /* NULL for the end. */
    int64_t offset;
};

struct retryd_partition {
    TAILQ_ENTRY(retryd_partition) link;
    char topic[RETRYD_TOPIC_MAX + 1];
    int32_t number;
    int64_t next_offset;      /* All before it are handled or in the backlog. -1 until known. */
    int64_t committed_offset; /* -1 until we have committed one. */
    struct retryd_backlog backlog;
    struct retryd_pair *pair; /* NULL with order off. */
    bool owns_pair;           /* It is the pair's source. */

    STAILQ_HEAD(, retryd_arrival) arrivals;
    size_t arrival_count, arrival_bytes;
    bool is_crowded; /* With arrivals, so that it must be paused. */
    bool is_blocked; /* The first of them waits for room in the table, and we have said so. */

    bool is_paused;
    bool is_revoked;
};

/* NULL when out of memory. */
struct retryd_partition *retryd_partition_new(const char *topic, int32_t number);
void retryd_partition_free(struct retryd_partition *partition);

/* Takes over what arrival points to, unless it is out of memory. */
bool retryd_partition_keep(struct retryd_partition *partition,
                           const struct retryd_arrival *arrival);
void retryd_partition_drop_first(struct retryd_partition *partition);

void retryd_arrival_clear(struct retryd_arrival *arrival);

#endif
