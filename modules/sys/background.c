#include "sys/background.h"

rd_kafka_t *background_open(void (*run)(rd_kafka_t *helper, rd_kafka_event_t *event, void *context),
                            void *context)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_opaque(conf, context);
    rd_kafka_conf_set_background_event_cb(conf, run);
    char problem[512];
    rd_kafka_t *helper = rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem, sizeof problem);
    if (!helper)
        rd_kafka_conf_destroy(conf);
    return helper;
}

/* A request that no broker gets, and whose timeout is the background thread's event. */
void background_wake(rd_kafka_t *helper)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_get_background(helper);
    rd_kafka_ConfigResource_t *topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, "none");
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(helper, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, 1, NULL, 0);
    rd_kafka_DescribeConfigs(helper, &topic, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(topic);
    rd_kafka_queue_destroy(queue);
}
