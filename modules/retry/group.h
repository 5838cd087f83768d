/* Membership of the consumer group: taking partitions over, committing their checkpoints, and
 * handing them on. */
#ifndef RETRY_GROUP_H
#define RETRY_GROUP_H

#include "retry/delivery.h"
#include "retry/intake.h"

/* Calls `on_change` when more may be released. */
struct group *group_open(struct intake *intake, struct progress *progress,
                         const struct deliveries *deliveries, void (*on_change)(void *context),
                         void *context, struct error *err);

/* Accepts NULL. */
void group_close(struct group *group);

void group_join(struct group *group);
void group_leave(struct group *group);
bool group_has_left(const struct group *group);

/* A takeover waits for the decisions and the progress topic. Call this when either has come. */
void group_proceed(struct group *group);

/* Whether it has its share of the partitions, which may be none. */
bool group_is_member(const struct group *group);

/* A member whose partitions have each answered since it got them, or have had time to. */
bool group_is_fetching(const struct group *group);

/* A member with no reason to think that others have taken its partitions. */
bool group_may_release(const struct group *group);

/* Tells one assignment from the next: when it began, by the steady clock. 0 unless it may release.
 */
int64_t group_assignment(const struct group *group);

/* How many partitions one of the group's topics has, as far as this member has heard. */
int32_t group_partition_count(const struct group *group, const char *topic);

/* Checks that its partitions are the same logs, and decides about the blocks of others. */
void group_sweep(struct group *group);

/* Its name in the group, for the caller to free. */
char *group_member_id(const struct group *group);

#endif
