/* Each framework's dead letter, with the headers that its source code writes. test/adopted runs
 * the frameworks themselves, all but Karafka. */
#include "expect.h"
#include "wire/arrival.h"

#define NOW INT64_C(1700000000000)
#define H(name, value)                                                                             \
    {                                                                                              \
        BYTES(name), BYTES(value)                                                                  \
    }
#define TRACE                                                                                      \
    "a.Outer: Listener failed\n\tat a.B(B.java:1)\nCaused by: a.Middle: x\n\tat a.C\nCaused by: "  \
    "java.sql.SQLException: database is down\n\tat a.D\n\tSuppressed: a.E\n\tCaused by: a.F: no\n"

static struct arrival arrival;

static const struct wrapper *adopt(const char *keys, const struct header *headers,
                                   const char *value)
{
    static struct config *config;
    config_free(config);
    g_autofree char *ini =
        g_strconcat(MINIMAL_INI "[adopt:a]\ntopics = dlt\ndelays = 1m\n", keys, NULL);
    config = expect_config(ini);
    struct record record = { slice_of("dlt"), 0, 0, NOW, NO_SLICE, slice_of(value), headers };
    while (headers[record.header_count].name.data)
        record.header_count++;
    arrival_read(&arrival, &record, config, config->adoptions->pdata[0], 0, NOW);
    return &arrival.wrapper;
}

static void each_names_its_origin_group_and_root_cause(void **state)
{
    const struct {
        const char *keys, *group, *type, *message;
        int64_t partition, offset;
        struct header headers[10];
    } rows[] = {
        { "",
          "",
          "java.sql.SQLException",
          "database is down\nListener failed",
          3,
          9,
          { H("source_topic", "mine"), H("x-original-topic", "orders"),
            H("x-original-partition", "\0\0\0\3"), H("x-original-offset", "\0\0\0\0\0\0\0\11"),
            H("x-exception-fqcn", "a.Outer"), H("x-exception-message", "Listener failed"),
            H("x-exception-stacktrace", TRACE) } },
        { "",
          "connect-s",
          "java.sql.SQLException",
          "database is down\nTolerance exceeded",
          3,
          9,
          { H("mine", ""), H("__connect.errors.topic", "orders"),
            H("__connect.errors.partition", "3"), H("__connect.errors.offset", "9"),
            H("__connect.errors.connector.name", "s"),
            H("__connect.errors.exception.message", "Tolerance exceeded"),
            H("__connect.errors.exception.stacktrace", TRACE) } },
        { "",
          "",
          "a.Query",
          "bad",
          ABSENT,
          ABSENT,
          { H("mine", ""), H("__streams.errors.topic", "orders"),
            H("__streams.errors.exception.class.name", "a.Query"),
            H("__streams.errors.exception.message", "bad") } },
        { "",
          "",
          "a.Inner",
          "inner\nouter",
          3,
          9,
          { H("dead-letter-exception-class-name", "a.Outer"), H("dead-letter-reason", "outer"),
            H("dead-letter-cause-class-name", "a.Inner"), H("dead-letter-cause", "inner"),
            H("dead-letter-topic", "orders"), H("dead-letter-partition", "3"),
            H("dead-letter-offset", "9"), H("source_topic", "mine"),
            H("dead-letter-topic", "earlier") } },
        { "",
          "app",
          "",
          "",
          3,
          9,
          { H("source_system", "mine"), H("source_topic", "orders"), H("source_partition", "3"),
            H("source_offset", "9"), H("source_consumer_group", "app"),
            H("source_attempts", "2") } },
        { "",
          "",
          "",
          "no stock",
          ABSENT,
          ABSENT,
          { H("_watermill_message_uuid", "1"), H("reason_poisoned", "no stock"),
            H("topic_poisoned", "orders"), H("handler_poisoned", "h") } },
        { "topic_header = from\npartition_header = p\ngroup_header = g\nerror_header = why",
          "app",
          "",
          "no",
          1234,
          ABSENT,
          { H("from-where", "mine"), H("from", "orders"), H("p", "1234"), H("g", "app"),
            H("why", "no") } },
    };
    EACH (row, rows) {
        const struct wrapper *wrapper = adopt(row->keys, row->headers, "value");
        assert_text(wrapper->original.topic, "orders");
        assert_int_equal(wrapper->original.partition, row->partition);
        assert_int_equal(wrapper->original.offset, row->offset);
        assert_text(wrapper->group, row->group);
        assert_text(wrapper->failures[0].type, row->type);
        assert_text(wrapper->failures[0].message, row->message);
        assert_int_equal(wrapper->original.header_count, 1);
        assert_int_equal(wrapper->dead_reason, *row->group ? DEAD_UNSPECIFIED : DEAD_EXHAUSTED);
    }
}

static void a_share_groups_letter_is_not_retried_and_needs_its_payload(void **state)
{
    const struct header headers[] = { H("__dlq.errors.topic", "orders"),
                                      H("__dlq.errors.group", "app"),
                                      H("__dlq.errors.message", "Offset rejected by client."),
                                      { NO_SLICE } };
    const struct wrapper *wrapper = adopt("", headers, "value");
    assert_int_equal(wrapper->dead_reason, DEAD_EXHAUSTED);
    assert_text(wrapper->group, "app");
    assert_int_equal(adopt("", headers, NULL)->dead_reason, DEAD_MALFORMED);
    assert_contains(arrival.cause, "copy.record.enable");
}

static void an_applications_own_header_names_no_origin(void **state)
{
    const struct header headers[] = { H("source_topic", "mine"), { NO_SLICE } };
    assert_int_equal(adopt("", headers, "value")->dead_reason, DEAD_MALFORMED);
    assert_int_equal(adopt("topic_header = from", headers, "value")->dead_reason, DEAD_MALFORMED);
}

int main(void)
{
    arrival_init(&arrival);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_names_its_origin_group_and_root_cause),
        cmocka_unit_test(a_share_groups_letter_is_not_retried_and_needs_its_payload),
        cmocka_unit_test(an_applications_own_header_names_no_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
