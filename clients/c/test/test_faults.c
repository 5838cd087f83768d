/* The consumer and the publisher on librdkafka's mock cluster, which injects the errors. */
#include "../src/publisher.h"
#include "check.h"

#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

#define TIER "retry-act-00h01m"
#define REFUSAL RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED

enum { TIMEOUT_MS = 60000, API_PRODUCE = 0, API_OFFSET_COMMIT = 8 };
/* Broker 1 has the source topic and the group, so that this one can fail alone. */
enum { RETRY_BROKER = 2 };

static struct fixture {
    rd_kafka_t *producer;
    rd_kafka_mock_cluster_t *cluster;
    retryd_config *config;
    retryd_consumer *consumer;
    retryd_publisher *publisher;
    int calls;
    int events[RETRYD_EVENT_BLOCKED + 1];
    char reason[512];
    int replacements;
    size_t metadata_size; /* Of the commit last looked up. */
} f;

static void on_metric(retryd_event event, const char *topic, const char *id, const char *reason,
                      void *opaque)
{
    (void)opaque;
    assert_memory_equal(id, topic, strlen(topic));
    assert_int_equal(reason != NULL, event == RETRYD_EVENT_HELD);
    f.events[event]++;
    if (reason)
        snprintf(f.reason, sizeof f.reason, "%s", reason);
}

static void on_log(int level, const char *line, void *opaque)
{
    (void)opaque;
    f.replacements += strstr(line, "replacing the producer") != NULL;
    if (level < LOG_WARNING)
        fprintf(stderr, "%s\n", line);
}

static int set_up(void **state)
{
    (void)state;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "test.mock.num.brokers", "2", NULL, 0);
    rd_kafka_conf_set(conf, "compression.type", "lz4", NULL, 0);
    rd_kafka_conf_set(conf, "log_level", "0", NULL, 0);
    f = (struct fixture){ .producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0) };
    f.cluster = rd_kafka_handle_mock_cluster(f.producer);

    static const char *const topics[] = { "orders", "orders.g.retry", TIER, "retry-dlq" };
    for (int i = 0; i < 4; i++) {
        rd_kafka_mock_topic_create(f.cluster, topics[i], 1, 1);
        rd_kafka_mock_partition_set_leader(f.cluster, topics[i], 0, i < 2 ? 1 : RETRY_BROKER);
    }
    rd_kafka_mock_coordinator_set(f.cluster, "group", "g", 1);

    f.config = retryd_config_new("g");
    retryd_config_set_kafka(f.config, "bootstrap.servers",
                            rd_kafka_mock_cluster_bootstraps(f.cluster));
    retryd_config_set_kafka(f.config, "reconnect.backoff.max.ms", "200");
    retryd_config_set_kafka(f.config, "fetch.wait.max.ms", "20");
    retryd_config_set_flags(f.config, RETRYD_SKIP_TOPIC_CHECKS);
    retryd_config_on_metrics(f.config, on_metric, NULL);
    retryd_config_on_log(f.config, on_log, NULL);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    retryd_consumer_close(f.consumer, NULL);
    retryd_publisher_free(f.publisher);
    retryd_config_free(f.config);
    rd_kafka_destroy(f.producer);
    return 0;
}

static void send_records(const char *topic, const char *value, int count)
{
    for (int i = 0; i < count; i++)
        assert_int_equal(rd_kafka_producev(f.producer, RD_KAFKA_V_TOPIC(topic),
                                           RD_KAFKA_V_KEY(value, strlen(value)),
                                           RD_KAFKA_V_VALUE((void *)value, strlen(value)),
                                           RD_KAFKA_V_END),
                         0);
    assert_int_equal(rd_kafka_flush(f.producer, TIMEOUT_MS), 0);
}

/* Fails on anything but "ok", without saying how. */
static int handle(retryd_record *record, void *opaque)
{
    (void)opaque;
    f.calls++;
    return retryd_record_message(record)->len != strlen("ok");
}

static void start_consumer(void)
{
    const char *topic = "orders";
    f.consumer = retryd_consumer_new(f.config, &topic, 1, handle, NULL, NULL);
    assert_non_null(f.consumer);
}

static int close_consumer(retryd_error *error)
{
    retryd_consumer *consumer = f.consumer;
    f.consumer = NULL;
    return retryd_consumer_close(consumer, error);
}

