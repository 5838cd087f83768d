/* Keeps all instances together to each topic's rate.
 *
 * While it sends at a rate, an instance tells the others how much of it it wants, and takes its
 * fair share. One that has been silent for three seconds wants nothing. */
#ifndef RETRY_SHARED_RATES_H
#define RETRY_SHARED_RATES_H

#include "retry/release.h"

/* `tell` passes on an object from topics to rates. It returns 1, or if the others cannot hear it,
 * the part of each rate that this instance may assume. */
struct shared_rates *shared_rates_new(struct routes *routes, struct release *release,
                                      double (*tell)(void *context, json_t *wants), void *context);

/* Accepts NULL. */
void shared_rates_free(struct shared_rates *rates);

void shared_rates_hear(struct shared_rates *rates, int64_t from, json_t *wants);

#endif
