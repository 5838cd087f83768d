/* What becomes of a record on a retry topic: its due time, and the rules of the plain form. */
#include "base/clock.h"
#include "expect.h"
#include "wire/arrival.h"
#include "wire/outgoing.h"

#define NOW INT64_C(1700000000000)

static struct config *config;
static struct arrival arrival;
static struct record record; /* The next to arrive. */
static GArray *headers;
static GStringChunk *kept;

static int set_up(void **state)
{
    config = expect_config(MINIMAL_INI);
    arrival_init(&arrival);
    record = (struct record){ slice_of("tier"), 1, 2, NOW, slice_of("key"), slice_of("value") };
    headers = g_array_new(FALSE, FALSE, sizeof(struct header));
    kept = g_string_chunk_new(1024);
    return 0;
}

static int tear_down(void **state)
{
    g_string_chunk_free(kept);
    g_array_unref(headers);
    arrival_clear(&arrival);
    config_free(config);
    return 0;
}

static struct slice keep(struct slice bytes)
{
    return (struct slice){ g_string_chunk_insert_len(kept, bytes.data, (gssize)bytes.size),
                           bytes.size };
}

static void add(const char *name, const char *value)
{
    g_array_append_vals(headers, &TEXT_HEADER(name, value), 1);
}

static const struct wrapper *arrive(void)
{
    record.offset++;
    record.headers = (struct header *)(void *)headers->data;
    record.header_count = headers->len;
    arrival_read(&arrival, &record, config, NULL, 0, NOW);
    return &arrival.wrapper;
}

/* Makes the record's value a wrapper for the topic "orders". */
static void wrap(uint64_t delay_ms, const char *id, enum dead_reason reason)
{
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.original.topic = slice_of("orders");
    wrapper.delay_ms = delay_ms;
    wrapper.id = slice_of(id);
    wrapper.dead_reason = reason;
    g_autoptr(GString) bytes = g_string_new(NULL);
    wrapper_encode(&wrapper, bytes);
    record.value = keep(slice_of_string(bytes));
}

/* Gives the record the headers of the last arrival's redelivery, to forward it to `target`. */
static void fail_again(const char *target)
{
    struct outgoing out;
    outgoing_init(&out);
    outgoing_redelivery(&out, &arrival.wrapper, NOW);
    g_array_set_size(headers, 0);
    for (size_t i = 0; i < out.record.header_count; i++)
        add(keep(out.record.headers[i].name).data, keep(out.record.headers[i].value).data);
    add("retryd-target", target);
    outgoing_clear(&out);
}

static const struct wrapper *start_policy(void)
{
    add("retryd-target", "orders");
    add("retryd-group", "billing");
    add("retryd-delays", "1s, 2s");
    return arrive();
}

static void assert_dead(enum dead_reason reason, const char *cause)
{
    struct error err;
    struct wrapper stored;
    assert_int_equal(wrapper_decode(&stored, arrival.bytes, &err), 0);
    assert_true(arrival.is_dead && arrival.due_ms <= NOW);
    assert_int_equal(stored.dead_reason, reason);
    g_autoptr(GString) error = g_string_new(NULL);
    wrapper_last_error(&stored, error);
    assert_contains(error->str, cause);
    wrapper_clear(&stored);
}

static void the_delay_counts_from_the_timestamp_unless_that_is_ahead(void **state)
{
    const struct {
        int64_t stamp_ms, due_ms, claimed_ms;
    } cases[] = {
        { NOW - 100, NOW + 400, NOW + 400 }, { 0, 500, 500 },
        { NOW + 4, NOW + 504, NOW + 504 },   { NOW + HOUR_MS, NOW + 500, NOW + HOUR_MS + 500 },
        { INT64_MAX, NOW + 500, NEVER },     { ABSENT, NOW + 500, NEVER },
    };
    wrap(500, "id", DEAD_UNSPECIFIED);
    EACH (row, cases) {
        record.timestamp_ms = row->stamp_ms;
        arrive();
        assert_int_equal(arrival.due_ms, row->due_ms);
        assert_int_equal(clock_add(arrival.claim.from_ms, arrival.claim.delay_ms), row->claimed_ms);
        assert_ptr_equal(arrival.bytes.data, record.value.data);
    }
}

