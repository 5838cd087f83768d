/* The demo's orders, and which of them the billing service fails on. No I/O and no randomness:
 * every run tells the same story. */
#ifndef DEMO_SHOP_H
#define DEMO_SHOP_H

#include "base/slice.h"

#define SHOP_DATABASE "orders-db"
#define SHOP_DOWN_TYPE "DatabaseUnavailable"
#define SHOP_DOWN_MESSAGE "the connection to " SHOP_DATABASE ":5432 was refused"

enum { SHOP_FIRST_ORDER = 1001 };

/* What goes wrong in the shop. */
struct trouble {
    int failure_percent; /* Of new orders. At 100 every attempt fails, and at 0 none. */
    bool is_database_down;
};

struct verdict {
    int64_t number;   /* The order's; 0 if the payload does not say. */
    const char *type; /* The error's; NULL if the order is saved. */
    bool is_permanent;
    char message[160];
};

/* Spreads evenly over [0, 1) as n rises, so even a few records show the failure rate. */
double shop_luck(int64_t n);

/* An order as JSON, for the caller to free. A few of those that fail have a misspelt currency,
 * which an edit can mend. */
char *shop_make_order(int64_t number, const struct trouble *trouble, int64_t now_ms);

struct verdict shop_judge(struct slice payload, uint32_t attempt, uint32_t replays,
                          const struct trouble *trouble);

#endif
