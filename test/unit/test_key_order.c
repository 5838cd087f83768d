#include "expect.h"
#include "rules/key_order.h"

enum { NOW_MS = 1000000 };

/* The followers stand at every tenth offset. Sends those that may go, and returns how many. */
static int take_from(struct key_order *order, int64_t *next, int64_t now_ms)
{
    int taken = 0;
    for (; taken < 5000 && key_order_allows(order, *next - 10, now_ms); taken++, *next += 10)
        key_order_take(order, *next, *next - 10, now_ms);
    return taken;
}

static struct key_order blocked(void)
{
    struct key_order order;
    key_order_init(&order, NOW_MS + KEY_CHECK_MS);
    return order;
}

static void followers_wait_for_the_receipt_and_then_go_in_a_window_that_doubles(void **state)
{
    struct key_order order = blocked();
    int64_t next = 20;
    key_order_answer(&order, 10, 9, NOW_MS);
    assert_int_equal(take_from(&order, &next, NOW_MS), 0);

    key_order_answer(&order, 10, 10, NOW_MS);
    for (int trip = 1; trip < 12; trip++) {
        int64_t first = next;
        assert_int_equal(take_from(&order, &next, NOW_MS), MIN(1 << trip, KEY_WINDOW_MAX));
        for (int64_t offset = first; offset < next; offset += 10)
            key_order_answer(&order, offset, offset, NOW_MS);
    }
}

static void nothing_goes_ahead_over_a_gap_or_after_a_failure(void **state)
{
    struct key_order order = blocked();
    for (int i = 0; i < 9; i++)
        key_order_answer(&order, 10, 10, NOW_MS);
    key_order_take(&order, 20, 10, NOW_MS);
    assert_false(key_order_allows(&order, 30, NOW_MS));
    assert_true(key_order_allows(&order, 20, NOW_MS));
    key_order_answer(&order, 20, 10, NOW_MS);
    assert_false(key_order_allows(&order, 20, NOW_MS));
}

static void a_silent_key_is_checked_with_one_follower_every_30_seconds(void **state)
{
    struct key_order order = blocked();
    for (int64_t now_ms = NOW_MS + 30000; now_ms < NOW_MS + 100000; now_ms += 30000) {
        int64_t next = 20;
        assert_int_equal(take_from(&order, &next, now_ms - 1), 0);
        assert_int_equal(take_from(&order, &next, now_ms), 1);
        key_order_answer(&order, 20, 9, now_ms);
    }
}

static void a_check_that_is_finished_brings_the_next_at_once(void **state)
{
    struct key_order order = blocked();
    for (int64_t offset = 20; offset < 60; offset += 10) {
        assert_true(key_order_allows(&order, offset, NOW_MS + 30000));
        key_order_take(&order, offset, offset, NOW_MS + 30000);
        assert_false(key_order_allows(&order, offset + 10, NOW_MS + 30000));
        key_order_answer(&order, offset, offset, NOW_MS + 30000);
    }
}

static void a_receipt_that_said_too_much_is_put_right_by_the_next(void **state)
{
    struct key_order order = blocked();
    key_order_answer(&order, 10, INT64_MAX, NOW_MS);
    key_order_take(&order, 20, 10, NOW_MS);
    key_order_answer(&order, 20, 9, NOW_MS);
    assert_false(key_order_allows(&order, 10, NOW_MS));
}

int main(void)
{
    const struct CMUnitTest orders[] = {
        cmocka_unit_test(followers_wait_for_the_receipt_and_then_go_in_a_window_that_doubles),
        cmocka_unit_test(nothing_goes_ahead_over_a_gap_or_after_a_failure),
        cmocka_unit_test(a_silent_key_is_checked_with_one_follower_every_30_seconds),
        cmocka_unit_test(a_check_that_is_finished_brings_the_next_at_once),
        cmocka_unit_test(a_receipt_that_said_too_much_is_put_right_by_the_next),
    };
    return cmocka_run_group_tests(orders, NULL, NULL);
}
