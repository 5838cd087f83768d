/* The wrapper's bytes, and the records that it becomes. */
#include "expect.h"
#include "wire/outgoing.h"

/* An original with the topic "t", and nothing else. */
#define BARE "\x0a\x03\x0a\x01t"
/* Fields 100 to 103: a varint, 64 bits, bytes and 32 bits. */
#define UNKNOWN "\xa0\x06\x07\xa9\x06wxyzwxyz\xb2\x06\x01x\xbd\x06wxyz"

static struct error err;
static struct wrapper wrapper;
static struct outgoing out;

static int set_up(void **state)
{
    wrapper_init(&wrapper);
    outgoing_init(&out);
    return 0;
}

static int tear_down(void **state)
{
    wrapper_clear(&wrapper);
    outgoing_clear(&out);
    return 0;
}

static int decode(struct slice bytes)
{
    wrapper_clear(&wrapper);
    return wrapper_decode(&wrapper, bytes, &err);
}

static void assert_encodes_to(struct slice wanted)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    wrapper_encode(&wrapper, bytes);
    assert_int_equal(bytes->len, wanted.size);
    assert_memory_equal(bytes->str, wanted.data, wanted.size);
}

/* UNKNOWN is 23 bytes, and ends the header, the original, the failure and the wrapper. */
static const char everywhere[] =
    "\x0a\x38\x0a\x01t\x3a\x1c\x0a\x01n\x12\x00" UNKNOWN UNKNOWN "\x42\x19\x08\x05" UNKNOWN UNKNOWN;

static void unknown_fields_travel_on_at_every_depth(void **state)
{
    assert_int_equal(decode(BYTES(everywhere)), 0);
    assert_encodes_to(BYTES(everywhere));

    assert_int_equal(decode(BYTES(UNKNOWN BARE)), 0);
    wrapper.attempt = 2;
    assert_encodes_to(BYTES(BARE "\x38\x02" UNKNOWN));
}

static void absent_stays_apart_from_empty_and_zero(void **state)
{
    assert_int_equal(decode(BYTES(BARE)), 0);
    assert_true(!wrapper.original.key.data && !wrapper.original.value.data);
    assert_true(wrapper.original.partition == ABSENT && wrapper.payload_crc32 == ABSENT);
    assert_encodes_to(BYTES(BARE));

    const char zeros[] = "\x0a\x0d\x0a\x01t\x10\x00\x18\x00\x20\x00\x2a\x00\x32\x00\x60\x00";
    assert_int_equal(decode(BYTES(zeros)), 0);
    assert_true(wrapper.original.key.data && wrapper.original.value.data);
    assert_true(wrapper.original.partition == 0 && wrapper.payload_crc32 == 0);
    assert_encodes_to(BYTES(zeros));
}

static void options_may_come_packed_or_not_up_to_a_thousand(void **state)
{
    assert_int_equal(decode(BYTES(BARE "\x30\x01\x32\x02\x02\x03\x30\x04")), 0);
    assert_encodes_to(BYTES(BARE "\x32\x04\x01\x02\x03\x04"));

    g_autoptr(GString) bytes = g_string_new(BARE);
    for (int i = 0; i < 1000; i++)
        g_string_append(bytes, "\x30\x01");
    assert_int_equal(decode(slice_of_string(bytes)), 0);
    assert_fails(decode(slice_of_string(g_string_append(bytes, "\x30\x01"))), "more than 1000");
}

static void what_is_not_a_wrapper_is_refused_with_the_cause(void **state)
{
    assert_fails(decode(NO_SLICE), "no original record");
    assert_fails(decode(BYTES("\x0a\x00")), "names no topic");
    assert_fails(decode(BYTES("\x08\x01")), "wrong type");
    assert_fails(decode(BYTES(BARE "\x2a\x01x")), "wrong type");
    assert_fails(decode(BYTES(BARE "\x00\x00")), "not protobuf");
    assert_fails(decode(BYTES(BARE "\x32\x01\x80")), "options are cut short");
    assert_fails(decode(BYTES(BARE "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")), "cut short");
    assert_fails(decode(BYTES(BARE "\x12\x01\xff")), "its id is not UTF-8");
    assert_fails(decode(BYTES(BARE "\x1a\x01\x00")), "its group is not UTF-8");
    for (size_t size = 1; size < 0x38 + 2; size++) {
        g_autofree char *cut = g_memdup2(everywhere, size);
        assert_fails(decode((struct slice){ cut, size }), "cut short");
    }
}

static void the_history_keeps_the_first_failure_and_the_latest_as_valid_text(void **state)
{
    g_autofree char *long_text = g_strnfill(5000, '\xff');
    for (int n = 1; n <= 25; n++)
        wrapper_add_failure(&wrapper, n, slice_of(long_text), slice_of(long_text));
    assert_int_equal(wrapper.failure_count, 10);
    for (int i = 0; i < 10; i++)
        assert_int_equal(wrapper.failures[i].at_ms, i == 0 ? 1 : 16 + i);
    assert_int_equal(wrapper.failures[9].type.size, 255);
    assert_int_equal(wrapper.failures[9].message.size, 2046);
    assert_true(slice_is_text(wrapper.failures[9].message));
}

