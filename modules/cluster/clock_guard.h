/* The time that due times are compared with. A clock that is ahead would release records early.
 *
 * Due times are by the broker's clock, so the broker decides: its time is the stamp that it gives a
 * tombstone on the state topic. The system's clock is followed while the two agree. */
#ifndef CLUSTER_CLOCK_GUARD_H
#define CLUSTER_CLOCK_GUARD_H

#include "io/producer.h"

/* Calls `on_set` once, when the broker has first answered. */
struct clock_guard *clock_guard_new(const struct config *config, struct producer *producer,
                                    void (*on_set)(void *context), void *context);

/* Call after the producer is closed. Accepts NULL. */
void clock_guard_free(struct clock_guard *guard);

/* Asks the broker for the first time. Until it answers, the time is the system's. */
void clock_guard_start(struct clock_guard *guard);

/* Asks again if the system's clock differs from the time in use, and now and then anyway. */
void clock_guard_sweep(struct clock_guard *guard);

int64_t clock_guard_now_ms(const struct clock_guard *guard);

#endif