#define STEP_UNTIL(condition)                                                                      \
    for (int64_t until_ms = retryd_clock_ms(CLOCK_MONOTONIC) + TIMEOUT_MS; !(condition);) {        \
        assert_true(retryd_clock_ms(CLOCK_MONOTONIC) < until_ms);                                  \
        assert_true(retryd_consumer_step(f.consumer, 20, NULL) >= 0);                              \
    }

static int64_t committed(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", rd_kafka_mock_cluster_bootstraps(f.cluster), NULL,
                      0);
    rd_kafka_conf_set(conf, "group.id", "g", NULL, 0);
    rd_kafka_conf_set(conf, "log_level", "0", NULL, 0);
    rd_kafka_t *reader = rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0);
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, "orders", 0);
    assert_int_equal(rd_kafka_committed(reader, list, TIMEOUT_MS), 0);
    int64_t offset = list->elems[0].offset;
    f.metadata_size = list->elems[0].metadata_size;
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(reader);
    return offset;
}

static void fail_requests(int16_t api, rd_kafka_resp_err_t code, int count)
{
    for (int i = 0; i < count; i++)
        rd_kafka_mock_push_request_errors(f.cluster, api, 1, code);
}

/* Sends a failed record with size bytes through the publisher. */
static int publish(size_t size, retryd_error *error)
{
    static const char zeros[1 << 20];
    struct retryd_original original = { .topic = retryd_bytes_of("orders"),
                                        .value = { zeros, size } };
    retryd_record *record = retryd_record_read(f.config, &original, NULL);
    retryd_fail_permanently(record, "T", "boom");
    int status = retryd_publisher_send(f.publisher, record, error);
    retryd_record_free(record);
    return status;
}

static void test_a_refused_wrapper_is_not_committed_until_it_gets_through(void **state)
{
    (void)state;
    send_records("orders", "ok", 2);
    send_records("orders", "fail", 1);
    send_records("orders", "ok", 1);
    fail_requests(API_PRODUCE, REFUSAL, 1000);
    start_consumer();

    STEP_UNTIL(f.events[RETRYD_EVENT_HELD] >= 5 && committed() >= 2);
    assert_contains(f.reason, TIER ": Broker: Topic authorization failed");
    assert_int_equal(committed(), 2);

    rd_kafka_mock_clear_request_errors(f.cluster, API_PRODUCE);
    send_records("orders", "ok", 1);
    STEP_UNTIL(f.events[RETRYD_EVENT_HANDLED] == 4);
    assert_int_equal(close_consumer(NULL), 0);
    assert_int_equal(committed(), 5);
    assert_int_equal(f.events[RETRYD_EVENT_RETRIED], 1);
    assert_int_equal(f.calls, 5);
}

static void test_reading_pauses_at_the_limit_and_misses_nothing(void **state)
{
    (void)state;
    enum { COUNT = RETRYD_UNACKNOWLEDGED_MAX + 500 };
    send_records("orders", "fail", COUNT);
    rd_kafka_mock_broker_set_down(f.cluster, RETRY_BROKER);
    retryd_config_set_kafka(f.config, "message.timeout.ms", "120000");
    start_consumer();

    /* That these all get handled shows that no failure waits for the one before. */
    STEP_UNTIL(f.calls >= RETRYD_UNACKNOWLEDGED_MAX);
    for (int idle = 0; idle < 10;)
        idle += retryd_consumer_step(f.consumer, 50, NULL) == 0;
    assert_int_equal(f.calls, RETRYD_UNACKNOWLEDGED_MAX);
    assert_true(committed() <= 0);

    rd_kafka_mock_broker_set_up(f.cluster, RETRY_BROKER);
    STEP_UNTIL(f.events[RETRYD_EVENT_RETRIED] == COUNT);
    assert_int_equal(close_consumer(NULL), 0);
    assert_int_equal(f.calls, COUNT);
    assert_int_equal(committed(), COUNT);
}

static void test_closing_waits_for_acknowledgements_and_reports_a_failed_commit(void **state)
{
    (void)state;
    send_records("orders", "fail", 1);
    fail_requests(API_PRODUCE, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, 3);
    fail_requests(API_OFFSET_COMMIT, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, 1000);
    start_consumer();
    STEP_UNTIL(f.calls == 1);
    assert_false(retryd_consumer_is_ready(f.consumer));

    retryd_error error;
    assert_int_equal(close_consumer(&error), -1);
    assert_contains(error.text, "commit offsets: Broker: Group authorization failed");
    assert_int_equal(f.events[RETRYD_EVENT_RETRIED], 1);
}

