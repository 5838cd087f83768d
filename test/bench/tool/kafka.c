/* Kafka clients set up for throughput, with no regard for memory. */
#include "tool.h"

enum { SILENCE_MS = 120000 };

static void on_report(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
    if (message->err)
        die("produce", rd_kafka_err2str(message->err));
}

static rd_kafka_t *open_client(const struct work *work, rd_kafka_type_t type,
                               const char *const (*settings)[2])
{
    if (!work->brokers || !work->topic)
        die("usage", "--brokers and --topic are required");
    char problem[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", work->brokers, NULL, 0);
    rd_kafka_conf_set(conf, "socket.nagle.disable", "true", NULL, 0);
    for (; (*settings)[0]; settings++) {
        if (rd_kafka_conf_set(conf, (*settings)[0], (*settings)[1], problem, sizeof problem))
            die((*settings)[0], problem);
    }
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_t *client = rd_kafka_new(type, conf, problem, sizeof problem);
    if (!client)
        die("kafka", problem);
    return client;
}

rd_kafka_t *open_producer(const struct work *work)
{
    static const char *const settings[][2] = {
        { "acks", "all" },
        { "max.in.flight", "12" }, /* Unbounded, small requests pile up behind a slow broker. */
        { "linger.ms", "10" },
        { "queue.buffering.max.kbytes", "32768" },
        { NULL },
    };
    return open_client(work, RD_KAFKA_PRODUCER, settings);
}

rd_kafka_t *open_consumer(const struct work *work)
{
    /* The queue is never to fill: before librdkafka 2.2 that stops fetching for a second. */
    static const char *const settings[][2] = {
        { "group.id", "bench-tool" },
        { "enable.auto.commit", "false" },
        { "enable.partition.eof", "true" },
        { "fetch.wait.max.ms", "100" },
        { "queued.min.messages", "10000000" },
        { "queued.max.messages.kbytes", "2000000" },
        { NULL },
    };
    rd_kafka_t *consumer = open_client(work, RD_KAFKA_CONSUMER, settings);
    rd_kafka_poll_set_consumer(consumer);
    rd_kafka_topic_partition_list_t *all = rd_kafka_topic_partition_list_new(0);
    for (int32_t i = 0; i < work->partitions; i++)
        rd_kafka_topic_partition_list_add(all, work->topic, i)->offset = 0;
    rd_kafka_resp_err_t code = rd_kafka_assign(consumer, all);
    if (code)
        die("assign", rd_kafka_err2str(code));
    rd_kafka_topic_partition_list_destroy(all);
    return consumer;
}

rd_kafka_message_t *next_message(rd_kafka_t *consumer)
{
    rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, SILENCE_MS);
    if (!message)
        die("consume", "records are missing, and none has come for two minutes");
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        die("consume", rd_kafka_message_errstr(message));
    return message;
}
