/* What counts as wrong with one of retryd's topics, and what mends it. */
#include "base/clock.h"
#include "cluster/topic_settings.h"
#include "expect.h"

#define KEPT(ms)                                                                                   \
    .retention_ms = (ms), .retention_bytes = -1, .max_record_bytes = 8 * MIB,                      \
    .has_append_time = true

static void each_topic_is_judged_by_what_it_holds(void **state)
{
    const char *tier = "retry-act-00h01m";
    const struct {
        const char *name;
        struct admin_answer found;
        enum harm harm;
        const char *mend;
    } rows[] = {
        { tier, { KEPT(-1), .is_deleting = true }, HARM_NONE },
        { tier, { KEPT(90 * DAY_MS), .is_deleting = true }, HARM_NONE },
        { tier, { KEPT(8 * DAY_MS), .is_deleting = true }, HARM_SLIGHT, "retention.ms=1209600000" },
        { tier, { KEPT(8 * DAY_MS - 1), .is_deleting = true }, HARM_LOSS, "=1209600000" },
        { tier, { KEPT(0), .is_compacted = true }, HARM_LOSS, "=1209600000,cleanup.policy=delete" },
        { "retry-dlq", { KEPT(999 * DAY_MS), .is_deleting = true }, HARM_EXPIRY, "ms=-1" },
        { "retry-state", { KEPT(1), .is_compacted = true }, HARM_NONE },
        { "retry-state",
          { KEPT(1), .is_compacted = true, .is_deleting = true },
          HARM_EXPIRY,
          "cleanup.policy=compact,retention.ms=-1" },
        { "retry-state-progress", { KEPT(1), .is_compacted = true }, HARM_NONE },
        { "retry-state-progress",
          { KEPT(-1), .is_deleting = true },
          HARM_SLIGHT,
          "'cleanup.policy=[compact,delete]'" },
    };
    struct config *config = expect_config(MINIMAL_INI);
    EACH (row, rows) {
        struct topic_faults faults = topic_find_faults(config, row->name, &row->found);
        g_autofree char *command = topic_mending_command(config, row->name, &faults);
        assert_int_equal(topic_worst_harm(&faults), row->harm);
        assert_contains(command, row->mend ? row->mend : "--add-config ''");
    }
    config_free(config);
}

static void a_setting_that_the_broker_leaves_out_is_named(void **state)
{
    struct admin_answer found = { KEPT(-1) };
    assert_null(topic_explain_unreported("t", &found));
    found.unreported = 1U << TOPIC_RETENTION_MS | 1U << TOPIC_RETENTION_BYTES;
    g_autofree char *text = topic_explain_unreported("t", &found);
    assert_contains(text, "does not report retention.ms, retention.bytes for t");
}

static void a_capped_limit_is_found_by_halving(void **state)
{
    const struct {
        enum topic_setting setting;
        int64_t has, refused, cap, reached;
    } rows[] = {
        { TOPIC_RECORD_BYTES, MIB + 12, 8 * MIB + 1, 8 * MIB, 8 * MIB },
        { TOPIC_RECORD_BYTES, MIB + 12, 129 * MIB, 20 * MIB, 20 * MIB },
        { TOPIC_RECORD_BYTES, MIB + 12, 3 * MIB, MIB, MIB + 12 },
        { TOPIC_RETENTION_MS, HOUR_MS, INT64_MAX, 90 * DAY_MS, 90 * DAY_MS },
        { TOPIC_RETENTION_MS, 5000 * DAY_MS, INT64_MAX, 9000 * DAY_MS, 5000 * DAY_MS },
        { TOPIC_RETENTION_MS, DAY_MS, 0, 90 * DAY_MS, DAY_MS },
    };
    EACH (row, rows) {
        struct admin_answer found = { .retention_ms = row->has, .max_record_bytes = row->has };
        int tries = 0;
        for (int64_t refused = row->refused, next;
             (next = topic_compromise(&found, row->setting, refused));) {
            assert_true(++tries <= 12);
            if (next > row->cap)
                refused = next;
            else
                found.retention_ms = found.max_record_bytes = next;
        }
        assert_int_equal(topic_limit(&found, row->setting), row->reached);
        assert_int_equal(topic_compromise(&found, TOPIC_RETENTION_BYTES, INT64_MAX), 0);
    }
}

static void a_chosen_retention_is_enough_for_dead_letters(void **state)
{
    struct config *config = expect_config(MINIMAL_INI "[retry]\ndead_letter_retention = 30d\n");
    const int64_t retentions_ms[] = { -1, 30 * DAY_MS, 30 * DAY_MS - 1 };
    for (size_t i = 0; i < G_N_ELEMENTS(retentions_ms); i++) {
        const struct admin_answer found = { KEPT(retentions_ms[i]), .is_deleting = true };
        assert_int_equal(topic_find_faults(config, "retry-dlq", &found).count, i == 2);
    }
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_topic_is_judged_by_what_it_holds),
        cmocka_unit_test(a_capped_limit_is_found_by_halving),
        cmocka_unit_test(a_chosen_retention_is_enough_for_dead_letters),
        cmocka_unit_test(a_setting_that_the_broker_leaves_out_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
