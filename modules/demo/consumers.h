/* The demo's consumers: ordinary users of the C client library, stepped from the loop. */
#ifndef DEMO_CONSUMERS_H
#define DEMO_CONSUMERS_H

#include <retryd.h>

#include "demo/state.h"

/* The mock holds an empty fetch for the whole wait, even if a record comes meanwhile. */
#define DEMO_FETCH_WAIT_MS "25"

/* The settings that all share, with the shortest tier alone. For the caller to free. */
retryd_config *consumers_config(const struct demo *demo, enum department group);

/* Frees config. Waits for a real broker, on which it creates the group's own topic. */
MUST_CHECK int consumers_add(struct demo *demo, enum department group, retryd_config *config,
                             retryd_handler *handler, void *context, struct error *err);

/* Handles a slice of each one's records. Returns 1 if more may be waiting, 0 if not, or -1. */
MUST_CHECK int consumers_step(struct demo *demo, struct error *err);

bool consumers_are_ready(const struct demo *demo);

/* Commits and leaves the groups. */
void consumers_close(struct demo *demo);

#endif
