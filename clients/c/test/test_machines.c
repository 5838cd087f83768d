/* The vectors of outages, key order and schedules. Run from the top of the checkout. */
#include "../src/kafka.h"
#include "../src/pace.h"
#include "../src/receipt.h"
#include "../src/schedule.h"
#include "../src/trace.h"
#include "../src/turn.h"
#include "vectors.h"

#include <stdio.h>

static bool is_at(const json_t *object, const char *key, const char *text)
{
    return strcmp(text_at(object, key), text) == 0;
}

/* With any NULs. */
static struct retryd_bytes string_at(const json_t *object, const char *key)
{
    const json_t *string = json_object_get(object, key);
    return (struct retryd_bytes){ json_string_value(string), json_string_length(string) };
}

static const json_t *object_at(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_object(member) ? member : NULL;
}

static void assert_text(const struct retryd_table *table, int64_t own, struct retryd_bytes expected)
{
    char text[RETRYD_ROOM_MAX];
    size_t size = table->is_set ? retryd_table_write(table, own, text) : 0;
    assert_bytes((struct retryd_bytes){ table->is_set ? text : NULL, size }, expected);
}

static void test_hash(void **state)
{
    assert_int_equal(retryd_key_hash(bytes_at(*state, "key")), number_at(*state, "hash"));
}

static void test_capacity(void **state)
{
    assert_int_equal(retryd_table_capacity((size_t)number_at(*state, "room")),
                     number_at(*state, "keys"));
}

static void test_table(void **state)
{
    const json_t *expected = object_at(*state, "table");
    struct retryd_table table;
    int64_t own = -1;
    retryd_table_read(&table, &own, string_at(*state, "text"), number_at(*state, "offset"));
    assert_int_equal(table.is_set, expected != NULL);
    if (!expected)
        return;
    json_auto_t *keys = json_array();
    for (const struct retryd_blocked_key *key = table.keys; key < table.keys + table.count; key++)
        json_array_append_new(keys, json_pack("[III]", (json_int_t)key->hash, (json_int_t)key->done,
                                              (json_int_t)key->tail));
    json_auto_t *actual = json_pack("{sI sI sI sO}", "epoch", (json_int_t)table.epoch, "next",
                                    (json_int_t)table.next, "own", (json_int_t)own, "keys", keys);
    assert_true(json_equal(actual, expected));
    if (json_is_true(json_object_get(*state, "is_written")))
        assert_text(&table, own, string_at(*state, "text"));
}

static void test_pace(void **state)
{
    struct retryd_pace pace = { 0 };
    size_t i;
    json_t *event;
    json_array_foreach (json_object_get(*state, "events"), i, event) {
        int64_t at_ms = number_at(event, "at_ms");
        if (is_at(event, "event", "ask"))
            assert_int_equal(retryd_pace_wait_ms(&pace, at_ms), number_at(event, "wait_ms"));
        else if (is_at(event, "event", "call"))
            pace.last_call_ms = at_ms;
        else if (is_at(event, "event", "other"))
            retryd_pace_speed_up(&pace, at_ms);
        else
            retryd_pace_slow_down(&pace, is_at(event, "event", "unavailable"), at_ms);
    }
}

struct history {
    const json_t *vector;
    retryd_config *config;
    struct retryd_table table;
    int64_t own;
    size_t jumps;
};

static void assert_sent(const retryd_record *record, enum retryd_turn turn, const json_t *step)
{
    int64_t now_ms = number_at(step, "now_ms");
    const json_t *receipt = object_at(step, "receipt"), *publish = object_at(step, "publish");
    struct retryd_wrapper made;
    assert_int_equal(retryd_receipt_make(&made, record, now_ms), receipt != NULL);
    if (receipt) {
        assert_wrapper(&made, receipt);
        assert_int_equal(made.partition, number_at(receipt, "partition"));
        retryd_wrapper_clear(&made);
    }
    assert_int_equal(turn == RETRYD_FOLLOW || record->verdict != RETRYD_NOT_FAILED,
                     publish != NULL);
    if (publish) {
        assert_int_equal(retryd_wrapper_make(&made, record, true, now_ms, NULL), 0);
        assert_wrapper(&made, publish);
        retryd_wrapper_clear(&made);
    }
}

