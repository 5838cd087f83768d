#include "topics.h"

#include "admin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

enum {
    HEADROOM_BYTES = 64 * 1024,
    RETENTION_MIN_MS = 14 * 24 * 3600 * 1000,
};

/* One source topic under examination. */
struct check {
    const retryd_config *config;
    struct retryd_admin admin;
    const char *topic;
    int partition_count;
    rd_kafka_event_t *description; /* NULL if we may not see it, for the reason in unseen. */
    retryd_error unseen;
};

static int64_t number(rd_kafka_event_t *description, const char *name)
{
    return strtoll(retryd_admin_setting(description, name), NULL, 10);
}

static void add(struct retryd_topic_settings *settings, const char *name, const char *value)
{
    settings->items[settings->count].name = name;
    snprintf(settings->items[settings->count++].value, sizeof settings->items[0].value, "%s",
             value);
}

static void add_number(struct retryd_topic_settings *settings, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    add(settings, name, text);
}

/* These two add what own, which is NULL for a new topic, lacks. */

static void add_retention(struct retryd_topic_settings *settings, rd_kafka_event_t *source,
                          rd_kafka_event_t *own)
{
    if (!own || strstr(retryd_admin_setting(own, "cleanup.policy"), "compact"))
        add(settings, "cleanup.policy", "delete");
    if (!own ||
        (*retryd_admin_setting(own, "retention.bytes") && number(own, "retention.bytes") >= 0))
        add_number(settings, "retention.bytes", -1);

    /* Unsigned, -1 is the longest of all, as Kafka means it. */
    uint64_t wanted_ms = (uint64_t)number(source, "retention.ms");
    if (wanted_ms < RETENTION_MIN_MS)
        wanted_ms = RETENTION_MIN_MS;
    if ((uint64_t)number(own, "retention.ms") < wanted_ms)
        add_number(settings, "retention.ms", (int64_t)wanted_ms);
}

static void add_room(struct retryd_topic_settings *settings, rd_kafka_event_t *source,
                     rd_kafka_event_t *own, int headroom_bytes)
{
    int64_t source_bytes = number(source, "max.message.bytes");
    int64_t wanted_bytes =
        source_bytes < INT32_MAX - headroom_bytes ? source_bytes + headroom_bytes : INT32_MAX;
    if (source_bytes > 0 && number(own, "max.message.bytes") < wanted_bytes)
        add_number(settings, "max.message.bytes", wanted_bytes);
}

/* Each by itself, since the cluster may refuse it. A change resets what it leaves out, so it
 * repeats those that were made since `found`. */
static void mend_the_rest(const struct check *check, const char *own, rd_kafka_event_t *found,
                          struct retryd_topic_settings made)
{
    struct retryd_topic_settings wanted = made;
    if (!*retryd_admin_setting(found, "cleanup.policy"))
        add(&wanted, "cleanup.policy", "delete");
    if (!*retryd_admin_setting(found, "retention.bytes"))
        add_number(&wanted, "retention.bytes", -1);
    retryd_error refusal;
    if (wanted.count > made.count &&
        retryd_admin_change(&check->admin, own, found, &wanted, &refusal))
        retryd_log(check->config, LOG_WARNING,
                   "the broker leaves settings unreported, and cannot %s", refusal.text);
    else
        made = wanted;

    wanted = made;
    if (strcmp(own, check->topic) != 0)
        add_room(&wanted, check->description, found, HEADROOM_BYTES);
    if (wanted.count == made.count ||
        !retryd_admin_change(&check->admin, own, found, &wanted, &refusal))
        return;
    retryd_log(check->config, LOG_WARNING,
               "a retry of the largest records would be a dead letter: cannot %s", refusal.text);
    wanted = made;
    add_room(&wanted, check->description, found, 0);
    if (wanted.count > made.count)
        retryd_admin_change(&check->admin, own, found, &wanted, NULL);
}

static int mend(const struct check *check, const char *own, retryd_error *error)
{
    rd_kafka_event_t *found = NULL;
    if (retryd_admin_describe(&check->admin, own, &found, error))
        return -1;
    struct retryd_topic_settings vital = { 0 };
    add_retention(&vital, check->description, found);

    int status = 0;
    if (vital.count > 0 && retryd_admin_change(&check->admin, own, found, &vital, error))
        status = -1;
    else if (vital.count > 0)
        retryd_log(check->config, LOG_INFO, "mended %s, so that it keeps its retries", own);

    if (status == 0)
        mend_the_rest(check, own, found, vital);
    rd_kafka_event_destroy(found);
    return status;
}

static rd_kafka_resp_err_t create_with(const struct check *check, const char *own,
                                       int headroom_bytes, retryd_error *error)
{
    struct retryd_topic_settings settings = { 0 };
    add_retention(&settings, check->description, NULL);
    add_room(&settings, check->description, NULL, headroom_bytes);
    return retryd_admin_create(&check->admin, own, check->partition_count, &settings, error);
}

static int create(const struct check *check, const char *own, retryd_error *error)
{
    rd_kafka_resp_err_t code = create_with(check, own, HEADROOM_BYTES, error);
    /* A managed service may cap the size at the source's. */
    if (code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_INVALID_CONFIG)
        code = create_with(check, own, 0, error);
    return code ? -1 : 0;
}