static void max_delay_is_allowed_and_a_millisecond_more_is_not(void **state)
{
    wrap(7 * DAY_MS, "id", DEAD_UNSPECIFIED);
    arrive();
    assert_false(arrival.is_dead);
    wrap(7 * DAY_MS + 1, "id", DEAD_UNSPECIFIED);
    arrive();
    assert_dead(DEAD_REFUSED, "longer than [retry] max_delay, 7d");
}

static void a_wrapper_gets_an_id_and_a_copied_dead_letter_is_delivered(void **state)
{
    wrap(0, NULL, DEAD_EXHAUSTED);
    assert_text(arrive()->id, "tier:1:3:1700000000000:");
    assert_false(arrival.is_dead);
    assert_int_equal(arrival.wrapper.replays, 1);
    assert_true(slice_contains(arrival.bytes, arrival.wrapper.id));
}

static void a_policy_runs_to_its_end_under_one_id(void **state)
{
    add("x-request-id", "r-1");
    const struct wrapper *wrapper = start_policy();
    assert_int_equal(arrival.due_ms, NOW + 1000);
    assert_false(arrival.claim.is_configured);

    fail_again("orders");
    add("retryd-delays", "1h");
    assert_int_equal(arrive()->attempt, 2);
    assert_int_equal(arrival.due_ms, NOW + 2000);

    fail_again("orders");
    add("retryd-error", "the last straw");
    arrive();
    assert_dead(DEAD_EXHAUSTED, "the last straw");
    assert_text(wrapper->id, "tier:1:3:1700000000000:billing");
    assert_text(wrapper->request_id, "r-1");
    assert_int_equal(wrapper->failure_count, 3);
    assert_int_equal(wrapper->original.header_count, 1);
}

static void a_delay_from_the_configuration_is_marked_as_such(void **state)
{
    add("retryd-target", "orders");
    assert_int_equal(arrive()->delay_ms, MINUTE_MS);
    assert_true(arrival.claim.is_configured);
    fail_again("orders");
    assert_int_equal(arrive()->delay_ms, 5 * MINUTE_MS);
    assert_false(arrival.claim.is_configured);
}

static void a_changed_payload_goes_on_with_the_policy_under_a_new_id(void **state)
{
    start_policy();
    fail_again("orders");
    record.value = slice_of("changed");
    assert_int_equal(arrive()->attempt, 2);
    assert_text(arrival.wrapper.id, "tier:1:4:1700000000000:billing");
    assert_text(arrival.wrapper.original.value, "changed");
}

static void another_target_starts_afresh(void **state)
{
    start_policy();
    fail_again("payments");
    add("retryd-group", "audit");
    assert_int_equal(arrive()->attempt, 1);
    assert_int_equal(arrival.wrapper.failure_count, 1);
    assert_text(arrival.claim.target, "payments");
}

static void a_group_keeps_the_spaces_in_its_name(void **state)
{
    start_policy();
    arrival.wrapper.group = slice_of(" billing\n");
    fail_again("orders");
    assert_int_equal(arrive()->attempt, 2);
    assert_false(arrival.is_dead);
    assert_text(arrival.wrapper.group, " billing\n");
}

static void another_group_is_refused(void **state)
{
    start_policy();
    fail_again("orders");
    add("retryd-group", "audit");
    assert_text(arrive()->id, "tier:1:4:1700000000000:audit");
    assert_dead(DEAD_REFUSED, "meant for group \"billing\"");
}

static void another_groups_state_on_a_new_record_starts_afresh(void **state)
{
    start_policy();
    fail_again("orders");
    add("retryd-group", "audit");
    record.value = slice_of("a new record");
    assert_int_equal(arrive()->attempt, 1);
    assert_int_equal(arrival.wrapper.failure_count, 1);
    assert_false(arrival.is_dead);
}

static void a_scheduled_time_is_the_due_time_and_a_failure_then_starts_the_policy(void **state)
{
    record.timestamp_ms = NOW - 5000;
    add("retryd-target", "orders");
    add("retryd-deliver-at", "2023-11-14T23:13:20Z");
    assert_int_equal(arrive()->attempt, 0);
    assert_int_equal(arrival.due_ms, NOW + HOUR_MS);
    assert_int_equal(clock_add(arrival.claim.from_ms, arrival.claim.delay_ms), NOW + HOUR_MS);

    fail_again("orders");
    assert_int_equal(arrive()->attempt, 1);
    assert_int_equal(arrival.due_ms, NOW - 5000 + MINUTE_MS);
}

