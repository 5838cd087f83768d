/* Sends each record when it is due, and removes its row when the broker has acknowledged it.
 *
 * Every target has its own pace, window and backoff, so one that is missing, slow or paused
 * delays no other. */
#ifndef RETRY_RELEASE_H
#define RETRY_RELEASE_H

#include "retry/targets.h"

struct release *release_new(struct instance *instance);
void release_free(struct release *release);

/* A row has been stored at, or moved to, this place. */
void release_note(struct release *release, struct queue *queue, struct place place);

/* Something that held the target back may be gone. */
void release_wake(struct release *release, struct target *target);

/* Looks at every queue in the store afresh. */
void release_sweep(struct release *release);

/* Whether nothing is on its way to the broker, or waits to be removed. */
bool release_is_idle(const struct release *release);

/* How many rows it has finished with since the start. */
int64_t release_count(const struct release *release);

/* How many dead letters the broker refused when last tried, up to 10,000. */
int64_t release_stuck_count(const struct release *release);

/* Keeps a row from being sent. Returns NULL if it is on its way already. */
struct flight *release_hold(struct release *release, struct queue *queue, struct backlog_row row,
                            size_t size);

/* Ends a hold: the row is removed, or it waits again. */
void release_end_hold(struct flight *flight, bool remove);

#endif