/* Under key order, the range assignor keeps the pairs together only if the counts are equal. */
static int match_partitions(const struct check *check, const char *own, int own_count,
                            retryd_error *error)
{
    /* The source may have grown since, and another member may have followed it. */
    int count = check->partition_count;
    if (own_count > count && retryd_admin_find(&check->admin, check->topic, 0, &count, error))
        return -1;
    if (own_count > count)
        return retryd_error_set(error,
                                "key order needs as many partitions on %s as on %s, which has %d: "
                                "add them to the source",
                                check->topic, own, own_count);
    return own_count < count && retryd_admin_grow(&check->admin, own, count, error) ? -1 : 0;
}

static int check_own(const struct check *check, bool is_needed, struct retryd_source *source,
                     retryd_error *error)
{
    /* Look first: a group may be permitted to read its topic, but not to create it. */
    char *own = source->own_topic;
    int count;
    retryd_error absence;
    rd_kafka_resp_err_t code = retryd_admin_find(&check->admin, own, 0, &count, &absence);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED && !is_needed) {
        /* Under the consumer protocol, one forbidden topic would fail the whole subscription. */
        retryd_log(check->config, LOG_INFO, "not reading the group's own topic: cannot %s",
                   absence.text);
        own[0] = '\0';
    }
    if (code && !is_needed)
        return 0;
    if (!check->description)
        return retryd_error_set(error, "%s", check->unseen.text);
    if (code && create(check, own, error) != 0)
        return -1;
    if (!code && check->config->is_ordered && match_partitions(check, own, count, error) != 0)
        return -1;
    source->has_own_topic = true;
    return mend(check, own, error);
}

static int check_source(struct check *check, retryd_destination destination,
                        struct retryd_source *source, retryd_error *error)
{
    if (retryd_admin_find(&check->admin, check->topic, RETRYD_TOPIC_GRACE_MS,
                          &check->partition_count, error))
        return -1;
    rd_kafka_resp_err_t code =
        retryd_admin_describe(&check->admin, check->topic, &check->description, &check->unseen);
    if (code && code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
        code != RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED)
        return retryd_error_set(error, "%s", check->unseen.text);

    const char *cleanup = retryd_admin_setting(check->description, "cleanup.policy");
    source->is_compacted = strstr(cleanup, "compact") != NULL;
    if (destination == RETRYD_OWN_TOPIC)
        return 0;
    if (code)
        retryd_log(check->config, LOG_WARNING, "assuming that %s is not compacted: cannot %s",
                   check->topic, check->unseen.text);
    return source->is_compacted ? retryd_topics_refuse_compacted(check->topic, error) : 0;
}

static int check_both(retryd_publisher *publisher, const char *topic, bool needs_own,
                      struct retryd_source *source, retryd_error *error)
{
    rd_kafka_t *handle = retryd_publisher_producer(publisher, error);
    if (!handle)
        return -1;
    struct check check = { .config = publisher->config, .topic = topic };
    retryd_admin_open(&check.admin, handle);
    int status =
        check_source(&check, retryd_config_destination(check.config, publisher->reads_own_topics),
                     source, error);
    if (status == 0 && source->own_topic[0])
        status = check_own(&check, needs_own, source, error);
    if (check.description)
        rd_kafka_event_destroy(check.description);
    retryd_admin_close(&check.admin);
    /* Why a broker could not be reached is in librdkafka's events. */
    retryd_publisher_serve(publisher);
    return status;
}

int retryd_topics_refuse_compacted(const char *topic, retryd_error *error)
{
    return retryd_error_set(error,
                            "the topic %s is compacted, so a late retry would overwrite a newer "
                            "value: redeliver to the group's own topic (RETRYD_OWN_TOPIC)",
                            topic);
}

static void add_once(rd_kafka_topic_partition_list_t *subscription, const char *topic)
{
    if (subscription && topic[0] &&
        !rd_kafka_topic_partition_list_find(subscription, topic, RD_KAFKA_PARTITION_UA))
        rd_kafka_topic_partition_list_add(subscription, topic, RD_KAFKA_PARTITION_UA);
}

int retryd_topics_prepare(retryd_publisher *publisher, const char *topic,
                          rd_kafka_topic_partition_list_t *subscription,
                          struct retryd_source *source, retryd_error *error)
{
    const retryd_config *config = publisher->config;
    *source = (struct retryd_source){ 0 };
    publisher->reads_own_topics |= subscription != NULL;
    bool needs_own =
        retryd_config_destination(config, publisher->reads_own_topics) == RETRYD_OWN_TOPIC ||
        (config->flags & RETRYD_READ_OWN_TOPIC);
    if (retryd_check_topic_name(topic, error) != 0)
        return -1;
    if (retryd_config_own_topic(config, topic, source->own_topic, needs_own ? error : NULL) != 0 &&
        needs_own)
        return -1;
    if (config->is_ordered && strcmp(topic, source->own_topic) == 0)
        return retryd_error_set(error, "key order reads %s with its source: name only that", topic);

    if (config->flags & RETRYD_SKIP_TOPIC_CHECKS)
        source->has_own_topic = needs_own;
    else if (check_both(publisher, topic, needs_own, source, error) != 0)
        return -1;
    add_once(subscription, topic);
    add_once(subscription, source->own_topic);
    return 0;
}

int retryd_publisher_add_topics(retryd_publisher *publisher, const char *topic,
                                rd_kafka_topic_partition_list_t *subscription, retryd_error *error)
{
    struct retryd_source source;
    return retryd_topics_prepare(publisher, topic, subscription, &source, error);
}

int retryd_publisher_prepare(retryd_publisher *publisher, const char *topic, retryd_error *error)
{
    return retryd_publisher_add_topics(publisher, topic, NULL, error);
}
