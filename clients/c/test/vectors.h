/* Reads the parts that vectors.json and machines.json have in common. */
#ifndef RETRYD_TEST_VECTORS_H
#define RETRYD_TEST_VECTORS_H

#include "../src/wrapper.h"
#include "check.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <stdlib.h>

/* What one case has decoded. */
static void *buffers[256];
static size_t buffer_count;

static inline int free_buffers(void **state)
{
    (void)state;
    while (buffer_count > 0)
        free(buffers[--buffer_count]);
    return 0;
}

static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline int64_t number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_integer(number) ? json_integer_value(number) : -1;
}

static inline struct retryd_bytes bytes_at(const json_t *object, const char *key)
{
    const char *text = text_at(object, key);
    if (!text)
        return retryd_bytes_of(NULL);
    assert_true(buffer_count < 256);
    uint8_t *data = buffers[buffer_count++] = malloc(strlen(text) + 1);
    size_t size = (size_t)EVP_DecodeBlock(data, (const uint8_t *)text, (int)strlen(text));
    return (struct retryd_bytes){ data, size - strlen(text + strcspn(text, "=")) };
}

static inline void assert_bytes(struct retryd_bytes actual, struct retryd_bytes expected)
{
    assert_int_equal(actual.data == NULL, expected.data == NULL);
    assert_int_equal(actual.size, expected.size);
    assert_memory_equal(actual.data, expected.data, expected.size);
}

static inline retryd_destination destination_of(const json_t *policy)
{
    return strcmp(text_at(policy, "destination"), "own") == 0 ? RETRYD_OWN_TOPIC
                                                              : RETRYD_ORIGINAL_TOPIC;
}

static inline retryd_config *configure(const char *group, const json_t *vector)
{
    retryd_config *config = retryd_config_new(group);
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

static inline retryd_record *read_record(const retryd_config *config, const json_t *input)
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

static inline void mark_failed(retryd_record *record, const json_t *error)
{
    const char *verdict = text_at(error, "verdict");
    if (strcmp(verdict, "after") == 0)
        retryd_fail_after(record, number_at(error, "after_ms"), NULL, NULL);
    else if (strcmp(verdict, "never") == 0)
        retryd_fail_permanently(record, NULL, NULL);
    else if (strcmp(verdict, "unavailable") == 0)
        retryd_fail_unavailable(record, text_at(error, "dependency"), NULL, NULL);
    else
        retryd_fail(record, NULL, NULL);
    /* A vector's message may hold a NUL, which a C string cannot. */
    retryd_record_fail(record, record->verdict, retryd_bytes_of(text_at(error, "type")),
                       bytes_at(error, "message"));
}

static inline void assert_wrapper(const struct retryd_wrapper *wrapper, const json_t *expected)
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

#endif