static void play(struct history *history, const json_t *step)
{
    const json_t *input = object_at(step, "record");
    retryd_record *record = read_record(history->config, input);
    struct retryd_table *table = history->config->is_ordered ? &history->table : NULL;
    int64_t offset = number_at(input, "offset"), now_ms = number_at(step, "now_ms");
    bool is_source = is_at(input, "topic", "orders");

    bool is_jump =
        table && is_source && retryd_table_is_jump(table, offset, number_at(step, "log_start"));
    assert_int_equal(is_jump, json_is_true(json_object_get(step, "is_jump")));
    if (is_jump) {
        const json_t *epochs = json_object_get(history->vector, "epochs");
        retryd_table_start(
            table, (uint64_t)json_integer_value(json_array_get(epochs, history->jumps++)), offset);
    }
    size_t room = (size_t)number_at(history->vector, "room");
    enum retryd_turn turn =
        is_source ? retryd_turn_of_source(table, room, record) : retryd_turn_of_own(table, record);
    assert_string_equal(turn == RETRYD_CALL   ? "call"
                        : turn == RETRYD_WAIT ? "wait"
                                              : "none",
                        text_at(step, "action"));
    if (object_at(step, "error"))
        mark_failed(record, object_at(step, "error"));
    if (!is_source) {
        retryd_turn_end_own(table, record, turn, now_ms);
        history->own = offset + 1;
    } else if (turn != RETRYD_WAIT) {
        retryd_turn_end_source(table, record, now_ms);
    }
    assert_sent(record, turn, step);
    assert_text(&history->table, history->own, string_at(step, "table"));
    retryd_record_free(record);
    free_buffers(NULL);
}

static void test_history(void **state)
{
    struct history history = { .vector = *state,
                               .config = configure("billing", *state),
                               .own = -1 };
    retryd_config_set_ordered(history.config, json_is_true(json_object_get(*state, "ordered")));
    retryd_config_set_on_dead(history.config,
                              is_at(*state, "on_dead", "skip") ? RETRYD_SKIP : RETRYD_BLOCK);
    retryd_config_set_patience(history.config, number_at(*state, "patience_ms"));
    const json_t *commit = object_at(*state, "commit");
    retryd_table_read(&history.table, &history.own, string_at(commit, "text"),
                      number_at(commit, "offset"));
    size_t i;
    json_t *step;
    json_array_foreach (json_object_get(*state, "steps"), i, step)
        play(&history, step);
    retryd_config_free(history.config);
}

static int make_schedule(struct retryd_wrapper *made, const retryd_config *config,
                         const json_t *vector)
{
    const json_t *input = object_at(vector, "record");
    rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
    size_t i;
    json_t *header;
    json_array_foreach (json_object_get(input, "headers"), i, header) {
        struct retryd_bytes name = bytes_at(header, "name"), value = bytes_at(header, "value");
        rd_kafka_header_add(headers, name.data, (ssize_t)name.size, value.data,
                            (ssize_t)value.size);
    }
    struct retryd_bytes key = bytes_at(input, "key"), value = bytes_at(input, "value");
    const retryd_scheduled record = {
        text_at(input, "topic"), key.data, key.size, value.data, value.size, headers
    };
    int status = retryd_schedule_make(made, config, &record, number_at(vector, "at_ms"),
                                      string_at(vector, "id"), number_at(vector, "now_ms"), NULL);
    rd_kafka_headers_destroy(headers);
    assert_true(status != 0 || made->timestamp_ms == number_at(vector, "now_ms"));
    return status;
}

static void test_schedule(void **state)
{
    retryd_config *config = retryd_config_new("billing");
    const json_t *expected = object_at(*state, "publish");
    struct retryd_wrapper made = { 0 };
    int status = is_at(*state, "call", "cancel")
                     ? retryd_cancel_make(&made, config, string_at(*state, "id"), NULL)
                     : make_schedule(&made, config, *state);
    assert_int_equal(status, expected ? 0 : -1);
    if (expected)
        assert_wrapper(&made, expected);
    retryd_wrapper_clear(&made);
    retryd_config_free(config);
}

