/* Sends each record when it is due, and its gate lets it through. Followers are not its business.
 *
 * Every route has its own pace, window and backoff, so one that is missing, slow or paused delays
 * no other. */
#ifndef RETRY_RELEASE_H
#define RETRY_RELEASE_H

#include "retry/delivery.h"

struct release_events {
    /* Nothing is sent while this says no. Call release_sweep when that ends. */
    bool (*may_release)(void *context);
    /* A scheduled record is due after the log's current_ms. Wake its route when that has moved. */
    void (*needs_current)(void *context, struct log *log);
};

struct release *release_new(struct backlog *backlog, const struct progress *progress,
                            struct deliveries *deliveries, const struct release_events *events,
                            void *context);
void release_free(struct release *release);

/* A record waits at this place of the queue. */
void release_note(struct release *release, struct queue *queue, int64_t due_ms, int64_t offset);

/* Something that held the route back may be gone. */
void release_wake(struct release *release, struct route *route);

/* Looks at every queue afresh. */
void release_sweep(struct release *release);

/* How many dead letters the broker refused when last tried. */
int64_t release_stuck_count(const struct release *release);

#endif
