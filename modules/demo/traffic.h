/* Produces the demo's orders, and its accounts' events, at an even pace. */
#ifndef DEMO_TRAFFIC_H
#define DEMO_TRAFFIC_H

#include "demo/state.h"

enum { TRAFFIC_MAX_PER_S = 500 };

struct traffic *traffic_open(struct demo *demo, struct error *err);

/* Accepts NULL. */
void traffic_close(struct traffic *traffic);

/* Sends what has fallen due since the last call. */
void traffic_step(struct traffic *traffic);

#endif