static void test_the_policy_can_change_while_the_own_topic_is_read(void **state)
{
    (void)state;
    retryd_config *exponential = retryd_config_new("any");
    retryd_config_set_policy(exponential, "exponential");
    retryd_error error;
    retryd_config_set_destination(f.config, RETRYD_ORIGINAL_TOPIC);
    start_consumer();
    assert_int_equal(retryd_consumer_set_policy(f.consumer, exponential, &error), -1);
    assert_contains(error.text, "RETRYD_READ_OWN_TOPIC");
    assert_int_equal(close_consumer(NULL), 0);

    send_records("orders.g.retry", "fail", 1);
    retryd_config_set_flags(f.config, RETRYD_SKIP_TOPIC_CHECKS | RETRYD_READ_OWN_TOPIC);
    start_consumer();
    STEP_UNTIL(f.events[RETRYD_EVENT_RETRIED] == 1 && retryd_consumer_is_ready(f.consumer));

    retryd_config_set_delays(exponential, NULL, 0);
    assert_int_equal(retryd_consumer_set_policy(f.consumer, exponential, NULL), 0);
    retryd_config_free(exponential);
    send_records("orders", "fail", 1);
    STEP_UNTIL(f.events[RETRYD_EVENT_DEAD] == 1);
    assert_int_equal(f.events[RETRYD_EVENT_RETRIED], 1);
}

static void test_a_new_policy_brings_its_tiers_only_if_it_has_added_any(void **state)
{
    (void)state;
    retryd_config_add_tier(f.config, 0, "retry-dlq");
    start_consumer();
    retryd_config *next = retryd_config_new("g");
    const char *const expected[] = { "publish to retry-dlq:", "publish to " TIER ":" };
    for (int i = 0; i < 2; i++) {
        assert_int_equal(retryd_consumer_set_policy(f.consumer, next, NULL), 0);
        send_records("orders", "fail", 1);
        fail_requests(API_PRODUCE, REFUSAL, 1); /* Its reason names the tier. */
        STEP_UNTIL(f.events[RETRYD_EVENT_RETRIED] == i + 1);
        assert_contains(f.reason, expected[i]);
        retryd_config_add_tier(next, i, TIER);
    }
    retryd_config_free(next);
}

static void test_a_table_fits_the_broker_and_is_committed_only_behind_its_wrappers(void **state)
{
    (void)state;
    static const char *const failing[] = { "a", "b", "c", "d", "a", "e" };
    fail_requests(API_OFFSET_COMMIT, RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE, 5);
    retryd_config_set_ordered(f.config, true);
    retryd_config_set_kafka(f.config, "message.timeout.ms", "120000");
    start_consumer();
    STEP_UNTIL(retryd_consumer_is_ready(f.consumer));

    rd_kafka_mock_broker_set_down(f.cluster, RETRY_BROKER);
    for (size_t i = 0; i < sizeof failing / sizeof failing[0]; i++)
        send_records("orders", failing[i], 1);
    STEP_UNTIL(f.events[RETRYD_EVENT_BLOCKED] == 1);
    for (int idle = 0; idle < 10;)
        idle += retryd_consumer_step(f.consumer, 50, NULL) == 0;
    assert_int_equal(committed(), 0);

    rd_kafka_mock_broker_set_up(f.cluster, RETRY_BROKER);
    STEP_UNTIL(f.events[RETRYD_EVENT_FOLLOWED] == 1 && committed() == 5);
    assert_int_equal(f.metadata_size, 35 + 4 * 20);
    assert_int_equal(f.calls, 4);
    assert_int_equal(f.events[RETRYD_EVENT_BLOCKED], 1);
}

static void test_a_producer_that_turns_fatal_is_replaced(void **state)
{
    (void)state;
    f.publisher = retryd_publisher_new(f.config, NULL);
    fail_requests(API_PRODUCE, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER, 1);
    for (int i = 0; i < 20; i++)
        assert_int_equal(publish(10, NULL), 0);

    assert_int_equal(retryd_publisher_flush(f.publisher, TIMEOUT_MS, NULL), 0);
    assert_int_equal(f.replacements, 1);
    assert_int_equal(f.events[RETRYD_EVENT_DEAD], 20);
}

