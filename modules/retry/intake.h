/* Stores what is read from the owned partitions, a batch to a transaction.
 * When the store is full or failing it pauses, and later reads again from where the store ends. */
#ifndef RETRY_INTAKE_H
#define RETRY_INTAKE_H

#include "retry/group.h"
#include "retry/targets.h"
#include "wire/arrival.h"

struct intake *intake_new(struct instance *instance);
void intake_free(struct intake *intake);

/* The group consumer's events. Their context is the service. */
void intake_on_record(void *instance, const struct record *record);
void intake_on_end(void *instance, const struct partition_offset *end);
void intake_on_batch_end(void *instance);
void intake_on_missing(void *instance, const char *topic);

/* A new assignment is being fetched, with nothing paused. */
void intake_restart(struct intake *intake);

/* Why it is paused, or NULL. */
const char *intake_pause_reason(const struct intake *intake);

/* What the store can still take, less a reserve for decisions. */
int64_t intake_room_bytes(struct instance *instance);

/* For overflow, which stores in the same way. */

/* Reads a record. Returns NULL if it is done with or cancelled. Valid until the next call. */
struct arrival *intake_read(struct intake *intake, const struct owned *owned,
                            const struct record *record);

/* The queue that an arrival belongs in. May turn it into a dead letter. */
struct queue *intake_queue(struct intake *intake, struct source *source, struct arrival *arrival);

/* Adds the row, and returns about how much room it takes. */
int64_t intake_put(struct intake *intake, struct queue *queue, const struct arrival *arrival);

#endif
