#include "sys/interceptors.h"

#include <sys/prctl.h>

#include "sys/unpack.h"

/* More than a tick of the scheduler, which on a busy machine would end the sleep on time. */
enum { MAIN_SLACK_NS = 15000000, USUAL_SLACK_NS = 50000 };

/* In librdkafka 2.0 a handle's main thread sleeps for whole milliseconds, and spins through what is
 * left before each timer. That would be most of an idle retryd's CPU time, so the kernel may let it
 * oversleep. Work still wakes it at once. The threads that it starts would inherit this. */
static rd_kafka_resp_err_t on_thread_start(rd_kafka_t *handle, rd_kafka_thread_type_t type,
                                           const char *name, void *context)
{
    unsigned long slack_ns = type == RD_KAFKA_THREAD_MAIN ? MAIN_SLACK_NS : USUAL_SLACK_NS;
    prctl(PR_SET_TIMERSLACK, slack_ns, 0UL, 0UL, 0UL);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *context,
                                  char *problem, size_t size)
{
    unpack_intercept(handle);
    return rd_kafka_interceptor_add_on_thread_start(handle, "retryd", on_thread_start, NULL);
}

rd_kafka_t *interceptors_new_bare_handle(rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                         struct error *err)
{
    rd_kafka_t *handle = rd_kafka_new(type, conf, err->text, sizeof err->text);
    if (!handle)
        rd_kafka_conf_destroy(conf);
    return handle;
}

static bool works_offline(rd_kafka_type_t type, const rd_kafka_conf_t *conf, struct error *err)
{
    rd_kafka_conf_t *copy = rd_kafka_conf_dup(conf);
    rd_kafka_conf_set(copy, "bootstrap.servers", "", NULL, 0);
    rd_kafka_t *handle = interceptors_new_bare_handle(type, copy, err);
    if (handle)
        rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return handle != NULL;
}

/* When librdkafka 2.0 fails to make a handle, it frees a part of a configuration that has
 * interceptors, which can then never be destroyed. So after a failure it is first tried without. */
rd_kafka_t *interceptors_new_handle(rd_kafka_type_t type, rd_kafka_conf_t *conf, struct error *err)
{
    static GSList *spoiled;
    static bool has_failed;
    if (has_failed && !works_offline(type, conf, err)) {
        rd_kafka_conf_destroy(conf);
        return NULL;
    }
    rd_kafka_conf_interceptor_add_on_new(conf, "retryd", on_new, NULL);
    rd_kafka_t *handle = rd_kafka_new(type, conf, err->text, sizeof err->text);
    has_failed = !handle;
    if (has_failed)
        spoiled = g_slist_prepend(spoiled, conf);
    return handle;
}
