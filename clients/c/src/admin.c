#include "admin.h"

#include "kafka.h"
#include "text.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { TIMEOUT_MS = 30000 };

void retryd_admin_open(struct retryd_admin *admin, rd_kafka_t *handle)
{
    admin->handle = handle;
    admin->replies = rd_kafka_queue_new(handle);
    admin->options = rd_kafka_AdminOptions_new(handle, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(admin->options, TIMEOUT_MS, NULL, 0);
}

void retryd_admin_close(struct retryd_admin *admin)
{
    rd_kafka_AdminOptions_destroy(admin->options);
    rd_kafka_queue_destroy(admin->replies);
}

/* A request has a timeout of its own, so a reply always comes. */
static rd_kafka_event_t *await_reply(const struct retryd_admin *admin)
{
    return rd_kafka_queue_poll(admin->replies, -1);
}

/* Pauses, and returns true, if the topic may yet appear by until_ms. */
static bool should_ask_again(rd_kafka_resp_err_t code, int64_t until_ms)
{
    bool may_appear = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                      code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    if (!may_appear || retryd_clock_ms(CLOCK_MONOTONIC) >= until_ms)
        return false;
    poll(NULL, 0, 100);
    return true;
}

static rd_kafka_resp_err_t count_partitions(const struct retryd_admin *admin, const char *name,
                                            int *count)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(admin->handle, name, NULL);
    if (!topic)
        return rd_kafka_last_error();
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(admin->handle, 0, topic, &metadata, TIMEOUT_MS);
    rd_kafka_topic_destroy(topic);
    if (code)
        return code;
    code = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (metadata->topic_cnt == 1) {
        code = metadata->topics[0].err;
        *count = metadata->topics[0].partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    return code;
}

rd_kafka_resp_err_t retryd_admin_find(const struct retryd_admin *admin, const char *topic,
                                      int wait_ms, int *partition_count, retryd_error *error)
{
    int64_t until_ms = retryd_clock_ms(CLOCK_MONOTONIC) + wait_ms;
    rd_kafka_resp_err_t code;
    do
        code = count_partitions(admin, topic, partition_count);
    while (should_ask_again(code, until_ms));
    if (code)
        retryd_error_set(error, "find the topic %s: %s", topic, rd_kafka_err2str(code));
    return code;
}

/* The one topic of a reply to DescribeConfigs or AlterConfigs, or NULL. */
static const rd_kafka_ConfigResource_t *resource_of(rd_kafka_event_t *reply)
{
    if (rd_kafka_event_error(reply))
        return NULL;
    size_t count = 0;
    const rd_kafka_ConfigResource_t **resources =
        rd_kafka_event_type(reply) == RD_KAFKA_EVENT_ALTERCONFIGS_RESULT
            ? rd_kafka_AlterConfigs_result_resources(reply, &count)
            : rd_kafka_DescribeConfigs_result_resources(reply, &count);
    return count == 1 ? resources[0] : NULL;
}

static rd_kafka_resp_err_t code_of(rd_kafka_event_t *reply)
{
    if (resource_of(reply))
        return rd_kafka_ConfigResource_error(resource_of(reply));
    return rd_kafka_event_error(reply) ? rd_kafka_event_error(reply) : RD_KAFKA_RESP_ERR__BAD_MSG;
}

rd_kafka_resp_err_t retryd_admin_describe(const struct retryd_admin *admin, const char *topic,
                                          rd_kafka_event_t **description, retryd_error *error)
{
    int64_t until_ms = retryd_clock_ms(CLOCK_MONOTONIC) + RETRYD_TOPIC_GRACE_MS;
    rd_kafka_resp_err_t code;
    do {
        rd_kafka_ConfigResource_t *request =
            rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
        rd_kafka_DescribeConfigs(admin->handle, &request, 1, admin->options, admin->replies);
        rd_kafka_ConfigResource_destroy(request);
        rd_kafka_event_t *reply = await_reply(admin);
        code = code_of(reply);
        if (code)
            rd_kafka_event_destroy(reply);
        else
            *description = reply;
    } while (should_ask_again(code, until_ms));
    if (code)
        retryd_error_set(error,
                         "check the settings of %s, which takes the right DescribeConfigs: %s",
                         topic, rd_kafka_err2str(code));
    return code;
}

const char *retryd_admin_setting(rd_kafka_event_t *description, const char *name)
{
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries =
        description ? rd_kafka_ConfigResource_configs(resource_of(description), &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(rd_kafka_ConfigEntry_name(entries[i]), name) == 0)
            return value;
    }
    return "";
}

