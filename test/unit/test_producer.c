/* What the producer makes of delivery reports, on librdkafka's mock cluster. */
#include <ev.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "expect.h"
#include "io/producer.h"

enum { API_PRODUCE = 0 };

static int answers;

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
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", NULL, 0);
    rd_kafka_conf_set(conf, "log_level", "0", NULL, 0);
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(host);
    rd_kafka_mock_topic_create(cluster, "orders", 1, 1);
    g_autofree char *ini =
        g_strdup_printf("[kafka]\nbootstrap.servers = %s\nenable.idempotence = true\n",
                        rd_kafka_mock_cluster_bootstraps(cluster));
    struct config *config = expect_config(ini);
    struct producer *producer = producer_open(config, &(struct error){ "" });

    struct pending_send receipts[3];
    send_one(producer, &receipts[0]);
    wait_for_answers(1);

    /* The third is on its way before the second is refused. */
    rd_kafka_mock_broker_push_request_error_rtts(cluster, 1, API_PRODUCE, 1,
                                                 RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, 1000);
    send_one(producer, &receipts[1]);
    g_usleep(200000);
    send_one(producer, &receipts[2]);
    wait_for_answers(3);

    int64_t done = 0, low = 0, high = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(receipts); i++)
        done += receipts[i].result == SEND_DONE;
    assert_int_equal(rd_kafka_query_watermark_offsets(host, "orders", 0, &low, &high, 60000), 0);
    assert_int_equal(done, high);

    producer_close(producer);
    config_free(config);
    rd_kafka_destroy(host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_not_done_by_the_success_of_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
