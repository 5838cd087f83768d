/* Finds partitions that the group has given to nobody, and has it share them out again.
 *
 * The group's leader leaves out a topic that its broker lacks just then: one that is being made
 * again, or that this broker has yet to hear of. librdkafka joins anew only if one refresh of its
 * metadata differs from the last, and those may both have the topic. */
#ifndef RETRY_UNASSIGNED_H
#define RETRY_UNASSIGNED_H

#include "retry/group.h"

struct unassigned *unassigned_new(const struct intake *intake, struct group *group);

/* Call after the admin client is closed. */
void unassigned_free(struct unassigned *unassigned);

/* Asks the broker only after a change, and not at all if this instance has every partition. */
void unassigned_sweep(struct unassigned *unassigned);

#endif
