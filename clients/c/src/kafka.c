#include "kafka.h"

#include "text.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <syslog.h>

enum {
    VERSION_WITH_KAFKA_4_SCRAM = 0x02060100,
    VERSION_WITH_SAFE_COOPERATION = 0x020a0000,
};

struct property {
    const char *name;
    const char *value;
};

static const struct property defaults[] = {
    { "auto.offset.reset", "earliest" },
    { "socket.nagle.disable", "true" },
    /* A full prefetch queue would stall fetching for a second. Unknown before 2.2. */
    { "fetch.queue.backoff.ms", "10" },
    /* How soon a topic is found that was missing at first. */
    { "topic.metadata.refresh.interval.ms", "10000" },
    /* What fitted its source topic only when compressed must fit a retry topic too. */
    { "compression.type", "lz4" },
    /* We repeat a failed publish for ever, so these only decide how soon its cause is told. */
    { "message.timeout.ms", "15000" },
    { "topic.metadata.propagation.max.ms", "2000" },
    { 0 },
};

static const struct property fixed[] = {
    { "enable.auto.commit", "false" },
    { "enable.auto.offset.store", "false" },
    /* Tells where a partition starts even if no record comes. */
    { "enable.partition.eof", "true" },
    { "acks", "all" },
    { "request.required.acks", "all" },
    { "enable.idempotence", "true" },
    { "partitioner", "murmur2_random" },
    { "delivery.report.only.error", "false" },
    { "allow.auto.create.topics", "false" },
    { "log.queue", "true" },
    { 0 },
};

static const struct property unlimited[] = {
    /* The most that these take: the broker decides what is too large. */
    { "message.max.bytes", "1000000000" },
    { "queue.buffering.max.kbytes", "2147483647" },
    { 0 },
};

static const struct property single[] = {
    { "batch.num.messages", "1" },
    { "compression.type", "zstd" },
    { "compression.level", "12" },
    { 0 },
};

static void set_all(rd_kafka_conf_t *conf, const struct property *properties)
{
    for (; properties->name; properties++)
        rd_kafka_conf_set(conf, properties->name, properties->value, NULL, 0);
}

rd_kafka_conf_t *retryd_kafka_defaults(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set_all(conf, defaults);
    return conf;
}

int retryd_kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value,
                     retryd_error *error)
{
    if (!name || !value)
        return retryd_error_set(error, "the Kafka property %.64s needs a name and a value",
                                name ? name : "NULL");
    if (strcmp(name, "group.id") == 0)
        return retryd_error_set(error, "group.id cannot be set: give it to retryd_config_new");
    if (strcmp(name, "transactional.id") == 0)
        return retryd_error_set(error, "transactional.id cannot be set: for transactions, use "
                                       "retryd_produce with your own producer");
    for (const struct property *property = fixed; property->name; property++) {
        if (strcmp(name, property->name) == 0 && strcmp(value, property->value) != 0)
            return retryd_error_set(error, "%s cannot be changed: libretryd depends on \"%s\"",
                                    name, property->value);
    }
    if (strcmp(name, "partition.assignment.strategy") == 0 && strstr(value, "cooperative") &&
        rd_kafka_version() < VERSION_WITH_SAFE_COOPERATION)
        return retryd_error_set(error,
                                "cooperative-sticky can lose its assignment in librdkafka %s: use "
                                "range or roundrobin, or librdkafka 2.10 or later",
                                rd_kafka_version_str());

    char cause[400];
    if (rd_kafka_conf_set(conf, name, value, cause, sizeof cause) != RD_KAFKA_CONF_OK)
        return retryd_error_set(error, "%s", cause);
    return 0;
}

int retryd_kafka_open(struct retryd_kafka *kafka, const retryd_config *config,
                      enum retryd_role role, int wake_fd, retryd_error *error)
{
    bool is_consumer = role == RETRYD_CONSUMER;
    rd_kafka_conf_t *conf = rd_kafka_conf_dup(config->kafka);
    set_all(conf, fixed);
    if (is_consumer)
        rd_kafka_conf_set(conf, "group.id", config->group, NULL, 0);
    else
        set_all(conf, unlimited);
    if (role == RETRYD_SINGLE_PRODUCER)
        set_all(conf, single);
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
