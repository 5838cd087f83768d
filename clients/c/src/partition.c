#include "partition.h"

#include <stdio.h>
#include <stdlib.h>

/* Reading resumes at half of these, which leaves time for a fetch. */
enum { ARRIVALS_MAX = 512, ARRIVAL_BYTES_MAX = 1024 * 1024 };

struct retryd_partition *retryd_partition_new(const char *topic, int32_t number)
{
    struct retryd_partition *partition = calloc(1, sizeof *partition);
    if (!partition)
        return NULL;
    snprintf(partition->topic, sizeof partition->topic, "%s", topic);
    partition->number = number;
    partition->next_offset = -1;
    partition->committed_offset = -1;
    TAILQ_INIT(&partition->backlog.parcels);
    STAILQ_INIT(&partition->arrivals);
    return partition;
}

void retryd_partition_free(struct retryd_partition *partition)
{
    while (!STAILQ_EMPTY(&partition->arrivals))
        retryd_partition_drop_first(partition);
    free(partition);
}

static size_t size_of(const struct retryd_arrival *arrival)
{
    return arrival->record ? arrival->record->message->len + arrival->record->message->key_len : 0;
}

bool retryd_partition_keep(struct retryd_partition *partition, const struct retryd_arrival *arrival)
{
    struct retryd_arrival *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = *arrival;
    STAILQ_INSERT_TAIL(&partition->arrivals, kept, link);
    partition->arrival_count++;
    partition->arrival_bytes += size_of(kept);
    if (partition->arrival_count >= ARRIVALS_MAX || partition->arrival_bytes >= ARRIVAL_BYTES_MAX)
        partition->is_crowded = true;
    return true;
}

void retryd_partition_drop_first(struct retryd_partition *partition)
{
    struct retryd_arrival *first = STAILQ_FIRST(&partition->arrivals);
    STAILQ_REMOVE_HEAD(&partition->arrivals, link);
    partition->arrival_count--;
    partition->arrival_bytes -= size_of(first);
    if (partition->arrival_count < ARRIVALS_MAX / 2 &&
        partition->arrival_bytes < ARRIVAL_BYTES_MAX / 2)
        partition->is_crowded = false;
    retryd_arrival_clear(first);
    free(first);
}

void retryd_arrival_clear(struct retryd_arrival *arrival)
{
    retryd_record_free(arrival->record);
    rd_kafka_event_destroy(arrival->event);
}
