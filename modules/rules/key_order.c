#include "rules/key_order.h"

#include <glib.h>

void key_order_init(struct key_order *order, int64_t check_ms)
{
    *order = (struct key_order){ -1, -1, .window = 1, .check_ms = check_ms, .checked = -1 };
}

static bool is_next(const struct key_order *order, int64_t after)
{
    return after <= order->done || (after <= order->sent && order->unanswered < order->window);
}

bool key_order_allows(const struct key_order *order, int64_t after, int64_t now_ms)
{
    return is_next(order, after) || now_ms >= order->check_ms;
}

void key_order_take(struct key_order *order, int64_t offset, int64_t after, int64_t now_ms)
{
    if (is_next(order, after)) {
        order->sent = MAX(order->sent, offset);
        order->unanswered += order->unanswered < KEY_WINDOW_MAX;
    } else {
        key_order_answer(order, offset, MIN(order->done, offset - 1), now_ms);
        order->checked = offset;
    }
    order->check_ms = now_ms + KEY_CHECK_MS;
}

void key_order_answer(struct key_order *order, int64_t offset, int64_t done, int64_t now_ms)
{
    bool is_finished = done >= offset;
    order->done = done;
    order->window = is_finished ? MIN(order->window + 1, KEY_WINDOW_MAX) : 1;
    order->unanswered -= order->unanswered > 0;
    if (!is_finished || done >= order->sent) {
        order->sent = done;
        order->unanswered = 0;
    }

    /* Followers that the consumer has parked after a crash each wait for themselves. */
    if (is_finished)
        order->check_ms = offset == order->checked ? now_ms : now_ms + KEY_CHECK_MS;
}
