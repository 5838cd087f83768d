#include "properties.h"

#include "text.h"

#include <string.h>
#include <strings.h>

enum { VERSION_WITH_SAFE_COOPERATION = 0x020a0000 };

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

static const struct property by_role[][4] = {
    [RETRYD_PLAIN_PRODUCER] = { { "compression.type", "none" } },
    [RETRYD_SINGLE_PRODUCER] = { { "batch.num.messages", "1" },
                                 { "compression.type", "zstd" },
                                 { "compression.level", "12" } },
    [RETRYD_SINGLE_GZIP_PRODUCER] = { { "batch.num.messages", "1" },
                                      { "compression.type", "gzip" },
                                      { "compression.level", "9" } },
    [RETRYD_SINGLE_PLAIN_PRODUCER] = { { "batch.num.messages", "1" },
                                       { "compression.type", "none" } },
};

static void set_all(rd_kafka_conf_t *conf, const struct property *properties)
{
    for (; properties->name; properties++)
        rd_kafka_conf_set(conf, properties->name, properties->value, NULL, 0);
}

rd_kafka_conf_t *retryd_properties_new(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set_all(conf, defaults);
    return conf;
}

int retryd_properties_set(rd_kafka_conf_t *conf, const char *name, const char *value,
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

static bool has_value(const rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char found[64] = "";
    size_t size = sizeof found;
    rd_kafka_conf_get(conf, name, found, &size);
    return strncasecmp(found, value, sizeof found) == 0;
}

int retryd_properties_keep_pairs(rd_kafka_conf_t *conf, retryd_error *error)
{
    static const char strategy[] = "partition.assignment.strategy";
    if (has_value(conf, "group.protocol", "consumer") ||
        !(has_value(conf, strategy, "range") || has_value(conf, strategy, "range,roundrobin")))
        return retryd_error_set(
            error,
            "key order needs one consumer to hold a partition of the source and "
            "of the own topic: set %s=range, under group.protocol=classic",
            strategy);
    return retryd_properties_set(conf, strategy, "range", error);
}

rd_kafka_conf_t *retryd_properties_for(const rd_kafka_conf_t *user, enum retryd_role role)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_dup(user);
    set_all(conf, fixed);
    if (role != RETRYD_CONSUMER)
        set_all(conf, unlimited);
    set_all(conf, by_role[role]);
    return conf;
}
