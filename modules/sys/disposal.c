#include "sys/disposal.h"

#include <glib.h>
#include <stdatomic.h>

#include "io/loop.h"

enum { CHECK_MS = 100 };

struct disposal {
    _Atomic(rd_kafka_t *) handle; /* NULL once it is gone. */
    rd_kafka_t *helper;
    struct task check;
};

static GSList *disposals;

static void destroy_handle(struct disposal *disposal)
{
    if (disposal->handle)
        rd_kafka_destroy_flags(disposal->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    disposal->handle = NULL;
}

/* On the helper's background thread. */
static void on_event(rd_kafka_t *helper, rd_kafka_event_t *event, void *context)
{
    rd_kafka_event_destroy(event);
    destroy_handle(context);
}

static void finish(struct disposal *disposal)
{
    task_stop(&disposal->check);
    if (disposal->helper)
        rd_kafka_destroy(disposal->helper);
    destroy_handle(disposal);
    disposals = g_slist_remove(disposals, disposal);
    g_free(disposal);
}

static void check(void *context)
{
    struct disposal *disposal = context;
    if (disposal->handle)
        task_after(&disposal->check, CHECK_MS);
    else
        finish(disposal);
}

/* A request that no broker gets, and whose timeout is the background thread's event. */
static void wake_helper(rd_kafka_t *helper)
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

void disposal_begin(rd_kafka_t *handle)
{
    struct disposal *disposal = g_new0(struct disposal, 1);
    disposal->handle = handle;
    task_init(&disposal->check, check, disposal);
    disposals = g_slist_prepend(disposals, disposal);

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_opaque(conf, disposal);
    rd_kafka_conf_set_background_event_cb(conf, on_event);
    char problem[512];
    disposal->helper = rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem, sizeof problem);
    if (!disposal->helper) {
        rd_kafka_conf_destroy(conf);
        finish(disposal);
        return;
    }
    wake_helper(disposal->helper);
    task_after(&disposal->check, CHECK_MS);
}

void disposal_finish(void)
{
    while (disposals)
        finish(disposals->data);
}
