#include "expect.h"
#include "rules/fair_share.h"
#include "rules/pace.h"

enum { START_US = 1000000000 };

static int take_all(struct pace *pace, int64_t now_us)
{
    int taken = 0;
    for (; taken < 100000 && pace_wait_ms(pace, now_us) == 0; taken++)
        pace_take(pace, now_us);
    return taken;
}

static void the_rate_holds_though_timers_are_late(void **state)
{
    const int rates[] = { 1, 7, 500, 100000 };
    EACH (rate, rates) {
        struct pace pace = { 0 };
        pace_set(&pace, *rate);
        int taken = 0;
        for (int64_t now_us = START_US; now_us < START_US + 10000000;) {
            taken += take_all(&pace, now_us);
            now_us += pace_wait_ms(&pace, now_us) * 1000 + 3000;
        }
        assert_in_range(taken, *rate * 10, *rate * 10 + *rate / 50 + 1);
    }
}

static void an_idle_spell_earns_no_burst(void **state)
{
    struct pace pace = { 0 };
    pace_set(&pace, 10);
    assert_int_equal(take_all(&pace, START_US), 1);
    assert_int_equal(take_all(&pace, START_US + 60000000), 1);
}

static void a_new_rate_takes_effect_at_once(void **state)
{
    struct pace pace = { 0 };
    pace_set(&pace, 1.0 / 3600);
    pace_take(&pace, START_US);
    assert_in_range(pace_wait_ms(&pace, START_US), 3599000, 3600000);
    pace_set(&pace, 1);
    assert_in_range(pace_wait_ms(&pace, START_US), 900, 1000);
    pace_set(&pace, 0);
    assert_int_equal(take_all(&pace, START_US), 100000);
}

static void a_rate_is_shared_among_those_that_want_it(void **state)
{
    assert_float_equal(fair_share(600, NULL, 0), 600, 0);
    assert_float_equal(fair_share(600, (double[]){ WANTS_ALL, WANTS_ALL }, 2), 200, 0);
    assert_float_equal(fair_share(600, (double[]){ 30, 20 }, 2), 550, 0);
    assert_float_equal(fair_share(600, (double[]){ 240, 100 }, 2), 260, 0);
    assert_float_equal(fair_share(600, (double[]){ 500, 100, WANTS_ALL }, 3), 500.0 / 3, 0.001);
}

int main(void)
{
    const struct CMUnitTest paces[] = {
        cmocka_unit_test(the_rate_holds_though_timers_are_late),
        cmocka_unit_test(an_idle_spell_earns_no_burst),
        cmocka_unit_test(a_new_rate_takes_effect_at_once),
        cmocka_unit_test(a_rate_is_shared_among_those_that_want_it),
    };
    return cmocka_run_group_tests(paces, NULL, NULL);
}
