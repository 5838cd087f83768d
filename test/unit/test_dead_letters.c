/* Grouping dead letters by cause, choosing them by filter, and naming decisions about them. */
#include "base/clock.h"
#include "expect.h"
#include "wire/cause.h"
#include "wire/decision.h"
#include "wire/filter.h"

#define NOW INT64_C(1700000000000)

static struct error err;

/* Owns nothing, so it needs no clearing. */
static void fill(struct wrapper *wrapper, const char *message)
{
    wrapper_init(wrapper);
    wrapper->id = slice_of("a/b");
    wrapper->request_id = slice_of("r-1");
    wrapper->original.topic = slice_of("orders");
    wrapper->original.value = BYTES("\0binary, then text");
    *wrapper_next_failure(wrapper) = (struct failure){ 1, slice_of("Timeout"), slice_of(message) };
}

static void numbers_and_ids_do_not_split_a_cause(void **state)
{
    const char *const cases[][2] = {
        { "order 1234 timed out after 30s", "order # timed out after #" },
        { "no row 0f8fad5b-d9cb-469f-a165-70867728950e.", "no row #." },
        { "connect 10.0.0.7:5432: refused", "connect #: refused" },
        { "balance -1,234.50 of ann@example.com", "balance # of #" },
        { "hash deadbeefcafe of ord_8f3a, well-known", "hash # of #, well-known" },
        { "  größe 5\r\n\tat Foo.java:12", "größe #" },
        { "HTTP 404 for order 503", "HTTP 404 for order #" },
        { "HTTP/1.1 503 from http://192.168.0.1:80/7", "HTTP/1.1 503 from http://#/#" },
        { "status:429, statusCode=500, status 1234", "status:429, statusCode=500, status #" },
        { "[502 Bad Gateway] after 500 ms", "[502 Bad Gateway] after # ms" },
        { "SQLSTATE 40P01, errno 111, ORA-00942, zip code 90210",
          "SQLSTATE 40P01, errno 111, ORA-00942, zip code #" },
        { "error code 1234567", "error code #" },
        { "com.shop.v1.SoldOut: sku-7 in S3Exception", "com.shop.v1.SoldOut: # in S3Exception" },
        { "Listener method 'void a.B.on(a.C)' threw exception; amount 5", "amount #" },
        { "Listener failed; nested exception is a.Down: no", "a.Down: no" },
        { "Listener failed\n\tat a.B\nCaused by: a.C: x\nCaused by: a.D: row 7\n\tat a.E",
          "a.D: row #" },
        { "depot 'north' not found", "depot '#' not found" },
        { "Unknown customer \"Ann Lee\"; User `bo` already exists",
          "Unknown customer \"#\"; User `#` already exists" },
        { "column \"total\" does not exist", "column \"total\" does not exist" },
        { "unknown field 'amount', payment is 'DECLINED'",
          "unknown field 'amount', payment is 'DECLINED'" },
        { "handler 'com.shop.Fraud' not found", "handler 'com.shop.Fraud' not found" },
        { "", "" },
    };
    g_autoptr(GString) pattern = g_string_new(NULL);
    EACH (row, cases) {
        cause_pattern(slice_of((*row)[0]), pattern);
        assert_string_equal(pattern->str, (*row)[1]);
    }
    g_autofree char *garbage = g_strnfill(5000, '\xff');
    cause_pattern(slice_of(garbage), pattern);
    assert_int_equal(pattern->len, CAUSE_PATTERN_MAX);
    assert_true(slice_is_text(slice_of_string(pattern)));
}

static void topic_group_reason_type_and_wording_do(void **state)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    struct wrapper wrapper;
    fill(&wrapper, "order 1 failed");
    int64_t cause = cause_of(&wrapper, pattern);
    fill(&wrapper, "order 22 failed");
    assert_int_equal(cause_of(&wrapper, pattern), cause);

    struct slice *const parts[] = { &wrapper.original.topic, &wrapper.group,
                                    &wrapper.failures[0].type, &wrapper.failures[0].message };
    EACH (part, parts) {
        **part = slice_of("other");
        assert_int_not_equal(cause_of(&wrapper, pattern), cause);
        fill(&wrapper, "order 1 failed");
    }
    wrapper.dead_reason = DEAD_REFUSED;
    assert_int_not_equal(cause_of(&wrapper, pattern), cause);
}

