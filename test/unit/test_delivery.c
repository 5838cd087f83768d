/* Which acknowledgements a handover waits for. The linker hands the deliveries this clock. */
#include "expect.h"
#include "retry/delivery.h"

static int64_t now_ms;

int64_t steady_us(void) __asm__("__wrap_clock_steady_us");

int64_t steady_us(void)
{
    return now_ms * 1000;
}

static void on_returned(void *context, struct queue *queue, int64_t due_ms, int64_t offset)
{
}

static struct in_flight *send_at(struct deliveries *deliveries, struct queue *queue, int64_t at_ms)
{
    now_ms = at_ms;
    return deliveries_reserve(deliveries, queue, (struct block_span){ 0 }, at_ms, 1);
}

static void a_stuck_route_is_not_waited_for_and_others_are(void **state)
{
    const struct delivery_events events = { .returned = on_returned };
    struct backlog backlog = { 0 };
    struct log log = { 0 };
    struct route routes[2] = { 0 };
    struct queue deleted = { .log = &log, .route = &routes[0] };
    struct queue healthy = { .log = &log, .route = &routes[1] };
    struct deliveries *deliveries = deliveries_new(&backlog, NULL, &events, NULL);
    assert_false(deliveries_are_awaited(deliveries, 0));

    struct in_flight *oldest = send_at(deliveries, &deleted, 1000);
    struct in_flight *fresh = send_at(deliveries, &deleted, 5000);
    assert_true(deliveries_are_awaited(deliveries, 1000));
    assert_false(deliveries_are_awaited(deliveries, 2000));

    struct in_flight *other = send_at(deliveries, &healthy, 5001);
    assert_true(deliveries_are_awaited(deliveries, 2000));
    deliveries_finish(other, false);
    assert_false(deliveries_are_awaited(deliveries, 2000));

    deliveries_finish(oldest, false);
    assert_true(deliveries_are_awaited(deliveries, 2000));
    deliveries_finish(fresh, false);
    assert_true(deliveries_are_idle(deliveries));
    offset_set_clear(&log.in_flight);
    deliveries_free(deliveries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stuck_route_is_not_waited_for_and_others_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