rd_kafka_resp_err_t retryd_admin_create(const struct retryd_admin *admin, const char *topic,
                                        int partition_count,
                                        const struct retryd_topic_settings *settings,
                                        retryd_error *error)
{
    char cause[200];
    rd_kafka_NewTopic_t *request =
        rd_kafka_NewTopic_new(topic, partition_count, -1, cause, sizeof cause);
    if (!request) {
        retryd_error_set(error, "create the topic %s: %s", topic, cause);
        return RD_KAFKA_RESP_ERR__INVALID_ARG;
    }
    for (size_t i = 0; i < settings->count; i++)
        rd_kafka_NewTopic_set_config(request, settings->items[i].name, settings->items[i].value);
    rd_kafka_CreateTopics(admin->handle, &request, 1, admin->options, admin->replies);
    rd_kafka_NewTopic_destroy(request);

    rd_kafka_event_t *reply = await_reply(admin);
    rd_kafka_resp_err_t code = rd_kafka_event_error(reply);
    const char *detail = NULL;
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(reply, &count);
        code = count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        detail = count == 1 ? rd_kafka_topic_result_error_string(results[0]) : NULL;
    }
    /* Another member of the group may have been quicker. */
    if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        retryd_error_set(error, "create the topic %s: %s", topic,
                         detail ? detail : rd_kafka_err2str(code));
    else
        code = retryd_admin_find(admin, topic, TIMEOUT_MS, &partition_count, error);
    rd_kafka_event_destroy(reply);
    return code;
}

void retryd_admin_ask_to_grow(rd_kafka_t *handle, const char *topic, int partition_count,
                              const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies)
{
    /* It refuses only a count above librdkafka's limit, which the source would pass too. */
    rd_kafka_NewPartitions_t *request =
        rd_kafka_NewPartitions_new(topic, (size_t)partition_count, NULL, 0);
    rd_kafka_CreatePartitions(handle, &request, 1, options, replies);
    rd_kafka_NewPartitions_destroy(request);
}

rd_kafka_resp_err_t retryd_admin_grown(rd_kafka_event_t *reply, retryd_error *error)
{
    size_t count = 0;
    rd_kafka_resp_err_t code = rd_kafka_event_error(reply);
    const rd_kafka_topic_result_t **results =
        code ? NULL : rd_kafka_CreatePartitions_result_topics(reply, &count);
    if (count == 1)
        code = rd_kafka_topic_result_error(results[0]);
    /* Another member of the group may have been quicker. */
    if (!code || code == RD_KAFKA_RESP_ERR_INVALID_PARTITIONS)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    retryd_error_set(error,
                     "give %s as many partitions as its source, which takes the right Alter: %s",
                     count == 1 ? rd_kafka_topic_result_name(results[0]) : "the group's own topic",
                     rd_kafka_err2str(code));
    return code;
}

rd_kafka_resp_err_t retryd_admin_grow(const struct retryd_admin *admin, const char *topic,
                                      int partition_count, retryd_error *error)
{
    retryd_admin_ask_to_grow(admin->handle, topic, partition_count, admin->options, admin->replies);
    rd_kafka_event_t *reply = await_reply(admin);
    rd_kafka_resp_err_t code = retryd_admin_grown(reply, error);
    rd_kafka_event_destroy(reply);

    /* If they take longer, the group rebalances when they appear. */
    int64_t until_ms = retryd_clock_ms(CLOCK_MONOTONIC) + RETRYD_TOPIC_GRACE_MS;
    for (int found = 0; !code && found < partition_count &&
                        should_ask_again(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, until_ms);)
        count_partitions(admin, topic, &found);
    return code;
}

/* AlterConfigs resets what it is not given, and librdkafka has no incremental form before 2.2. */
static void keep_others(rd_kafka_ConfigResource_t *request, rd_kafka_event_t *description,
                        const struct retryd_topic_settings *settings)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries =
        rd_kafka_ConfigResource_configs(resource_of(description), &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        bool is_kept =
            rd_kafka_ConfigEntry_source(entries[i]) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG;
        for (size_t j = 0; j < settings->count; j++)
            is_kept &= strcmp(name, settings->items[j].name) != 0;
        if (is_kept && value)
            rd_kafka_ConfigResource_set_config(request, name, value);
    }
}

rd_kafka_resp_err_t retryd_admin_change(const struct retryd_admin *admin, const char *topic,
                                        rd_kafka_event_t *description,
                                        const struct retryd_topic_settings *settings,
                                        retryd_error *error)
{
    rd_kafka_ConfigResource_t *request =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    keep_others(request, description, settings);
    char pairs[200] = "";
    for (size_t i = 0; i < settings->count; i++) {
        const char *name = settings->items[i].name, *value = settings->items[i].value;
        rd_kafka_ConfigResource_set_config(request, name, value);
        size_t size = strlen(pairs);
        snprintf(pairs + size, sizeof pairs - size, "%s%s=%s", i > 0 ? "," : "", name, value);
    }
    rd_kafka_AlterConfigs(admin->handle, &request, 1, admin->options, admin->replies);
    rd_kafka_ConfigResource_destroy(request);

    rd_kafka_event_t *reply = await_reply(admin);
    rd_kafka_resp_err_t code = code_of(reply);
    const char *detail =
        resource_of(reply) ? rd_kafka_ConfigResource_error_string(resource_of(reply)) : NULL;
    if (code)
        retryd_error_set(error,
                         "mend the group's own topic: %.100s. Grant AlterConfigs, or run: "
                         "kafka-configs.sh --bootstrap-server BROKER --alter --topic %s "
                         "--add-config %s",
                         detail ? detail : rd_kafka_err2str(code), topic, pairs);
    rd_kafka_event_destroy(reply);
    return code;
}
