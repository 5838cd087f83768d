/* Membership of the consumer group: taking partitions over, committing their checkpoints, and
 * handing them on. */
#ifndef RETRY_GROUP_H
#define RETRY_GROUP_H

#include "cluster/instance.h"
#include "io/consumer.h"
#include "store/backlog.h"

/* A partition that this instance owns. */
struct owned {
    struct source *source;
    struct checkpoint checkpoint; /* The inherited one, as this instance has carried it on. */
    const struct adopt_config *adoption;
    int64_t committed_changes;
    int64_t sought_anchor; /* Its offset, from a seek to it until something comes; or -1. */
};

struct group *group_open(struct instance *instance, struct error *err);
void group_close(struct group *group);

void group_join(struct group *group);
void group_leave(struct group *group);
bool group_has_left(const struct group *group);

/* Whether it has its share of the partitions, which may be none. */
bool group_is_member(const struct group *group);

/* A member whose partitions have each answered since it got them, or have had time to. */
bool group_is_fetching(const struct group *group);

/* A member with no reason to think that others have taken its partitions. */
bool group_may_release(const struct group *group);

/* Checks that its partitions are the same logs, and decides about the rows of those it had. */
void group_sweep(struct group *group);

/* struct owned, each valid until the next rebalance. */
const GPtrArray *group_owned(const struct group *group);
struct owned *group_find(const struct group *group, const char *topic, int64_t partition);

/* How many records have yet to be read, of one owned partition or, with NULL, of all. */
int64_t group_unread(const struct group *group, const struct owned *only);

struct consumer *group_consumer(const struct group *group);

/* Fetches the partition anew from its bookmark. Call between transactions. */
void group_rewind(struct group *group, struct owned *owned);

/* Reading cannot go on where it was, so the rows stored so far may be the last copies. They are
 * orphaned, and a new reading starts: at `position` in the same log, or at the beginning of
 * another. Call between transactions. */
MUST_CHECK int group_break_reading(struct group *group, struct owned *owned, bool is_same_log,
                                   int64_t position, struct error *err);

#endif
