#include "kafka.h"

#include "text.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <syslog.h>

enum { VERSION_WITH_KAFKA_4_SCRAM = 0x02060100 };

int retryd_kafka_open(struct retryd_kafka *kafka, const retryd_config *config,
                      enum retryd_role role, int wake_fd, retryd_error *error)
{
    bool is_consumer = role == RETRYD_CONSUMER;
    rd_kafka_conf_t *conf = retryd_properties_for(config->kafka, role);
    if (is_consumer)
        rd_kafka_conf_set(conf, "group.id", config->group, NULL, 0);
    rd_kafka_conf_set_events(conf,
                             RD_KAFKA_EVENT_LOG | RD_KAFKA_EVENT_ERROR |
                                 (is_consumer ? RD_KAFKA_EVENT_REBALANCE : RD_KAFKA_EVENT_DR));

    char cause[400];
    rd_kafka_t *handle = rd_kafka_new(is_consumer ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER, conf,
                                      cause, sizeof cause);
    if (!handle) {
        rd_kafka_conf_destroy(conf);
        return retryd_error_set(error, "create a Kafka %s: %s",
                                is_consumer ? "consumer" : "producer", cause);
    }
    rd_kafka_set_log_queue(handle, NULL);
    if (is_consumer)
        rd_kafka_poll_set_consumer(handle);
    kafka->handle = handle;
    kafka->queue =
        is_consumer ? rd_kafka_queue_get_consumer(handle) : rd_kafka_queue_get_main(handle);
    rd_kafka_queue_io_event_enable(kafka->queue, wake_fd, "", 1);
    return 0;
}

static void *destroy(void *handle)
{
    if (rd_kafka_type(handle) == RD_KAFKA_PRODUCER)
        rd_kafka_purge(handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                   RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return NULL;
}

void retryd_kafka_close(struct retryd_kafka *kafka, int timeout_ms)
{
    rd_kafka_t *handle = kafka->handle;
    if (!handle)
        return;
    rd_kafka_queue_io_event_enable(kafka->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(kafka->queue);
    *kafka = (struct retryd_kafka){ 0 };

    /* The program's signal handlers must not run on our thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool is_started = pthread_create(&thread, NULL, destroy, handle) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!is_started) {
        destroy(handle);
        return;
    }
    int64_t until_ms = retryd_clock_ms(CLOCK_REALTIME) + timeout_ms;
    struct timespec until = { .tv_sec = until_ms / 1000, .tv_nsec = until_ms % 1000 * 1000000 };
    if (pthread_timedjoin_np(thread, NULL, &until) != 0)
        pthread_detach(thread);
}

static bool has_scram_fault(const retryd_config *config)
{
    char mechanism[32] = "";
    size_t size = sizeof mechanism;
    rd_kafka_conf_get(config->kafka, "sasl.mechanisms", mechanism, &size);
    return strncmp(mechanism, "SCRAM", 5) == 0 && rd_kafka_version() < VERSION_WITH_KAFKA_4_SCRAM;
}

void retryd_kafka_log_event(const retryd_config *config, rd_kafka_event_t *event)
{
    const char *facility, *text;
    int level;

    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) {
        bool blames_scram = rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
                            has_scram_fault(config);
        retryd_log(config, LOG_WARNING, "kafka: %s%s", rd_kafka_event_error_string(event),
                   blames_scram ? " (SCRAM against Kafka 4 needs librdkafka 2.6.1 or later)" : "");
    } else if (rd_kafka_event_log(event, &facility, &text, &level) == 0) {
        /* Both kinds of handle get all the properties, and each remarks on the other's. */
        if (strcmp(facility, "CONFWARN") != 0 || !strstr(text, "will be ignored by this"))
            retryd_log(config, level, "kafka: %s: %s", facility, text);
    }
}

int64_t retryd_clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
