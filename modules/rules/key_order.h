/* Which of a blocked key's followers may go. Offsets are the source topic's, and times the steady
 * clock's.
 *
 * The consumer keeps the order: it hands back a follower that comes out of turn. These rules only
 * make that rare, and the key quick to drain. So they believe the latest receipt, even one that
 * says less than the one before. */
#ifndef RULES_KEY_ORDER_H
#define RULES_KEY_ORDER_H

#include <stdbool.h>
#include <stdint.h>

enum { KEY_WINDOW_MAX = 1000, KEY_CHECK_MS = 30000 };

struct key_order {
    int64_t done; /* The consumer has finished the key up to here. */
    int64_t sent; /* The followers up to here are on their way, in order. */
    int window, unanswered;
    int64_t check_ms; /* From this time, the lowest follower goes whatever it waits for. */
    int64_t checked;  /* The last that went so. */
};

void key_order_init(struct key_order *order, int64_t check_ms);

/* Whether the lowest follower may go, which waits for the key to be finished up to `after`. */
bool key_order_allows(const struct key_order *order, int64_t after, int64_t now_ms);
void key_order_take(struct key_order *order, int64_t offset, int64_t after, int64_t now_ms);

/* The receipt for the record at `offset`. */
void key_order_answer(struct key_order *order, int64_t offset, int64_t done, int64_t now_ms);

#endif
