#include "expect.h"
#include "rules/gate.h"

enum { START_MS = 1000000 };

static int take_all(struct gate *gate, int64_t now_ms)
{
    int taken = 0;
    for (; taken < 5000 && gate_wait_ms(gate, now_ms) == 0; taken++)
        gate_take(gate, now_ms);
    return taken;
}

/* Sends all that may go, and has each succeed. Returns how many went. */
static int round_trip(struct gate *gate, int64_t now_ms)
{
    int taken = take_all(gate, now_ms);
    for (int i = 0; i < taken; i++)
        assert_true(gate_answer(gate, true, now_ms));
    return taken;
}

static struct gate gate_with_window(int window)
{
    struct gate gate;
    gate_init(&gate, 0);
    while (gate.window < window)
        round_trip(&gate, START_MS);
    return gate;
}

static void probes_go_after_a_second_and_then_every_five(void **state)
{
    struct gate gate;
    int64_t now_ms = START_MS;
    gate_init(&gate, now_ms);
    const int gaps_ms[] = { 1000, 2000, 4000, 5000, 5000 };
    EACH (gap_ms, gaps_ms) {
        assert_int_equal(gate_wait_ms(&gate, now_ms), *gap_ms);
        now_ms += *gap_ms;
        assert_int_equal(take_all(&gate, now_ms), 1);
        assert_true(gate_answer(&gate, false, now_ms));
    }
}

static void unanswered_probes_grow_rare_but_go_on(void **state)
{
    struct gate gate;
    gate_init(&gate, 0);
    int64_t now_ms = START_MS;
    const int gaps_ms[] = { 20000, 40000, 60000, 60000 };
    EACH (gap_ms, gaps_ms) {
        assert_int_equal(take_all(&gate, now_ms), 1);
        assert_int_equal(gate_wait_ms(&gate, now_ms), *gap_ms);
        now_ms += *gap_ms;
    }
    assert_true(gate_answer(&gate, true, now_ms - 1));
    assert_int_equal(take_all(&gate, now_ms - 1), 2);
}

static void the_window_doubles_with_each_round_trip_up_to_a_thousand(void **state)
{
    struct gate gate;
    gate_init(&gate, 0);
    for (int trip = 0; trip < 13; trip++)
        assert_int_equal(round_trip(&gate, START_MS), MIN(1 << trip, 1000));
}

static void a_failure_halves_it_and_it_then_grows_slowly(void **state)
{
    struct gate gate = gate_with_window(128);
    gate_take(&gate, START_MS);
    gate_answer(&gate, false, START_MS);
    gate_note_failure(&gate, START_MS);
    const int windows[] = { 32, 64, 65, 66 };
    EACH (window, windows)
        assert_int_equal(round_trip(&gate, START_MS), *window);

    for (int i = 0; i < 7; i++)
        gate_note_failure(&gate, START_MS);
    assert_true(gate_is_shut(&gate));
    assert_int_equal(gate_wait_ms(&gate, START_MS), 1000);
}

static void the_last_failures_of_an_outage_do_not_slow_its_recovery(void **state)
{
    struct gate gate;
    gate_init(&gate, 0);
    for (int trip = 0; trip < 10; trip++) {
        assert_int_equal(round_trip(&gate, START_MS), 1 << trip);
        gate_note_failure(&gate, START_MS);
    }
}

static void an_open_gate_that_hears_nothing_shuts(void **state)
{
    struct gate gate = gate_with_window(64);
    assert_int_equal(take_all(&gate, START_MS), 64);
    assert_int_equal(take_all(&gate, START_MS + 19999), 0);
    assert_int_equal(take_all(&gate, START_MS + 20000), 1);
}

static void a_receipt_that_nothing_waits_for_changes_nothing(void **state)
{
    struct gate gate;
    gate_init(&gate, START_MS);
    assert_false(gate_answer(&gate, true, START_MS));
    assert_int_equal(gate_wait_ms(&gate, START_MS), 1000);
}

static void an_operator_gets_one_probe_at_once(void **state)
{
    struct gate gate;
    gate_init(&gate, START_MS);
    for (int i = 0; i < 2; i++) {
        gate_probe_now(&gate);
        assert_int_equal(take_all(&gate, START_MS), 1);
    }
}

int main(void)
{
    const struct CMUnitTest gates[] = {
        cmocka_unit_test(probes_go_after_a_second_and_then_every_five),
        cmocka_unit_test(unanswered_probes_grow_rare_but_go_on),
        cmocka_unit_test(the_window_doubles_with_each_round_trip_up_to_a_thousand),
        cmocka_unit_test(a_failure_halves_it_and_it_then_grows_slowly),
        cmocka_unit_test(the_last_failures_of_an_outage_do_not_slow_its_recovery),
        cmocka_unit_test(an_open_gate_that_hears_nothing_shuts),
        cmocka_unit_test(a_receipt_that_nothing_waits_for_changes_nothing),
        cmocka_unit_test(an_operator_gets_one_probe_at_once),
    };
    return cmocka_run_group_tests(gates, NULL, NULL);
}
