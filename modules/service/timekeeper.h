/* Decides whether to follow a step of the system's clock. A wrong one would release records early.
 *
 * Due times are by the broker's clock, so the broker decides: its time is the stamp that it gives a
 * tombstone on the state topic. */
#ifndef SERVICE_TIMEKEEPER_H
#define SERVICE_TIMEKEEPER_H

#include "service/service.h"

struct timekeeper *timekeeper_new(struct service *service);

/* Call after the producer is closed. Accepts NULL. */
void timekeeper_free(struct timekeeper *timekeeper);

void timekeeper_sweep(struct timekeeper *timekeeper);

#endif
