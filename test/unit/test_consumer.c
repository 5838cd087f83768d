/* What the consumer makes of the answers to commits, on librdkafka's mock cluster. */
#include <ev.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "expect.h"
#include "io/consumer.h"

enum { NO_ANSWER = -1 };

static void on_batch_end(void *context)
{
}

static void on_commit_done(void *context, enum commit_result result, const char *problem)
{
    int *answer = context;
    assert_int_equal(*answer, NO_ANSWER);
    *answer = (int)result;
}

static void one_topic_does_not_fail_the_commit_of_the_others(void **state)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", NULL, 0);
    rd_kafka_conf_set(conf, "log_level", "0", NULL, 0);
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(host);
    rd_kafka_mock_topic_create(cluster, "orders", 2, 1);
    g_autofree char *ini = g_strdup_printf("[kafka]\nbootstrap.servers = %s\n",
                                           rd_kafka_mock_cluster_bootstraps(cluster));
    struct config *config = expect_config(ini);
    const struct consumer_events events = { .batch_end = on_batch_end,
                                            .commit_done = on_commit_done };
    int answer = NO_ANSWER;
    struct consumer *consumer = consumer_open(config, &events, &answer, &(struct error){ "" });

    const struct partition_offset offsets[] = {
        { "gone", 0, 5 }, { "orders", 0, 5 }, { "gone", 1, 5 }, { "orders", 1, 5 }
    };
    for (size_t count = 1; count <= G_N_ELEMENTS(offsets); count++) {
        answer = NO_ANSWER;
        consumer_commit(consumer, offsets, count);
        while (answer == NO_ANSWER)
            ev_run(EV_DEFAULT, EVRUN_ONCE);
        assert_int_equal(answer, count == 1 ? COMMIT_FAILED : COMMIT_DONE);
    }

    consumer_close(consumer);
    config_free(config);
    rd_kafka_destroy(host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_topic_does_not_fail_the_commit_of_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
