#include "topics.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

enum {
    TIMEOUT_MS = 30000,
    /* A topic that was just created takes a moment to reach every broker. */
    SOURCE_GRACE_MS = 5000,
    WRAPPER_ROOM_BYTES = 64 * 1024,
};

struct admin {
    const retryd_config *config;
    rd_kafka_t *handle;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *replies;
};

struct description {
    bool is_compacted;
    int64_t max_message_bytes; /* 0 when it is not known. */
};

static rd_kafka_resp_err_t count_partitions(const struct admin *admin, const char *name, int *count)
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

static int await_topic(const struct admin *admin, const char *name, int wait_ms, int *count,
                       retryd_error *error)
{
    int64_t until_ms = retryd_clock_ms(CLOCK_MONOTONIC) + wait_ms;
    for (;;) {
        rd_kafka_resp_err_t code = count_partitions(admin, name, count);
        if (!code)
            return 0;
        bool may_appear = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                          code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        if (!may_appear || retryd_clock_ms(CLOCK_MONOTONIC) >= until_ms)
            return retryd_error_set(error, "find the topic %s: %s", name, rd_kafka_err2str(code));
        poll(NULL, 0, 100);
    }
}

static void read_entries(const rd_kafka_ConfigResource_t *resource, struct description *description)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(name, "cleanup.policy") == 0)
            description->is_compacted = strstr(value, "compact") != NULL;
        if (value && strcmp(name, "max.message.bytes") == 0)
            description->max_message_bytes = strtoll(value, NULL, 10);
    }
}

static bool is_forbidden(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

static rd_kafka_resp_err_t request_description(const struct admin *admin, const char *name,
                                               struct description *description)
{
    rd_kafka_ConfigResource_t *request = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    rd_kafka_DescribeConfigs(admin->handle, &request, 1, admin->options, admin->replies);
    rd_kafka_ConfigResource_destroy(request);

    /* The request has a timeout of its own, so a reply always comes. */
    rd_kafka_event_t *reply = rd_kafka_queue_poll(admin->replies, -1);
    rd_kafka_resp_err_t code = rd_kafka_event_error(reply);
    if (!code) {
        size_t count;
        const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
            rd_kafka_event_DescribeConfigs_result(reply), &count);
        code =
            count == 1 ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        if (!code)
            read_entries(resources[0], description);
    }
    rd_kafka_event_destroy(reply);
    return code;
}

static int describe(const struct admin *admin, const char *name, struct description *description,
                    retryd_error *error)
{
    *description = (struct description){ 0 };
    rd_kafka_resp_err_t code = request_description(admin, name, description);
    if (is_forbidden(code))
        retryd_log(admin->config, LOG_WARNING,
                   "not permitted to describe the topic %s: assuming that it is not compacted",
                   name);
    else if (code)
        return retryd_error_set(error, "describe the topic %s: %s", name, rd_kafka_err2str(code));
    return 0;
}

static int create(const struct admin *admin, const char *name, int partition_count,
                  const struct description *source, retryd_error *error)
{
    char cause[200];
    rd_kafka_NewTopic_t *request =
        rd_kafka_NewTopic_new(name, partition_count, -1, cause, sizeof cause);
    if (!request)
        return retryd_error_set(error, "create the topic %s: %s", name, cause);
    rd_kafka_NewTopic_set_config(request, "cleanup.policy", "delete");
    if (source->max_message_bytes > 0) {
        int64_t size = source->max_message_bytes + WRAPPER_ROOM_BYTES;
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, size < INT32_MAX ? size : INT32_MAX);
        rd_kafka_NewTopic_set_config(request, "max.message.bytes", text);
    }
    rd_kafka_CreateTopics(admin->handle, &request, 1, admin->options, admin->replies);
    rd_kafka_NewTopic_destroy(request);

    rd_kafka_event_t *reply = rd_kafka_queue_poll(admin->replies, -1);
    rd_kafka_resp_err_t code = rd_kafka_event_error(reply);
    const char *detail = NULL;
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply), &count);
        code = count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        detail = count == 1 ? rd_kafka_topic_result_error_string(results[0]) : NULL;
    }
    int status = 0;
    /* Another member of the group may have been quicker. */
    if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        status = retryd_error_set(error, "create the topic %s: %s", name,
                                  detail ? detail : rd_kafka_err2str(code));
    rd_kafka_event_destroy(reply);
    return status;
}

static int verify_own(const struct admin *admin, const char *name, retryd_error *error)
{
    struct description description;
    if (describe(admin, name, &description, error) != 0)
        return -1;
    if (description.is_compacted)
        return retryd_error_set(
            error, "the group's own topic %s is compacted: give it cleanup.policy=delete", name);
    return 0;
}

static int prepare(const struct admin *admin, const char *topic, const char *own,
                   bool *is_compacted, retryd_error *error)
{
    int partition_count = 0;
    struct description source;
    if (await_topic(admin, topic, SOURCE_GRACE_MS, &partition_count, error) != 0 ||
        describe(admin, topic, &source, error) != 0)
        return -1;
    *is_compacted = source.is_compacted;
    if (source.is_compacted && admin->config->policy.destination == RETRYD_ORIGINAL_TOPIC)
        return retryd_topics_refuse_compacted(topic, error);
    if (!own)
        return 0;

    /* Look first: a group may be permitted to read its topic, but not to create it. */
    int own_count;
    if (count_partitions(admin, own, &own_count) == RD_KAFKA_RESP_ERR_NO_ERROR)
        return verify_own(admin, own, error);
    if (create(admin, own, partition_count, &source, error) != 0)
        return -1;
    return await_topic(admin, own, TIMEOUT_MS, &own_count, error);
}

int retryd_topics_refuse_compacted(const char *topic, retryd_error *error)
{
    return retryd_error_set(error,
                            "the topic %s is compacted, so a late retry would overwrite a newer "
                            "value: redeliver to the group's own topic (RETRYD_OWN_TOPIC)",
                            topic);
}

int retryd_topics_prepare(retryd_publisher *publisher, const char *topic, bool *is_compacted,
                          retryd_error *error)
{
    const retryd_config *config = publisher->config;
    bool reads_own = retryd_config_reads_own_topic(config);
    char own[RETRYD_TOPIC_MAX + 1];
    *is_compacted = false;
    if (retryd_check_topic_name(topic, error) != 0 ||
        (reads_own && retryd_config_own_topic(config, topic, own, error) != 0))
        return -1;
    if (config->flags & RETRYD_SKIP_TOPIC_CHECKS)
        return 0;

    struct admin admin = { config, retryd_publisher_producer(publisher, error), NULL, NULL };
    if (!admin.handle)
        return -1;
    admin.replies = rd_kafka_queue_new(admin.handle);
    admin.options = rd_kafka_AdminOptions_new(admin.handle, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(admin.options, TIMEOUT_MS, NULL, 0);
    int status = prepare(&admin, topic, reads_own ? own : NULL, is_compacted, error);
    rd_kafka_AdminOptions_destroy(admin.options);
    rd_kafka_queue_destroy(admin.replies);
    /* Why a broker could not be reached is in librdkafka's events. */
    retryd_publisher_serve(publisher);
    return status;
}

int retryd_publisher_prepare(retryd_publisher *publisher, const char *topic, retryd_error *error)
{
    bool is_compacted;
    return retryd_topics_prepare(publisher, topic, &is_compacted, error);
}