static void a_filter_reads_reasons_causes_and_times(void **state)
{
    json_auto_t *json = json_pack("{ss ss ss ss ss}", "reason", "refused", "cause", "fF", "since",
                                  "2h", "until", "2023-11-14T22:13:20Z", "group", "");
    struct filter filter;
    assert_int_equal(filter_parse(&filter, json, NOW, &err), 0);
    assert_int_equal(filter.reason, DEAD_REFUSED);
    assert_int_equal(filter.cause, 255);
    assert_int_equal(filter.since_ms, NOW - 2 * HOUR_MS);
    assert_int_equal(filter.until_ms, NOW);
    assert_false(filter_accepts(filter.group, slice_of("billing")));
    assert_true(filter_accepts(filter.topic, slice_of("orders")));
    assert_false(filter_needs_wrapper(&filter));
}

static void a_mistaken_filter_does_not_select_everything(void **state)
{
    const char *const mistakes[][2] = {
        { "{\"topik\": \"a\"}", "topik: is not a filter" },
        { "{\"topic\": \"\"}", "topic: is empty" },
        { "{\"topic\": null}", "topic: must be a string" },
        { "{\"reason\": \"tired\"}", "reason: use EXHAUSTED" },
        { "{\"cause\": \"0\"}", "cause: " },
        { "{\"since\": \"yesterday\"}", "since: use a time" },
        { "{\"since\": \"1700000000\"}", "epoch milliseconds" },
        { "{\"until\": \"20200101000000\"}", "no plausible time" },
        { "{\"until\": \"0\"}", "no plausible time" },
        { "[]", "must be an object" },
    };
    EACH (row, mistakes) {
        json_auto_t *json = json_loads((*row)[0], 0, NULL);
        struct filter filter;
        assert_fails(filter_parse(&filter, json, NOW, &err), (*row)[1]);
    }
}

static void ids_match_whole_and_text_matches_anywhere(void **state)
{
    const struct {
        const char *json;
        bool matches;
    } cases[] = {
        { "{}", true },
        { "{\"id\": \"a/b\", \"request_id\": \"r-1\", \"text\": \"then\"}", true },
        { "{\"id\": \"a/b\", \"text\": \"Then\"}", false },
        { "{\"id\": \"a\"}", false },
        { "{\"request_id\": \"r-\"}", false },
        { "{\"key\": \"\"}", false },
    };
    struct wrapper wrapper;
    fill(&wrapper, "");
    EACH (row, cases) {
        json_auto_t *json = json_loads(row->json, 0, NULL);
        struct filter filter;
        assert_int_equal(filter_parse(&filter, json, NOW, &err), 0);
        assert_int_equal(filter_accepts_wrapper(&filter, &wrapper), row->matches);
    }
}

static void decisions_keep_their_format_on_the_state_topic(void **state)
{
    struct wrapper wrapper;
    fill(&wrapper, "");
    wrapper.original.key = slice_of("1234");
    wrapper.original.value = slice_of("56789");
    wrapper.replays = 1;
    wrapper.attempt = 2;
    g_autofree char *letter = decision_dead_letter_name(&wrapper);
    g_autofree char *attempt = decision_attempt_name(&wrapper);
    g_autofree char *key = decision_key(DECISION_RESOLVED, letter);
    assert_string_equal(key, "dead/1/cbf43926/a/b");
    assert_string_equal(attempt, "1/2/a/b");
    wrapper.order = (struct retryd_order){ .is_set = true, .epoch = 0x1000000ff };
    g_autofree char *ordered = decision_dead_letter_name(&wrapper);
    assert_string_equal(ordered, "1/cbf439d9/a/b");
    const char *name = NULL;
    assert_int_equal(decision_split_key(key, &name), DECISION_RESOLVED);
    assert_string_equal(name, letter);
    assert_int_equal(decision_split_key("later/x", &name), DECISION_UNKNOWN);

    struct record_location where = { "retry-dlq", 3, 4 };
    json_auto_t *value = decision_new("discarded", "ann", 5, &where);
    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    assert_string_equal(text, "{\"v\":1,\"action\":\"discarded\",\"by\":\"ann\",\"at_ms\":5,"
                              "\"record\":{\"topic\":\"retry-dlq\",\"partition\":3,\"offset\":4}}");
    where.offset = 0;
    json_auto_t *parsed = decision_parse(slice_of(text), &where);
    assert_int_equal(where.offset, 4);
    *strchr(text, '1') = '2';
    assert_null(decision_parse(slice_of(text), &where));
}

int main(void)
{
    const struct CMUnitTest dead_letters[] = {
        cmocka_unit_test(numbers_and_ids_do_not_split_a_cause),
        cmocka_unit_test(topic_group_reason_type_and_wording_do),
        cmocka_unit_test(a_filter_reads_reasons_causes_and_times),
        cmocka_unit_test(a_mistaken_filter_does_not_select_everything),
        cmocka_unit_test(ids_match_whole_and_text_matches_anywhere),
        cmocka_unit_test(decisions_keep_their_format_on_the_state_topic),
    };
    return cmocka_run_group_tests(dead_letters, NULL, NULL);
}
