/* The two groups that read the orders, and what an outage costs each. Billing takes any failure as
 * a reason to back off. Shipping needs only the database, and says when that is unavailable. */
#ifndef DEMO_ORDERS_H
#define DEMO_ORDERS_H

#include "demo/state.h"

/* Sets demo->orders, to be freed after the consumers are closed. */
MUST_CHECK int orders_open(struct demo *demo, struct error *err);

/* Accepts NULL. */
void orders_free(struct orders *orders);

/* Sets demo->policy. Retries under way keep their options. */
MUST_CHECK int orders_set_policy(struct demo *demo, const struct policy *policy, struct error *err);

#endif
