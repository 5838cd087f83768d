#include "sys/mock.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

struct mock {
    rd_kafka_t *handle; /* The cluster needs one to belong to. It connects nowhere. */
    rd_kafka_mock_cluster_t *cluster;
};

struct mock *mock_open(struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "log_level", "0", NULL, 0);
    rd_kafka_t *handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, err->text, sizeof err->text);
    if (!handle) {
        rd_kafka_conf_destroy(conf);
        error_wrap(err, "start the in-process broker");
        return NULL;
    }

    rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new(handle, 1);
    if (!cluster) {
        rd_kafka_destroy(handle);
        error_format(err, "the in-process broker cannot listen on 127.0.0.1");
        return NULL;
    }
    struct mock *mock = g_new(struct mock, 1);
    *mock = (struct mock){ handle, cluster };
    return mock;
}

void mock_close(struct mock *mock)
{
    if (!mock)
        return;
    rd_kafka_mock_cluster_destroy(mock->cluster);
    rd_kafka_destroy(mock->handle);
    g_free(mock);
}

const char *mock_address(const struct mock *mock)
{
    return rd_kafka_mock_cluster_bootstraps(mock->cluster);
}

void mock_create_topic(struct mock *mock, const char *topic)
{
    rd_kafka_resp_err_t code = rd_kafka_mock_topic_create(mock->cluster, topic, 1, 1);
    INVARIANT(code == RD_KAFKA_RESP_ERR_NO_ERROR);
}
