/* Gets what was overwritten on the state topic, and can hold a payload, compacted away.
 *
 * Kafka lets no client trim a compacted topic. So this reads the topic, and if it finds such a
 * record, lowers the topic's max.compaction.lag.ms until it finds none. */
#ifndef CLUSTER_COMPACTION_H
#define CLUSTER_COMPACTION_H

#include "cluster/purge.h"

struct compaction;

struct compaction *compaction_new(struct instance *instance);

/* Call after the admin client and the decisions are closed. */
void compaction_free(struct compaction *compaction);

/* Takes a step. It finishes the purge, which is always the same one, or sets its problem. */
void compaction_tend(struct compaction *compaction, struct purge *purge);

#endif