static void test_the_source_waits_a_moment_for_a_busy_key_that_has_caught_up(void **state)
{
    (void)state;
    static const struct {
        int64_t at_ms, offset, done;
        bool waits;
    } steps[] = { { 5000, 11, 9, false }, { 5100, 12, 10, false }, { 5200, 13, 11, true },
                  { 5499, 13, 11, true }, { 5500, 13, 11, false }, { 6000, 14, 12, false } };
    retryd_config *config = retryd_config_new("billing");
    struct retryd_original original = { .topic = retryd_bytes_of("orders"),
                                        .key = retryd_bytes_of("ann") };
    struct retryd_chase chase = { 0 };
    struct retryd_table table;
    retryd_table_start(&table, 1, 11);
    retryd_table_block(&table, retryd_key_hash(original.key), 10);
    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        original.offset = steps[i].offset;
        table.keys[0].done = steps[i].done;
        retryd_record *record = retryd_record_read(config, &original, NULL);
        assert_int_equal(retryd_turn_of_source(&table, RETRYD_ROOM_MAX, record), RETRYD_FOLLOW);
        assert_int_equal(retryd_turn_waits_for_key(&chase, &table, record, steps[i].at_ms),
                         steps[i].waits);
        assert_int_equal(record->order.is_follower, !steps[i].waits);
        retryd_record_free(record);
    }
    retryd_config_free(config);
}

static int fail_once_traced(retryd_record *record, void *calls)
{
    assert_int_equal(*(int *)calls, 1);
    return retryd_fail(record, "db.Timeout", NULL);
}

static void on_trace(const retryd_record *record, retryd_span *span, void *calls)
{
    assert_int_equal(span->is_over, (*(int *)calls)++);
    assert_string_equal(span->traceparent, "00-trace-span-01");
    assert_string_equal(span->tracestate, "");
    assert_in_range(span->waited_ms, 5000, 65000);
    assert_ptr_equal(span->yours, span->is_over ? record : NULL);
    assert_string_equal(span->error_type ? span->error_type : "",
                        span->is_over ? "db.Timeout" : "");
    span->yours = (void *)record;
}

static void test_a_tracer_is_told_of_a_call_before_and_after(void **state)
{
    (void)state;
    int calls = 0;
    retryd_config *config = retryd_config_new("billing");
    retryd_config_on_trace(config, on_trace, &calls);
    const struct retryd_header header = { .name = retryd_bytes_of("Traceparent"),
                                          .value = retryd_bytes_of("00-trace-span-01") };
    const struct retryd_original original = { .topic = retryd_bytes_of("orders"),
                                              .headers = &header,
                                              .header_count = 1 };
    retryd_record *record = retryd_record_read(config, &original, NULL);
    retryd_wire_next_failure(&record->fresh)->at_ms = retryd_clock_ms(CLOCK_REALTIME) - 5000;
    retryd_trace_call(record, fail_once_traced, &calls);
    assert_int_equal(calls, 2);
    retryd_record_free(record);
    retryd_config_free(config);
}

int main(void)
{
    static const struct {
        const char *name;
        CMUnitTestFunction test;
    } lists[] = {
        { "hashes", test_hash }, { "capacities", test_capacity }, { "tables", test_table },
        { "paces", test_pace },  { "histories", test_history },   { "schedules", test_schedule },
    };
    static struct CMUnitTest tests[512] = {
        cmocka_unit_test(test_a_tracer_is_told_of_a_call_before_and_after),
        cmocka_unit_test(test_the_source_waits_a_moment_for_a_busy_key_that_has_caught_up),
    };
    size_t count = 2;
    json_auto_t *vectors = json_load_file("clients/machines.json", JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        const json_t *list = json_object_get(vectors, lists[i].name);
        size_t size = json_array_size(list);
        if (size == 0 || count + size > sizeof tests / sizeof tests[0]) {
            fprintf(stderr, "cannot read the %s of clients/machines.json\n", lists[i].name);
            return 1;
        }
        for (size_t j = 0; j < size; j++) {
            json_t *vector = json_array_get(list, j);
            const char *name = text_at(vector, "name") ? text_at(vector, "name") : lists[i].name;
            tests[count++] = (struct CMUnitTest){ name, lists[i].test, NULL, free_buffers, vector };
        }
    }
    return _cmocka_run_group_tests("machines", tests, count, NULL, NULL) != 0;
}
