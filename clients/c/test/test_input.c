/* Wrong settings, and records and errors that the shared vectors do not cover. */
#include "../src/wrapper.h"
#include "check.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

static int ignore(retryd_record *record, void *opaque)
{
    (void)record, (void)opaque;
    return 0;
}

/* Frees config. No broker is configured, and none is needed to refuse. */
static void assert_refused(retryd_config *config, const char *topic, const char *cause)
{
    retryd_error error = { "" };
    assert_null(retryd_consumer_new(config, &topic, 1, ignore, NULL, &error));
    assert_contains(error.text, cause);
    retryd_config_free(config);
}

#define ASSERT_MISTAKE(cause, setter, ...)                                                         \
    do {                                                                                           \
        retryd_config *config = retryd_config_new("billing");                                      \
        setter(config, __VA_ARGS__);                                                               \
        retryd_config_set_policy(config, "a later mistake");                                       \
        assert_refused(config, "orders", cause);                                                   \
    } while (0)

static const char *letters(size_t count)
{
    static char text[300];
    memset(text, 'x', count);
    text[count] = '\0';
    return text;
}

static void test_a_wrong_policy_is_refused_at_start_up(void **state)
{
    (void)state;
    static const int64_t many_ms[1001];
    static const int64_t negative_ms[] = { 1, -5 };
    ASSERT_MISTAKE("no policy is named \"linear\"", retryd_config_set_policy, "linear");
    ASSERT_MISTAKE("at most 1000 delays", retryd_config_set_delays, many_ms, 1001);
    ASSERT_MISTAKE("negative: -5 ms", retryd_config_set_delays, negative_ms, 2);
    ASSERT_MISTAKE("NULL", retryd_config_set_delays, NULL, 2);
    ASSERT_MISTAKE("negative", retryd_config_set_backoff, -1, 2, 10, 3);
    ASSERT_MISTAKE("negative", retryd_config_set_backoff, 1, 2, -10, 3);
    ASSERT_MISTAKE("factor", retryd_config_set_backoff, 1, 0.5, 10, 3);
    ASSERT_MISTAKE("factor", retryd_config_set_backoff, 1, NAN, 10, 3);
    ASSERT_MISTAKE("factor", retryd_config_set_backoff, 0, INFINITY, 10, 3);
    ASSERT_MISTAKE("at most 1000 delays", retryd_config_set_backoff, 1, 2, 10, SIZE_MAX);
    ASSERT_MISTAKE("not a destination", retryd_config_set_destination, (retryd_destination)2);
    ASSERT_MISTAKE("patience cannot be negative", retryd_config_set_patience, -1);
    ASSERT_MISTAKE("RETRYD_BLOCK or", retryd_config_set_on_dead, (retryd_on_dead)2);
}

static retryd_config *ordered(void)
{
    retryd_config *config = retryd_config_new("billing");
    retryd_config_set_ordered(config, true);
    return config;
}

static void test_a_set_up_that_cannot_keep_order_is_refused(void **state)
{
    (void)state;
    assert_refused(ordered(), "orders.billing.retry", "name only that");
    retryd_config *config = ordered();
    retryd_config_set_destination(config, RETRYD_ORIGINAL_TOPIC);
    assert_refused(config, "orders", "choose RETRYD_OWN_TOPIC");

    config = ordered();
    retryd_error error;
    assert_null(retryd_record_new(config, NULL, &error));
    assert_contains(error.text, "needs the ready loop");
    retryd_config_set_kafka(config, "partition.assignment.strategy", "roundrobin,range");
    assert_refused(config, "orders", "partition.assignment.strategy=range");
}

static void test_a_wrong_name_is_refused_at_start_up(void **state)
{
    (void)state;
    ASSERT_MISTAKE("\"a b\" is not a topic name", retryd_config_set_prefix, "a b");
    ASSERT_MISTAKE("-act-00h01m\" is not a topic name", retryd_config_set_prefix, letters(240));
    ASSERT_MISTAKE("not a topic name", retryd_config_add_tier, 0, NULL);
    ASSERT_MISTAKE("not a topic name", retryd_config_set_dead_letter_topic, "..");
    ASSERT_MISTAKE("request-id header", retryd_config_set_request_id_header, "");
    ASSERT_MISTAKE("error type", retryd_config_never_retry, letters(257));
    ASSERT_MISTAKE("flags", retryd_config_set_flags, 4);

    assert_refused(NULL, "orders", "NULL");
    assert_refused(retryd_config_new(NULL), "orders", "the group");
    assert_refused(retryd_config_new("\xff"), "orders", "the group");
    assert_refused(retryd_config_new(letters(256)), "orders", "the group");
    assert_refused(retryd_config_new("billing"), "^orders.*", "not a topic name");

    retryd_config *config = retryd_config_new("my group");
    retryd_config_set_policy(config, "exponential");
    assert_refused(config, "orders", "\"orders.my group.retry\"");
}

