/* One record on its way out: to its target, or to the dead-letter topic. It is done once the broker
 * has acknowledged it, and otherwise waits again. */
#ifndef RETRY_DELIVERY_H
#define RETRY_DELIVERY_H

#include "retry/progress.h"

struct delivery_events {
    /* A record of this block waits again. */
    void (*returned)(void *context, struct queue *queue, int64_t due_ms, int64_t offset);
    /* The route's window was full, and has room. */
    void (*has_room)(void *context, struct route *route);
};

struct deliveries *deliveries_new(struct backlog *backlog, struct progress *progress,
                                  const struct delivery_events *events, void *context);

/* Call after the producer and the decisions are closed. */
void deliveries_free(struct deliveries *deliveries);

/* Whether the route may have more on its way. */
bool deliveries_have_room(const struct deliveries *deliveries, const struct route *route);

/* Narrows the window of a route that has not been filling it. Takes the steady clock. */
void deliveries_age_window(struct route *route, int64_t now_us);

bool deliveries_are_idle(const struct deliveries *deliveries);

/* Whether an acknowledgement is worth waiting for. None is on a route that has had a record on its
 * way since before `stuck_before_ms`, by the steady clock: its target may be gone. */
bool deliveries_are_awaited(const struct deliveries *deliveries, int64_t stuck_before_ms);

/* Sends a record of a loaded block. Unless the verdict is TARGET_SEND, it goes as a dead letter
 * with `cause`. Returns false if the store cannot tell whether it was cancelled. */
bool deliveries_send(struct deliveries *deliveries, struct queue *queue, const struct block *block,
                     const struct block_record *record, enum target_verdict verdict,
                     const char *cause);

/* Writes it to its partition of the retry topic again, due at once. */
void deliveries_copy_forward(struct deliveries *deliveries, struct queue *queue,
                             const struct block *block, const struct block_record *record);

/* Keeps a record from being sent, as if it were on its way. */
struct in_flight *deliveries_reserve(struct deliveries *deliveries, struct queue *queue,
                                     struct block_span span, int64_t offset, size_t size);

/* Ends that: the record is done, or it waits again. */
void deliveries_finish(struct in_flight *in_flight, bool is_done);

/* Ends that for one that has been cancelled. An ordered one is done once its marker is sent. */
void deliveries_cancel(struct in_flight *in_flight);

#endif