static void a_redelivery_keeps_its_partition_only_on_its_own_topic(void **state)
{
    wrapper.original.topic = slice_of("orders");
    wrapper.original.partition = 3;
    wrapper_add_header(&wrapper, &(struct header){ BYTES("\xff\0name"), NO_SLICE });
    outgoing_redelivery(&out, &wrapper, 5000);
    assert_int_equal(out.record.partition, 3);
    assert_int_equal(out.record.timestamp_ms, 5000);
    assert_true(slice_equal(out.record.headers[0].name, BYTES("\xff\0name")));
    assert_null(out.record.headers[0].value.data);

    wrapper.target_topic = slice_of("orders.billing.retry");
    outgoing_redelivery(&out, &wrapper, 5000);
    assert_text(out.record.topic, "orders.billing.retry");
    assert_int_equal(out.record.partition, ABSENT);
}

static void the_state_keeps_a_thousand_options_and_cuts_only_its_own_copy(void **state)
{
    g_autofree char *long_text = g_strnfill(FAILURE_MESSAGE_MAX, 'm');
    wrapper.original.topic = slice_of("orders");
    for (int n = 0; n < 10; n++)
        wrapper_add_failure(&wrapper, n, slice_of(long_text), slice_of(long_text));
    while (wrapper.remaining.count < DELAYS_MAX)
        wrapper.remaining.ms[wrapper.remaining.count++] = 604800000;

    outgoing_redelivery(&out, &wrapper, 5000);
    assert_text(wrapper.failures[9].message, long_text);
    struct slice header = record_header_text(&out.record, "retryd-state");
    assert_in_range(header.size, 1, 8191);
    g_autoptr(GString) bytes = slice_from_base64(header);
    assert_int_equal(decode(slice_of_string(bytes)), 0);
    assert_int_equal(wrapper.remaining.count, 1000);
    assert_int_equal(wrapper.failure_count, 10);
}

static void a_replay_is_attempt_0_with_no_delay_and_keeps_the_history(void **state)
{
    const char dead[] = BARE "\x28\x09\x32\x01\x09\x38\x04\x42\x02\x08\x05\x50\x01\x58\x01";
    assert_int_equal(decode(BYTES(dead)), 0);
    assert_int_equal(outgoing_replay(&out, &wrapper, "tier", NULL, 0, &(struct error){ "" }), 0);
    assert_text(out.record.topic, "tier");
    assert_true(slice_equal(out.record.value, BYTES(BARE "\x42\x02\x08\x05\x50\x02")));

    assert_int_equal(outgoing_replay(&out, &wrapper, "tier", "u", 0, &(struct error){ "" }), 0);
    assert_int_equal(decode(out.record.value), 0);
    assert_text(wrapper_target(&wrapper), "u");
}

static void what_was_malformed_is_replayed_as_it_stood(void **state)
{
    const struct header headers[] = { TEXT_HEADER("retryd-target", "orders") };
    const struct record record = { slice_of("tier"), 1, 2, 3, NO_SLICE, BYTES("\xff"), headers, 1 };
    wrapper_init_malformed(&wrapper, &record, "the cause", 4);
    outgoing_dead_letter(&out, &wrapper, "dlq");
    assert_text(record_header_text(&out.record, "retryd-id"), "tier:1:2:3:");
    assert_text(record_header_text(&out.record, "retryd-reason"), "MALFORMED");
    assert_text(record_header_text(&out.record, "retryd-error"), "retryd: the cause");

    assert_int_equal(outgoing_replay(&out, &wrapper, "tier", NULL, 0, &(struct error){ "" }), 0);
    assert_same_bytes(out.record.key, record.key);
    assert_same_bytes(out.record.value, record.value);
    assert_text(record_header_text(&out.record, "retryd-target"), "orders");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest wrappers[] = {
        TEST(unknown_fields_travel_on_at_every_depth),
        TEST(absent_stays_apart_from_empty_and_zero),
        TEST(options_may_come_packed_or_not_up_to_a_thousand),
        TEST(what_is_not_a_wrapper_is_refused_with_the_cause),
        TEST(the_history_keeps_the_first_failure_and_the_latest_as_valid_text),
        TEST(a_redelivery_keeps_its_partition_only_on_its_own_topic),
        TEST(the_state_keeps_a_thousand_options_and_cuts_only_its_own_copy),
        TEST(a_replay_is_attempt_0_with_no_delay_and_keeps_the_history),
        TEST(what_was_malformed_is_replayed_as_it_stood),
    };
    return cmocka_run_group_tests(wrappers, NULL, NULL);
}
