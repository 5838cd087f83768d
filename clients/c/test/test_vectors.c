/* The vectors that all client libraries share. Run from the top of the checkout. */
#include "vectors.h"

#include <stdio.h>
#include <stdlib.h>

static json_t *vectors;

static void assert_delivery(const retryd_record *record, const json_t *expected)
{
    assert_string_equal(retryd_record_id(record), text_at(expected, "id"));
    assert_int_equal(retryd_record_attempt(record), number_at(expected, "attempt"));
    assert_int_equal(retryd_record_replays(record), number_at(expected, "replays"));
    assert_string_equal(retryd_record_request_id(record), text_at(expected, "request_id"));
    assert_string_equal(retryd_record_topic(record), text_at(expected, "topic"));
    assert_int_equal(retryd_record_partition(record), number_at(expected, "partition"));
    assert_int_equal(retryd_record_offset(record), number_at(expected, "offset"));
    assert_int_equal(retryd_record_timestamp_ms(record), number_at(expected, "timestamp_ms"));
}

static void test_case(void **state)
{
    const json_t *vector = *state;
    retryd_config *config = configure(text_at(vector, "group"), vector);
    retryd_record *record = read_record(config, json_object_get(vector, "record"));
    assert_non_null(record);

    bool skip = json_is_true(json_object_get(vector, "skip"));
    assert_int_equal(retryd_record_should_skip(record), skip);
    mark_failed(record, json_object_get(vector, "error"));
    struct retryd_wrapper wrapper;
    assert_int_equal(retryd_wrapper_make(&wrapper, record, true, number_at(vector, "now_ms"), NULL),
                     skip ? -1 : 0);
    if (!skip) {
        assert_delivery(record, json_object_get(vector, "delivery"));
        assert_wrapper(&wrapper, json_object_get(vector, "publish"));
    }
    retryd_wrapper_clear(&wrapper);
    retryd_record_free(record);
    retryd_config_free(config);
}

static void assert_delays(const retryd_config *config, const json_t *expected)
{
    const json_t *delays = json_object_get(expected, "delays_ms");
    assert_string_equal(config->mistake.text, "");
    assert_int_equal(config->policy.count, json_array_size(delays));
    for (size_t i = 0; i < config->policy.count; i++)
        assert_int_equal(config->policy.delays_ms[i],
                         json_integer_value(json_array_get(delays, i)));
}

static void test_backoffs_give_the_shared_delays(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("billing");
    size_t i;
    json_t *backoff;
    json_array_foreach (json_object_get(vectors, "backoffs"), i, backoff) {
        retryd_config_set_backoff(config, number_at(backoff, "initial_ms"),
                                  json_number_value(json_object_get(backoff, "factor")),
                                  number_at(backoff, "cap_ms"),
                                  (size_t)number_at(backoff, "count"));
        assert_delays(config, backoff);
    }
    assert_true(i > 0);
    retryd_config_free(config);
}

static void test_named_policies_are_the_shared_ones(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("billing");
    const json_t *policies = json_object_get(vectors, "policies");
    assert_delays(config, json_object_get(policies, "tiered"));

    static const char *const names[] = { "exponential", "tiered" };
    for (size_t i = 0; i < 2; i++) {
        const json_t *policy = json_object_get(policies, names[i]);
        retryd_config_set_policy(config, names[i]);
        assert_delays(config, policy);
        assert_int_equal(retryd_config_destination(config, true), destination_of(policy));
    }
    retryd_config_free(config);
}

int main(void)
{
    json_error_t error;
    vectors = json_load_file("clients/vectors.json", JSON_ALLOW_NUL, &error);
    const json_t *cases = json_object_get(vectors, "cases");
    size_t count = json_array_size(cases);
    if (count == 0) {
        fprintf(stderr, "no vectors: %s\n", error.text);
        return 1;
    }
    struct CMUnitTest *tests = calloc(count + 2, sizeof *tests);
    for (size_t i = 0; i < count; i++) {
        json_t *vector = json_array_get(cases, i);
        tests[i] =
            (struct CMUnitTest){ text_at(vector, "name"), test_case, NULL, free_buffers, vector };
    }
    tests[count] = (struct CMUnitTest)cmocka_unit_test(test_backoffs_give_the_shared_delays);
    tests[count + 1] = (struct CMUnitTest)cmocka_unit_test(test_named_policies_are_the_shared_ones);
    int failed = _cmocka_run_group_tests("vectors", tests, count + 2, NULL, NULL);
    free(tests);
    json_decref(vectors);
    return failed != 0;
}
