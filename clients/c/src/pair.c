#include "pair.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

int retryd_pair_restart(struct retryd_pair *pair, int64_t offset, retryd_error *error)
{
    uint64_t random;
    if (getentropy(&random, sizeof random) != 0)
        return retryd_error_set(error, "draw an epoch: %s", strerror(errno));
    retryd_table_start(&pair->table, random, offset);
    pair->source->next_offset = offset;
    pair->is_changed = true;
    pair->is_epoch_sent = pair->is_epoch_committed = false;
    pair->copy.size = 0;
    return 0;
}

static void take_copy(struct retryd_pair *pair)
{
    pair->copy.source_offset = pair->table.next;
    pair->copy.own_offset = pair->own->next_offset;
    pair->copy.size = retryd_table_write(&pair->table, pair->copy.own_offset, pair->copy.text);
    retryd_backlog_mark(&pair->source->backlog);
    retryd_backlog_mark(&pair->own->backlog);
    pair->is_changed = false;
}

void retryd_pair_add_commit(struct retryd_pair *pair, struct retryd_room *room,
                            rd_kafka_topic_partition_list_t *offsets)
{
    const struct retryd_backlog *source = &pair->source->backlog, *own = &pair->own->backlog;
    bool is_all_acknowledged = TAILQ_EMPTY(&source->parcels) && TAILQ_EMPTY(&own->parcels);
    if (pair->table.is_set && pair->is_changed && (pair->copy.size == 0 || is_all_acknowledged))
        take_copy(pair);
    if (pair->copy.size == 0 || source->marked_count > 0 || own->marked_count > 0)
        return;

    bool is_padded = !room->is_known && pair->copy.size < room->size;
    size_t size = is_padded ? room->size - 1 : pair->copy.size;
    char *text = malloc(size); /* The list frees it. */
    if (!text)
        return;
    memset(text, '.', size);
    memcpy(text, pair->copy.text, pair->copy.size);
    room->is_padded |= is_padded;

    rd_kafka_topic_partition_t *entry =
        rd_kafka_topic_partition_list_add(offsets, pair->source->topic, pair->source->number);
    entry->offset = pair->copy.source_offset;
    entry->metadata = text;
    entry->metadata_size = size;
    if (pair->copy.own_offset >= 0)
        rd_kafka_topic_partition_list_add(offsets, pair->own->topic, pair->own->number)->offset =
            pair->copy.own_offset;
    pair->copy.size = 0;
    pair->is_epoch_sent = true;
}
