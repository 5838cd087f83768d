/* What the producer makes of delivery reports, on librdkafka's mock cluster. */
#include <dlfcn.h>
#include <ev.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <netdb.h>
#include <stdatomic.h>

#include "expect.h"
#include "io/producer.h"
#include "sys/client.h"

enum { API_PRODUCE = 0 };

static int answers;

/* A name server that does not answer for one name until it is told to. */
static atomic_bool is_asked, may_answer;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    typeof(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (g_strcmp0(name, "slow.invalid") != 0)
        return real(name, service, hints, found);
    is_asked = true;
    while (!may_answer)
        g_usleep(1000);
    return EAI_FAIL;
}

struct fixture {
    rd_kafka_t *host;
    rd_kafka_mock_cluster_t *cluster;
    struct config *config;
    struct producer *producer;
};

static struct fixture fixture_open(const char *properties)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", NULL, 0);
    rd_kafka_conf_set(conf, "log_level", "0", NULL, 0);
    struct fixture f = { .host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0) };
    f.cluster = rd_kafka_handle_mock_cluster(f.host);
    rd_kafka_mock_topic_create(f.cluster, "orders", 1, 1);
    g_autofree char *ini = g_strdup_printf("[kafka]\nbootstrap.servers = %s\n%s\n",
                                           rd_kafka_mock_cluster_bootstraps(f.cluster), properties);
    f.config = expect_config(ini);
    f.producer = producer_open(f.config, &(struct error){ "" });
    answers = 0;
    return f;
}

static void fixture_close(struct fixture *f)
{
    producer_close(f->producer);
    config_free(f->config);
    rd_kafka_destroy(f->host);
}

static void on_done(struct pending_send *send)
{
    answers++;
}

static void send_one(struct producer *producer, struct pending_send *send)
{
    const struct record record = { .topic = slice_of("orders"), .value = slice_of("value") };
    *send = (struct pending_send){ .done = on_done };
    producer_send(producer, &record, false, send);
}

static void wait_for_answers(int count)
{
    while (answers < count)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
}

static void a_record_is_not_done_by_the_success_of_the_next(void **state)
{
    struct fixture f = fixture_open("enable.idempotence = true");
    struct pending_send receipts[3];
    send_one(f.producer, &receipts[0]);
    wait_for_answers(1);

    /* The third is on its way before the second is refused. */
    rd_kafka_mock_broker_push_request_error_rtts(f.cluster, 1, API_PRODUCE, 1,
                                                 RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, 1000);
    send_one(f.producer, &receipts[1]);
    g_usleep(200000);
    send_one(f.producer, &receipts[2]);
    wait_for_answers(3);

    int64_t done = 0, low = 0, high = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(receipts); i++)
        done += receipts[i].result == SEND_DONE;
    assert_int_equal(rd_kafka_query_watermark_offsets(f.host, "orders", 0, &low, &high, 60000), 0);
    assert_int_equal(done, high);
    fixture_close(&f);
}

static void a_refused_record_is_tried_in_each_way_once(void **state)
{
    enum {
        SIZE = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
        CODEC = RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE,
        FORMAT = RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT,
        INVALID = RD_KAFKA_RESP_ERR_INVALID_RECORD,
        ANOTHERS = -138, /* What librdkafka 2.5 and later make of that for the batch's others. */
    };
    /* The broker's answers: to the batch, then alone as it is, under gzip and under zstd. */
    static const struct {
        int errors[5];
        const char *problem;
    } cases[] = {
        { { FORMAT }, NULL },
        { { SIZE, SIZE, SIZE }, NULL },
        { { SIZE, SIZE, SIZE, SIZE }, "too large" },
        { { SIZE, SIZE, FORMAT, CODEC }, "too large" },
        { { FORMAT, FORMAT, FORMAT, FORMAT }, "format" },
        { { INVALID, INVALID }, "validate" },
        { { ANOTHERS }, NULL },
        { { RD_KAFKA_RESP_ERR_POLICY_VIOLATION }, NULL },
    };
    struct fixture f = fixture_open("compression.type = lz4");
    EACH (c, cases) {
        for (const int *error = c->errors; *error; error++)
            rd_kafka_mock_push_request_errors(f.cluster, API_PRODUCE, 1, *error);
        struct pending_send send;
        send_one(f.producer, &send);
        wait_for_answers(answers + 1);
        assert_int_equal(send.result, c->problem ? SEND_REFUSED : SEND_DONE);
        if (c->problem)
            assert_contains(send.problem, c->problem);
    }
    fixture_close(&f);
}

static void a_broker_that_is_away_is_named_in_plain_words(void **state)
{
    struct fixture f = fixture_open("message.timeout.ms = 100");
    rd_kafka_mock_broker_set_down(f.cluster, 1);
    struct pending_send send;
    send_one(f.producer, &send);
    wait_for_answers(1);
    assert_int_equal(send.result, SEND_FAILED);
    assert_string_equal(send.problem, "the broker did not answer in time");
    fixture_close(&f);
}

static void no_error_is_quoted_in_librdkafkas_own_words(void **state)
{
    for (int code = RD_KAFKA_RESP_ERR__BEGIN; code < RD_KAFKA_RESP_ERR_END_ALL; code++)
        assert_null(strstr(client_explain(code), "Local:"));
}

static void abandoning_does_not_wait_for_a_name_server(void **state)
{
    struct config *config = expect_config("[kafka]\nbootstrap.servers = slow.invalid:9092\n");
    struct producer *producer = producer_open(config, &(struct error){ "" });
    struct pending_send send;
    answers = 0;
    send_one(producer, &send);
    while (!is_asked)
        g_usleep(1000);

    alarm(60); /* Ends the test if this blocks. */
    producer_abandon(producer);
    alarm(0);
    assert_int_equal(answers, 1);
    assert_int_equal(send.result, SEND_FAILED);
    assert_string_equal(send.problem, "the broker had not answered when retryd stopped waiting");

    /* The loop runs out of work once the old handle is gone. */
    may_answer = true;
    ev_run(EV_DEFAULT, 0);
    producer_close(producer);
    config_free(config);
}

static void a_certificate_that_is_missing_is_named_each_time(void **state)
{
    struct config *config =
        expect_config(MINIMAL_INI "security.protocol = SSL\nssl.ca.location = missing.pem\n");
    for (int i = 0; i < 3; i++) {
        struct error err;
        assert_null(producer_open(config, &err));
        assert_contains(err.text, "ssl.ca.location");
    }
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_not_done_by_the_success_of_the_next),
        cmocka_unit_test(a_refused_record_is_tried_in_each_way_once),
        cmocka_unit_test(a_certificate_that_is_missing_is_named_each_time),
        cmocka_unit_test(a_broker_that_is_away_is_named_in_plain_words),
        cmocka_unit_test(no_error_is_quoted_in_librdkafkas_own_words),
        cmocka_unit_test(abandoning_does_not_wait_for_a_name_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
