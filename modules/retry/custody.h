/* Squares the store with the group's checkpoints, and writes the next checkpoint from the store. */
#ifndef RETRY_CUSTODY_H
#define RETRY_CUSTODY_H

#include "retry/group.h"

/* Returns the source to read an assigned partition into: the stored one if nobody has moved on
 * since, or else a new one. NULL if the store has too many. Needs a backlog_commit after it. */
struct source *custody_take(struct instance *instance, const char *topic, int32_t partition,
                            const struct checkpoint *checkpoint);

/* Decides about the partition's stored sources that are not being read. Needs a commit too. */
void custody_judge(struct instance *instance, const char *topic, int32_t partition,
                   const struct checkpoint *checkpoint);

void custody_orphan(struct instance *instance, struct source *source);

/* Brings owned->checkpoint up to what the store holds now. */
MUST_CHECK int custody_update_checkpoint(struct instance *instance, struct owned *owned);

#endif
