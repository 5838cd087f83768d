/* The promises, over thousands of simulated histories. sim.h describes the simulation.
 *
 * SIMULATION_SEED is the first seed, and SIMULATION_HISTORIES how many each test runs.
 * SIMULATION_TRACE prints what happens in them. An argument selects tests by a glob. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sim.h"

/* With these alone, the checkpoint is exact enough to say which records may be repeated. */
#define EVERYDAY (SIM_CRASHES | SIM_EMPTY_STORES | SIM_HELD_TARGETS | SIM_PACED_TARGET)
#define RARE (SIM_OLD_STORES | SIM_MANY_TARGETS | SIM_SKEW | SIM_NEW_CONFIGS)

static struct config *configs[SIM_CONFIGS];

static int load_configs(void **state)
{
    static char *const changes[SIM_CONFIGS][2] = {
        { "RETRYD_RETRY_DELAYS=2s" },
        { "RETRYD_RETRY_DELAYS=300ms" },
        { "RETRYD_RETRY_DELAYS=7s", "RETRYD_RETRY_ALLOW_TARGETS=[!b]" },
        { "RETRYD_RETRY_DELAYS=1s", "RETRYD_RETRY_MAX_DELAY=3s" },
    };
    for (int i = 0; i < SIM_CONFIGS; i++) {
        char *environment[] = { "RETRYD_KAFKA_BOOTSTRAP_SERVERS=unused", changes[i][0],
                                changes[i][1], NULL };
        struct error err;
        configs[i] = config_load(NULL, environment, &err);
        if (!configs[i])
            fail_msg("%s", err.text);
    }
    return 0;
}

static int free_configs(void **state)
{
    for (int i = 0; i < SIM_CONFIGS; i++)
        config_free(configs[i]);
    return 0;
}

static uint32_t setting(const char *name, uint32_t otherwise)
{
    const char *text = g_getenv(name);
    return text ? (uint32_t)g_ascii_strtoull(text, NULL, 10) : otherwise;
}

/* The promise that a history broke, or NULL. */
static const char *verdict_of(struct sim_score score, unsigned troubles)
{
    if (score.lost > 0)
        return "lost a record";
    if (score.early > 0)
        return "released a record early";
    if (score.too_fast > 0)
        return "exceeded a target's rate";
    if (score.runaways > 0)
        return "repeated a record without a cause";
    if (score.stray_repeats > 0 && !(troubles & ~EVERYDAY))
        return "repeated a record that had left well before the takeover";
    return NULL;
}

/* Each history has the troubles of `always`, and its own choice of those of `sometimes`.
 * Returns the number of repeats. */
static int check_histories(unsigned always, unsigned sometimes)
{
    struct sim_score sum = { 0 };
    uint32_t first = setting("SIMULATION_SEED", 1), count = setting("SIMULATION_HISTORIES", 400);
    for (uint32_t seed = first; seed < first + count; seed++) {
        unsigned troubles = always | (sometimes & (seed * 2654435761U) >> 16);
        struct sim_score score = sim_history(seed, troubles, SIM_NO_MISTAKE, configs);
        const char *verdict = verdict_of(score, troubles);
        if (verdict)
            fail_msg("SIMULATION_SEED=%u %s (troubles %#x)", seed, verdict, troubles);
        sum.records += score.records;
        sum.takeovers += score.takeovers;
        sum.resumed += score.resumed;
        sum.repeats += score.repeats;
    }
    print_message("%u histories, %d records, %d takeovers (%d onto the own store), %d repeats\n",
                  count, sum.records, sum.takeovers, sum.resumed, sum.repeats);
    assert_true(sum.takeovers > sum.resumed);
    return sum.repeats;
}

static void test_clean_handovers_repeat_nothing(void **state)
{
    assert_int_equal(check_histories(0, SIM_EMPTY_STORES), 0);
}

static void test_crashes_onto_empty_stores_repeat_only_the_last_releases(void **state)
{
    check_histories(SIM_CRASHES | SIM_EMPTY_STORES, 0);
}

static void test_held_and_paced_targets_add_no_repeats_for_the_others(void **state)
{
    check_histories(SIM_HELD_TARGETS, EVERYDAY);
}

static void test_an_old_copy_of_the_store_loses_nothing(void **state)
{
    check_histories(SIM_OLD_STORES, EVERYDAY);
}

static void test_wrong_clocks_lose_nothing(void **state)
{
    check_histories(SIM_SKEW, EVERYDAY | SIM_MANY_TARGETS);
}

static void test_configuration_changed_between_owners_loses_nothing(void **state)
{
    check_histories(SIM_NEW_CONFIGS, EVERYDAY | RARE);
}

static void test_a_store_delivers_what_retention_has_deleted(void **state)
{
    check_histories(SIM_RETENTION, EVERYDAY | RARE);
}

static void test_a_recreated_topic_loses_nothing_of_either_log(void **state)
{
    check_histories(SIM_RECREATION, EVERYDAY | RARE);
}

static void test_the_simulation_catches_wrong_rules(void **state)
{
    static const struct {
        enum sim_mistake mistake;
        unsigned troubles;
        const char *verdict;
    } cases[] = {
        { SIM_COMMITS_ONCE_STORED, SIM_EMPTY_STORES, "lost" },
        { SIM_COMMITS_NO_MARKS, 0, "repeated" },
        { SIM_LETS_HELD_TARGETS_PIN, SIM_HELD_TARGETS, "repeated" },
        { SIM_JUDGES_BY_OWN_CONFIG, SIM_NEW_CONFIGS, "lost" },
        { SIM_DROPS_LAST_COPIES, SIM_RETENTION, "lost" },
        { SIM_TRUSTS_OFFSETS, SIM_RECREATION, "lost" },
        { SIM_RELEASES_A_TICK_EARLY, 0, "released" },
        { SIM_RESETS_PACE, SIM_PACED_TARGET, "exceeded" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *verdict = NULL;
        for (uint32_t seed = 1; seed <= 400 && !verdict; seed++)
            verdict = verdict_of(sim_history(seed, cases[i].troubles, cases[i].mistake, configs),
                                 cases[i].troubles);
        if (!verdict || !g_str_has_prefix(verdict, cases[i].verdict))
            fail_msg("mistake %d: %s", cases[i].mistake, verdict ? verdict : "went unnoticed");
    }
}

int main(int argc, char **argv)
{
    cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_clean_handovers_repeat_nothing),
        cmocka_unit_test(test_crashes_onto_empty_stores_repeat_only_the_last_releases),
        cmocka_unit_test(test_held_and_paced_targets_add_no_repeats_for_the_others),
        cmocka_unit_test(test_an_old_copy_of_the_store_loses_nothing),
        cmocka_unit_test(test_wrong_clocks_lose_nothing),
        cmocka_unit_test(test_configuration_changed_between_owners_loses_nothing),
        cmocka_unit_test(test_a_store_delivers_what_retention_has_deleted),
        cmocka_unit_test(test_a_recreated_topic_loses_nothing_of_either_log),
        cmocka_unit_test(test_the_simulation_catches_wrong_rules),
    };
    return cmocka_run_group_tests(tests, load_configs, free_configs);
}
