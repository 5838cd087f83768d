/* Follows every partition of one topic into the store. What a run of records changes is committed
 * together with the read positions, and read again if that fails. */
#ifndef CLUSTER_FOLLOWER_H
#define CLUSTER_FOLLOWER_H

#include "cluster/instance.h"
#include "cluster/reader.h"

struct follower_events {
    /* These two are called within the transaction. `follows_gap`: offsets before the record are
     * gone unread. Returning false leaves the record, and pauses its partition. */
    bool (*record)(void *context, const struct record *record, bool follows_gap);
    void (*other_log)(void *context, int32_t partition);

    void (*batch_end)(void *context, bool is_committed);

    /* Optional: asked every second while a partition is paused. */
    bool (*may_resume)(void *context);
};

struct followed {
    struct reader reader;
    struct read_position saved;
};

struct follower {
    /* Set these before follower_init. */
    struct instance *instance;
    const char *topic;
    bool may_be_compacted;
    const struct follower_events *events;
    void *context;

    GPtrArray *partitions; /* struct followed, by number. */
    struct task resume;
};

void follower_init(struct follower *follower);
void follower_clear(struct follower *follower);

/* Starts to read, or looks for new partitions. */
void follower_discover(struct follower *follower);

/* Whether every partition has been read to its end, or there is no topic to read. */
bool follower_has_ended(const struct follower *follower);

#endif