static void a_header_that_cannot_be_read_keeps_the_record_whole(void **state)
{
    const char *const mistakes[][3] = {
        { "retryd-target", NULL, "retryd-target is empty" },
        { "retryd-group", "\xff", "its group is not UTF-8" },
        { "retryd-partition", "2147483648", "retryd-partition: " },
        { "retryd-delays", "1m 5m", "retryd-delays: " },
        { "retryd-deliver-at", "1700003600", "looks like epoch seconds" },
        { "retryd-deliver-at", "", "retryd-deliver-at: " },
        { "retryd-delays", NULL, "retryd-delays: " },
        { "retryd-delay", "5m", "no header retryd-delay;" },
        { "RETRYD-DELAY", "5m", "no header RETRYD-DELAY;" },
        { "Retryd-Delays", "5m", "\"Retryd-Delays\" must be spelt exactly retryd-delays" },
        { "retryd_deliver_at", "5m", "exactly retryd-deliver-at" },
        { " retryd-group", "a", "exactly retryd-group" },
        { "retryd-state", "AAA", "not base64" },
        { "retryd-state", "", "cannot be read" },
    };
    EACH (row, mistakes) {
        g_array_set_size(headers, 0);
        add("retryd-target", "orders");
        add((*row)[0], (*row)[1]);
        assert_int_equal(arrive()->original.header_count, 2);
        assert_text(arrival.wrapper.original.topic, "tier");
        assert_dead(DEAD_MALFORMED, (*row)[2]);
    }
}

static void a_wrapper_may_carry_only_the_headers_that_retryd_writes(void **state)
{
    wrap(1000, "id", DEAD_UNSPECIFIED);
    const char *const legal[] = { "retryd-id",    "retryd-attempt", "retryd-replays",
                                  "retryd-group", "retryd-state",   "retryd-check",
                                  "retryd-topic", "retryd-reason",  "retryd-error",
                                  "retrydash" };
    EACH (name, legal)
        add(*name, "1");
    /* Nothing after "retryd" survives being cut to whole characters. */
    g_autofree char *tail = g_strnfill(70, '\xa3');
    g_autofree char *broken = g_strconcat("retryd", tail, NULL);
    add(broken, "1");
    assert_int_equal(arrive()->delay_ms, 1000);
    assert_false(arrival.is_dead);

    add("retryd-delays", "5m");
    arrive();
    assert_dead(DEAD_MALFORMED, "retryd-delays needs a retryd-target");
    g_array_set_size(headers, 0);
    add("retryd-traget", "orders");
    arrive();
    assert_dead(DEAD_MALFORMED, "no header retryd-traget");
}

static void values_may_be_quoted_as_a_header_mapper_does(void **state)
{
    add("retryd-target", "\"orders\"");
    add("retryd-group", "\"billing\"");
    add("retryd-delays", "[\"PT5M\",\"10m\"]");
    assert_int_equal(arrive()->delay_ms, 5 * MINUTE_MS);
    assert_text(wrapper_target(&arrival.wrapper), "orders");
    assert_text(arrival.wrapper.group, "billing");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest arrivals[] = {
        TEST(the_delay_counts_from_the_timestamp_unless_that_is_ahead),
        TEST(max_delay_is_allowed_and_a_millisecond_more_is_not),
        TEST(a_wrapper_gets_an_id_and_a_copied_dead_letter_is_delivered),
        TEST(a_policy_runs_to_its_end_under_one_id),
        TEST(a_delay_from_the_configuration_is_marked_as_such),
        TEST(a_changed_payload_goes_on_with_the_policy_under_a_new_id),
        TEST(another_target_starts_afresh),
        TEST(a_group_keeps_the_spaces_in_its_name),
        TEST(another_group_is_refused),
        TEST(another_groups_state_on_a_new_record_starts_afresh),
        TEST(a_scheduled_time_is_the_due_time_and_a_failure_then_starts_the_policy),
        TEST(a_wrapper_may_carry_only_the_headers_that_retryd_writes),
        TEST(values_may_be_quoted_as_a_header_mapper_does),
        TEST(a_header_that_cannot_be_read_keeps_the_record_whole),
    };
    return cmocka_run_group_tests(arrivals, NULL, NULL);
}
