/* Keeps the dead-letter topic and the state topic from growing for ever: trims the resolved head
 * of the first, and tombstones each decision once its record has left Kafka. */
#ifndef DEAD_TRIM_H
#define DEAD_TRIM_H

#include "cluster/instance.h"

/* One partition of the dead-letter topic. */
struct tidy_partition {
    int64_t low;     /* Its first offset. */
    int64_t indexed; /* All below is in the index, and has just proved to be of this log. */
};

struct tidy *tidy_new(struct instance *instance);
void tidy_free(struct tidy *tidy);

void tidy_run(struct tidy *tidy, const struct tidy_partition *partitions, size_t count);

/* The topic has been replaced, so what was found resolved must not be trimmed. */
void tidy_forget(struct tidy *tidy);

#endif
