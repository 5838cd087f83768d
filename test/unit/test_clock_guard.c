/* The time in use when the system's clock has stepped. The linker hands the guard these clocks. */
#include "cluster/clock_guard.h"
#include "expect.h"

#define EPOCH_MS INT64_C(1700000000000)

static int64_t elapsed_us, boot_us, step_ms;

int64_t steady_us(void) __asm__("__wrap_clock_steady_us");
int64_t system_ms(void) __asm__("__wrap_clock_system_ms");

int64_t steady_us(void)
{
    return boot_us + elapsed_us;
}

int64_t system_ms(void)
{
    return EPOCH_MS + elapsed_us / 1000 + step_ms;
}

static void it_is_never_ahead_however_the_clocks_tick(void **state)
{
    for (boot_us = 0; boot_us < 1000; boot_us += 37) {
        for (int64_t start_us = 0; start_us < 1000; start_us += 41) {
            elapsed_us = start_us;
            step_ms = 0;
            struct clock_guard *guard = clock_guard_new(NULL, NULL, NULL, NULL);
            for (step_ms = -3000; elapsed_us < 3000; elapsed_us += 43) {
                int64_t true_ms = EPOCH_MS + elapsed_us / 1000;
                assert_in_range(clock_guard_now_ms(guard), true_ms - 2, true_ms);
            }
            clock_guard_free(guard);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_never_ahead_however_the_clocks_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
