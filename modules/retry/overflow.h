/* Keeps one target's backlog from filling the store and stopping everyone else's retries.
 *
 * A target may hold three times as much as the store has room left: three quarters if it is alone.
 * Past that its records are counted but left in Kafka, where the checkpoint protects them, and a
 * second consumer fetches them when the target has shrunk. */
#ifndef RETRY_OVERFLOW_H
#define RETRY_OVERFLOW_H

#include "retry/targets.h"

struct overflow *overflow_new(struct instance *instance);
void overflow_free(struct overflow *overflow);

/* Whether the queue's next record must be left in Kafka. */
bool overflow_is_needed(const struct queue *queue, int64_t used_bytes, int64_t room_bytes);

/* Counts a record as left there, in the open transaction. */
void overflow_leave(struct overflow *overflow, struct queue *queue, struct place place);

/* There may be room now. */
void overflow_wake(struct overflow *overflow);

#endif
