/* The demo's consumer: an ordinary user of the C client library, stepped from the loop. */
#ifndef DEMO_BILLING_H
#define DEMO_BILLING_H

#include "demo/state.h"

/* The mock holds an empty fetch for the whole wait, even if a record comes meanwhile. */
#define DEMO_FETCH_WAIT_MS "25"

/* Waits for a real broker, on which it creates the group's own topic. */
struct billing *billing_open(struct demo *demo, struct error *err);

/* Commits and leaves the group. Accepts NULL. */
void billing_close(struct billing *billing);

/* Handles a slice of the orders. Returns 1 if more may be waiting, 0 if not, or -1. */
MUST_CHECK int billing_step(struct billing *billing, struct error *err);

bool billing_is_ready(const struct billing *billing);

/* Sets demo->policy. Retries under way keep their options. */
MUST_CHECK int billing_set_policy(struct billing *billing, const struct policy *policy,
                                  struct error *err);

#endif