static void test_a_wrapper_is_not_acknowledged_by_the_success_of_the_next(void **state)
{
    (void)state;
    f.publisher = retryd_publisher_new(f.config, NULL);
    assert_int_equal(publish(10, NULL), 0);
    assert_int_equal(retryd_publisher_flush(f.publisher, TIMEOUT_MS, NULL), 0);

    /* The second is on its way before the first is refused. */
    rd_kafka_mock_broker_push_request_error_rtts(f.cluster, RETRY_BROKER, API_PRODUCE, 1,
                                                 RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, 1000);
    assert_int_equal(publish(10, NULL), 0);
    assert_int_equal(retryd_publisher_flush(f.publisher, 200, NULL), -1);
    assert_int_equal(publish(10, NULL), 0);
    assert_int_equal(retryd_publisher_flush(f.publisher, TIMEOUT_MS, NULL), 0);

    int64_t low = 0, high = 0;
    assert_int_equal(
        rd_kafka_query_watermark_offsets(f.producer, "retry-dlq", 0, &low, &high, TIMEOUT_MS), 0);
    assert_int_equal(high, 3);
}

static void test_a_record_is_blamed_for_its_size_only_when_alone(void **state)
{
    (void)state;
    f.publisher = retryd_publisher_new(f.config, NULL);
    for (int refusals = 1; refusals <= 2; refusals++) {
        fail_requests(API_PRODUCE, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, refusals);
        assert_int_equal(publish(10, NULL), 0);
        assert_int_equal(retryd_publisher_flush(f.publisher, TIMEOUT_MS, NULL), 0);
        assert_int_equal(f.events[RETRYD_EVENT_HELD], refusals - 1);
    }
    assert_contains(f.reason, "too large");
}

static void test_a_refused_codec_or_neighbour_holds_nothing(void **state)
{
    (void)state;
    enum { INVALID_DIFFERENT_RECORD = -138 };
    f.publisher = retryd_publisher_new(f.config, NULL);
    /* Under lz4, plain, and then alone under zstd and gzip. */
    fail_requests(API_PRODUCE, RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT, 1);
    fail_requests(API_PRODUCE, (rd_kafka_resp_err_t)INVALID_DIFFERENT_RECORD, 1);
    fail_requests(API_PRODUCE, RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE, 2);
    assert_int_equal(publish(10, NULL), 0);
    assert_int_equal(retryd_publisher_flush(f.publisher, TIMEOUT_MS, NULL), 0);
    assert_int_equal(f.replacements, 3);
    assert_int_equal(f.events[RETRYD_EVENT_HELD], 0);
}

static void test_a_full_publisher_refuses_and_a_flush_says_why(void **state)
{
    (void)state;
    fail_requests(API_PRODUCE, REFUSAL, 10000);
    f.publisher = retryd_publisher_new(f.config, NULL);
    for (int i = 0; i < 32; i++)
        assert_int_equal(publish(1 << 20, NULL), 0);
    retryd_error error;
    assert_int_equal(publish(0, &error), -1);
    assert_contains(error.text, "flush first");

    for (int i = 0; i < TIMEOUT_MS / 20 && !strstr(error.text, "cannot publish"); i++)
        assert_int_equal(retryd_publisher_flush(f.publisher, 20, &error), -1);
    assert_contains(error.text, "32 wrappers are unacknowledged: cannot publish to retry-dlq");

    rd_kafka_mock_clear_request_errors(f.cluster, API_PRODUCE);
    assert_int_equal(retryd_publisher_flush(f.publisher, TIMEOUT_MS, NULL), 0);
    assert_int_equal(f.events[RETRYD_EVENT_DEAD], 32);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_a_producer_that_turns_fatal_is_replaced),
        TEST(test_a_wrapper_is_not_acknowledged_by_the_success_of_the_next),
        TEST(test_a_record_is_blamed_for_its_size_only_when_alone),
        TEST(test_a_refused_codec_or_neighbour_holds_nothing),
        TEST(test_a_full_publisher_refuses_and_a_flush_says_why),
        TEST(test_a_refused_wrapper_is_not_committed_until_it_gets_through),
        TEST(test_reading_pauses_at_the_limit_and_misses_nothing),
        TEST(test_closing_waits_for_acknowledgements_and_reports_a_failed_commit),
        TEST(test_a_table_fits_the_broker_and_is_committed_only_behind_its_wrappers),
        TEST(test_the_policy_can_change_while_the_own_topic_is_read),
        TEST(test_a_new_policy_brings_its_tiers_only_if_it_has_added_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