static void test_lists_have_limits(void **state)
{
    (void)state;
    retryd_config *tiers = retryd_config_new("billing");
    retryd_config *types = retryd_config_new("billing");
    for (int i = 0; i <= 64; i++) {
        assert_int_equal(retryd_config_check(tiers, NULL) | retryd_config_check(types, NULL), 0);
        retryd_config_add_tier(tiers, i, "tier");
        retryd_config_never_retry(types, "type");
    }
    assert_refused(tiers, "orders", "at most 64 tiers");
    assert_refused(types, "orders", "at most 64 error types");
}

static void test_properties_that_could_lose_records_are_refused(void **state)
{
    (void)state;
    ASSERT_MISTAKE("enable.auto.commit", retryd_config_set_kafka, "enable.auto.commit", "true");
    ASSERT_MISTAKE("acks", retryd_config_set_kafka, "acks", "1");
    ASSERT_MISTAKE("group.id", retryd_config_set_kafka, "group.id", "other");
    ASSERT_MISTAKE("transactional.id", retryd_config_set_kafka, "transactional.id", "t");
    ASSERT_MISTAKE("no.such", retryd_config_set_kafka, "no.such", "1");
    ASSERT_MISTAKE("needs a name and a value", retryd_config_set_kafka, "bootstrap.servers", NULL);
    ASSERT_MISTAKE(rd_kafka_version() < 0x020a0000 ? "2.10 or later" : "a later mistake",
                   retryd_config_set_kafka, "partition.assignment.strategy", "cooperative-sticky");
}

static void test_a_backoff_never_overflows(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("billing");
    retryd_config_set_backoff(config, INT64_MAX, 1e308, INT64_MAX, 1000);
    for (size_t i = 0; i < 1000; i++)
        assert_int_equal(config->policy.delays_ms[i], INT64_MAX);
    retryd_config_free(config);
}

static void test_only_utf8_survives_cleaning(void **state)
{
    (void)state;
#define BAD "\xef\xbf\xbd"
    static const char *const cases[][2] = {
        { "\xc2\x80\xed\x9f\xbf\xf4\x8f\xbf\xbf", "\xc2\x80\xed\x9f\xbf\xf4\x8f\xbf\xbf" },
        { "\xc0\xaf", BAD BAD },                  /* overlong */
        { "\xe0\x9f\xbf", BAD BAD BAD },          /* overlong */
        { "\xf0\x8f\xbf\xbf", BAD BAD BAD BAD },  /* overlong */
        { "\xed\xa0\x80", BAD BAD BAD },          /* a surrogate */
        { "\xf4\x90\x80\x80", BAD BAD BAD BAD },  /* beyond U+10FFFF */
        { "\xe2\x82-\xf0\x9f\x98", BAD "-" BAD }, /* cut short */
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char out[32];
        retryd_text_clean(retryd_bytes_of(cases[i][0]), out, sizeof out - 1);
        assert_string_equal(out, cases[i][1]);
        assert_int_equal(retryd_text_is_utf8(retryd_bytes_of(cases[i][0])), i == 0);
    }
}

static retryd_record *record_with_state(const retryd_config *config, const char *text)
{
    static struct retryd_header header;
    header = (struct retryd_header){ .name = retryd_bytes_of("retryd-state"),
                                     .value = retryd_bytes_of(text) };
    struct retryd_original original = { .topic = retryd_bytes_of("orders"),
                                        .headers = &header,
                                        .header_count = 1 };
    retryd_record *record = retryd_record_read(config, &original, NULL);
    assert_non_null(record);
    return record;
}

static void test_errors_are_classified_by_type(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("billing");
    retryd_config_never_retry(config, "card.Declined");
    retryd_config_set_dead_letter_topic(config, "graveyard");
    retryd_config_set_prefix(config, "team");
    retryd_record *record = record_with_state(config, NULL);

    struct retryd_wrapper wrapper;
    retryd_error error;
    assert_int_equal(retryd_wrapper_make(&wrapper, record, true, 0, &error), -1);
    assert_contains(error.text, "has not failed");

    static const char *const cases[][2] = {
        { "card.Declined", "graveyard" },
        { "card.DeclinedForNow", "team-act-00h01m" },
        { NULL, "team-act-00h01m" },
    };
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(retryd_fail(record, cases[i][0], NULL), -1);
        assert_int_equal(retryd_wrapper_make(&wrapper, record, true, 0, NULL), 0);
        assert_string_equal(wrapper.topic, cases[i][1]);
        retryd_wrapper_clear(&wrapper);
    }
    retryd_record_free(record);
    retryd_config_free(config);
}

/* original.topic, group, two unpacked delays, the highest attempt, a failure, an unknown field and
 * payload_crc32. */
