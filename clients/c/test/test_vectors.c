/* The vectors that all client libraries share. Run from the top of the checkout. */
#include "../src/wrapper.h"
#include "check.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *vectors;

/* What one case has decoded. */
static void *buffers[256];
static size_t buffer_count;

static int free_buffers(void **state)
{
    (void)state;
    while (buffer_count > 0)
        free(buffers[--buffer_count]);
    return 0;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int64_t number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_integer(number) ? json_integer_value(number) : -1;
}

static struct retryd_bytes bytes_at(const json_t *object, const char *key)
{
    const char *text = text_at(object, key);
    if (!text)
        return retryd_bytes_of(NULL);
    assert_true(buffer_count < 256);
    uint8_t *data = buffers[buffer_count++] = malloc(strlen(text) + 1);
    size_t size = (size_t)EVP_DecodeBlock(data, (const uint8_t *)text, (int)strlen(text));
    return (struct retryd_bytes){ data, size - strlen(text + strcspn(text, "=")) };
}

static void assert_bytes(struct retryd_bytes actual, struct retryd_bytes expected)
{
    assert_int_equal(actual.data == NULL, expected.data == NULL);
    assert_int_equal(actual.size, expected.size);
    assert_memory_equal(actual.data, expected.data, expected.size);
}

static retryd_destination destination_of(const json_t *policy)
{
    return strcmp(text_at(policy, "destination"), "own") == 0 ? RETRYD_OWN_TOPIC
                                                              : RETRYD_ORIGINAL_TOPIC;
}

static retryd_config *configure(const json_t *vector)
{
    retryd_config *config = retryd_config_new(text_at(vector, "group"));
    const json_t *policy = json_object_get(vector, "policy");
    int64_t delays_ms[RETRYD_DELAYS_MAX];
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(policy, "delays_ms"), i, item)
        delays_ms[i] = json_integer_value(item);
    retryd_config_set_delays(config, delays_ms, i);
    retryd_config_set_destination(config, destination_of(policy));

    json_array_foreach (json_object_get(vector, "tiers"), i, item)
        retryd_config_add_tier(config, number_at(item, "delay_ms"), text_at(item, "topic"));
    if (text_at(vector, "prefix"))
        retryd_config_set_prefix(config, text_at(vector, "prefix"));
    if (text_at(vector, "request_id_header"))
        retryd_config_set_request_id_header(config, text_at(vector, "request_id_header"));
    return config;
}

static retryd_record *read_record(const retryd_config *config, const json_t *input)
{
    static struct retryd_header headers[64];
    size_t i;
    json_t *header;
    json_array_foreach (json_object_get(input, "headers"), i, header)
        headers[i] = (struct retryd_header){ .name = bytes_at(header, "name"),
                                             .value = bytes_at(header, "value") };

    struct retryd_original original = {
        .topic = retryd_bytes_of(text_at(input, "topic")),
        .partition = (int32_t)number_at(input, "partition"),
        .offset = number_at(input, "offset"),
        .timestamp_ms = number_at(input, "timestamp_ms"),
        .key = bytes_at(input, "key"),
        .value = bytes_at(input, "value"),
        .headers = headers,
        .header_count = i,
    };
    return retryd_record_read(config, &original, NULL);
}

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

static void mark_failed(retryd_record *record, const json_t *error)
{
    const char *verdict = text_at(error, "verdict");
    if (strcmp(verdict, "after") == 0)
        retryd_fail_after(record, number_at(error, "after_ms"), NULL, NULL);
    else if (strcmp(verdict, "never") == 0)
        retryd_fail_permanently(record, NULL, NULL);
    else
        retryd_fail(record, NULL, NULL);
    /* A vector's message may hold a NUL, which a C string cannot. */
    retryd_record_fail(record, record->verdict, retryd_bytes_of(text_at(error, "type")),
                       bytes_at(error, "message"));
}

static void assert_wrapper(const struct retryd_wrapper *wrapper, const json_t *expected)
{
    assert_string_equal(wrapper->topic, text_at(expected, "topic"));
    assert_bytes((struct retryd_bytes){ wrapper->key, wrapper->key_size },
                 bytes_at(expected, "key"));
    assert_bytes((struct retryd_bytes){ wrapper->value, wrapper->value_size },
                 bytes_at(expected, "wrapper"));

    const json_t *headers = json_object_get(expected, "headers");
    assert_int_equal(wrapper->headers ? rd_kafka_header_cnt(wrapper->headers) : 0,
                     json_array_size(headers));
    for (size_t i = 0; i < json_array_size(headers); i++) {
        const char *name;
        struct retryd_bytes value;
        rd_kafka_header_get_all(wrapper->headers, i, &name, &value.data, &value.size);
        assert_bytes(retryd_bytes_of(name), bytes_at(json_array_get(headers, i), "name"));
        assert_bytes(value, bytes_at(json_array_get(headers, i), "value"));
    }
}

static void test_case(void **state)
{
    const json_t *vector = *state;
    retryd_config *config = configure(vector);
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