static const uint8_t sound_state[] = "\x0a\x08\x0a\x06orders\x1a\x01g\x30\x05\x30\x06"
                                     "\x38\xff\xff\xff\xff\x0f\x42\x03\x12\x01T"
                                     "\x98\x06\x81\x81\x01\x60\x00";
enum { SOUND_STATE_SIZE = sizeof sound_state - 1 };

static void test_only_strict_base64_is_honoured(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("g");
    char sound[64], text[80];
    int size = EVP_EncodeBlock((uint8_t *)sound, sound_state, SOUND_STATE_SIZE);
    assert_string_equal(sound + size - 3, "AA=");

    static const char *const endings[] = {
        "AA=", "AA=    ", "AA=====", "A==", "=A=", "AA", "AA=\n"
    };
    for (size_t i = 0; i < sizeof endings / sizeof endings[0]; i++) {
        snprintf(text, sizeof text, "%.*s%s", size - 3, sound, endings[i]);
        retryd_record *record = record_with_state(config, text);
        assert_int_equal(retryd_record_attempt(record), i == 0 ? UINT32_MAX : 0);
        retryd_record_free(record);
    }
    retryd_config_free(config);
}

static void test_any_damaged_state_still_gives_a_readable_wrapper(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("g");
    size_t honoured = 0, ignored = 0;

    for (int change = 0; change < SOUND_STATE_SIZE * 256; change++) {
        uint8_t damaged[SOUND_STATE_SIZE];
        memcpy(damaged, sound_state, sizeof damaged);
        damaged[change / 256] = (uint8_t)change;
        char text[64];
        EVP_EncodeBlock((uint8_t *)text, damaged, sizeof damaged);

        retryd_record *record = record_with_state(config, text);
        *(record->known == &record->state ? &honoured : &ignored) += 1;
        retryd_fail(record, "T", "boom");
        struct retryd_wrapper wrapper;
        if (retryd_wrapper_make(&wrapper, record, true, 1, NULL) == 0) {
            uint64_t remaining_ms[RETRYD_DELAYS_MAX];
            const struct retryd_wire_lists lists = { .remaining_ms = remaining_ms };
            struct retryd_wire wire;
            struct retryd_bytes value = { wrapper.value, wrapper.value_size };
            assert_null(retryd_wire_decode(&wire, value, &lists));
            assert_true(retryd_bytes_equal(wire.group, "g"));
            assert_true(wire.attempt > 0);
            retryd_wrapper_clear(&wrapper);
        } else {
            assert_true(retryd_record_should_skip(record));
        }
        retryd_record_free(record);
    }
    assert_true(honoured > 100 && ignored > 100);
    retryd_config_free(config);
}

static void test_a_state_with_a_field_of_the_wrong_type_is_ignored(void **state)
{
    (void)state;
    retryd_config *config = retryd_config_new("g");
    /* delay_ms as a number, and as bytes. */
    static const uint8_t endings[][2] = { { 0x28, 0x00 }, { 0x2a, 0x00 } };
    for (size_t i = 0; i < 2; i++) {
        uint8_t bytes[SOUND_STATE_SIZE + 2];
        memcpy(mempcpy(bytes, sound_state, SOUND_STATE_SIZE), endings[i], 2);
        char text[64];
        EVP_EncodeBlock((uint8_t *)text, bytes, sizeof bytes);
        retryd_record *record = record_with_state(config, text);
        assert_int_equal(retryd_record_attempt(record), i == 0 ? UINT32_MAX : 0);
        retryd_record_free(record);
    }
    retryd_config_free(config);
}

static void keep_line(int level, const char *line, void *opaque)
{
    snprintf(opaque, 64, "%d %s", level, line);
}

static void test_a_request_id_cannot_forge_a_log_line(void **state)
{
    (void)state;
    char line[64];
    retryd_config *config = retryd_config_new("billing");
    retryd_config_on_log(config, keep_line, line);
    retryd_log(config, 4, "request_id=%s", "a\r\nb\x1b[2J%n");
    assert_string_equal(line, "4 request_id=a??b?[2J%n");
    retryd_config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_wrong_policy_is_refused_at_start_up),
        cmocka_unit_test(test_a_set_up_that_cannot_keep_order_is_refused),
        cmocka_unit_test(test_a_wrong_name_is_refused_at_start_up),
        cmocka_unit_test(test_lists_have_limits),
        cmocka_unit_test(test_properties_that_could_lose_records_are_refused),
        cmocka_unit_test(test_a_backoff_never_overflows),
        cmocka_unit_test(test_only_utf8_survives_cleaning),
        cmocka_unit_test(test_errors_are_classified_by_type),
        cmocka_unit_test(test_only_strict_base64_is_honoured),
        cmocka_unit_test(test_any_damaged_state_still_gives_a_readable_wrapper),
        cmocka_unit_test(test_a_state_with_a_field_of_the_wrong_type_is_ignored),
        cmocka_unit_test(test_a_request_id_cannot_forge_a_log_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
