#include "sys/inspect.h"

#include <librdkafka/rdkafka.h>

#include "io/loop.h"
#include "sys/coordinator_client.h"
#include "sys/msk_login.h"

enum { FIRST_TRY_MS = 1000, RECHECK_MS = 100, OFFER_MAX_BYTES = 16 << 20 };

struct inspector {
    struct client client;
    struct coordinator_client coordinator;
    const struct config *config;
    int timeout_ms;
    struct cluster cluster;

    /* The failed connection that got furthest. */
    enum contact contact;
    struct error trouble;

    rd_kafka_resp_err_t outcome; /* Of the record or the commit that is under way. */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_event_t, rd_kafka_event_destroy)

static enum contact contact_of(rd_kafka_resp_err_t code, const char *text)
{
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION)
        return strstr(text, "Failed to acquire") ? CONTACT_NO_TOKEN : CONTACT_BAD_LOGIN;
    if (code == RD_KAFKA_RESP_ERR__SSL || strstr(text, "SSL handshake"))
        return CONTACT_BAD_TLS;
    if (code == RD_KAFKA_RESP_ERR__RESOLVE)
        return CONTACT_NO_NAME;
    return strstr(text, "Disconnected") || code == RD_KAFKA_RESP_ERR__BAD_MSG ? CONTACT_HUNG_UP
                                                                              : CONTACT_NO_ANSWER;
}

static bool on_event(void *context, rd_kafka_event_t *event)
{
    struct inspector *inspector = context;
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR) {
        inspector->outcome = rd_kafka_event_message_next(event)->err;
    } else if (code && code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        const char *text = rd_kafka_event_error_string(event);
        if (contact_of(code, text) >= inspector->contact) {
            inspector->contact = contact_of(code, text);
            error_format(&inspector->trouble, "%s", text);
        }
    }
    return true;
}

static void on_batch_end(void *context, bool is_drained)
{
}

static rd_kafka_resp_err_t read_commit(rd_kafka_event_t *event)
{
    if (rd_kafka_event_error(event))
        return rd_kafka_event_error(event);
    size_t count = 0;
    const rd_kafka_group_result_t **groups = rd_kafka_AlterConsumerGroupOffsets_result_groups(
        rd_kafka_event_AlterConsumerGroupOffsets_result(event), &count);
    if (count == 0)
        return RD_KAFKA_RESP_ERR__BAD_MSG;
    const rd_kafka_topic_partition_list_t *answer = rd_kafka_group_result_partitions(groups[0]);
    return answer && answer->cnt > 0 ? answer->elems[0].err
                                     : rd_kafka_error_code(rd_kafka_group_result_error(groups[0]));
}

static bool on_inquiry_event(void *context, rd_kafka_event_t *event)
{
    struct inspector *inspector = context;
    if (rd_kafka_event_type(event) != RD_KAFKA_EVENT_ALTERCONSUMERGROUPOFFSETS_RESULT)
        return false;
    inspector->outcome = read_commit(event);
    coordinator_client_end(&inspector->coordinator, inspector->outcome);
    return true;
}

static void on_abandoned(void *context, const char *problem)
{
    ((struct inspector *)context)->outcome = RD_KAFKA_RESP_ERR__TIMED_OUT;
}

static rd_kafka_resp_err_t await_outcome(struct inspector *inspector)
{
    inspector->outcome = RD_KAFKA_RESP_ERR__IN_PROGRESS;
    while (inspector->outcome == RD_KAFKA_RESP_ERR__IN_PROGRESS)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    return inspector->outcome;
}

static void clear_broker(void *broker)
{
    g_free(((struct cluster_broker *)broker)->address);
}

static void clear_topic(void *topic)
{
    g_free(((struct cluster_topic *)topic)->name);
}

struct inspector *inspector_open(const struct config *config, int timeout_ms, struct error *err)
{
    struct inspector *inspector = g_new(struct inspector, 1);
    *inspector = (struct inspector){
        .client = { .on_event = on_event, .on_batch_end = on_batch_end, .context = inspector },
        .coordinator = { .config = config,
                         .idle_ms = timeout_ms,
                         .on_abandoned = on_abandoned,
                         .client = { .on_event = on_inquiry_event, .context = inspector } },
        .config = config,
        .timeout_ms = timeout_ms,
        .cluster = { g_array_new(FALSE, FALSE, sizeof(struct cluster_broker)),
                     g_array_new(FALSE, FALSE, sizeof(struct cluster_topic)) },
    };
    coordinator_client_init(&inspector->coordinator);
    g_array_set_clear_func(inspector->cluster.brokers, clear_broker);
    g_array_set_clear_func(inspector->cluster.topics, clear_topic);

    g_autofree char *timeout = g_strdup_printf("%d", timeout_ms);
    const char *const overrides[][2] = {
        { "log.connection.close", "true" }, /* The only sign of a wrong security.protocol. */
        { "enable.idempotence", "false" },
        { "message.max.bytes", "200000000" },
        { "message.timeout.ms", timeout },
        { "linger.ms", "0" },
        { NULL },
    };
    if (client_open(&inspector->client, false, config, NULL, overrides[0], err) == 0)
        return inspector;
    inspector_close(inspector);
    return NULL;
}

void inspector_close(struct inspector *inspector)
{
    if (!inspector)
        return;
    coordinator_client_clear(&inspector->coordinator);
    client_close(&inspector->client);
    g_array_unref(inspector->cluster.brokers);
    g_array_unref(inspector->cluster.topics);
    g_free(inspector);
}

static int compare_topics(const void *a, const void *b)
{
    return strcmp(((const struct cluster_topic *)a)->name, ((const struct cluster_topic *)b)->name);
}

static void keep_metadata(struct cluster *cluster, const rd_kafka_metadata_t *metadata)
{
    for (int i = 0; i < metadata->broker_cnt; i++) {
        const rd_kafka_metadata_broker_t *from = &metadata->brokers[i];
        struct cluster_broker broker = { from->id,
                                         g_strdup_printf("%s:%d", from->host, from->port) };
        g_array_append_val(cluster->brokers, broker);
    }
    for (int i = 0; i < metadata->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *from = &metadata->topics[i];
        struct cluster_topic topic = { g_strdup(from->topic), from->partition_cnt, 0, INT_MAX };
        for (int p = 0; p < from->partition_cnt; p++) {
            topic.leaderless += from->partitions[p].leader < 0;
            topic.fewest_replicas = MIN(topic.fewest_replicas, from->partitions[p].replica_cnt);
        }
        g_array_append_val(cluster->topics, topic);
    }
    g_array_sort(cluster->topics, compare_topics);
}

/* Why a request got no answer: the connection's trouble if it had any, or else the code. */
static int explain(struct inspector *inspector, rd_kafka_resp_err_t code, struct error *err)
{
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    return FAIL(err, "%s",
                *inspector->trouble.text ? inspector->trouble.text : client_explain(code));
}

enum contact inspect_cluster(struct inspector *inspector, const struct cluster **cluster,
                             struct error *err)
{
    /* A token for MSK is made on the loop, which stands still during a try. */
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    while (msk_login_is_waiting())
        ev_run(EV_DEFAULT, EVRUN_ONCE);

    /* In ever longer tries, so that a refused login ends the wait early. */
    int64_t deadline_ms = clock_steady_ms() + inspector->timeout_ms;
    for (int64_t try_ms = FIRST_TRY_MS;; try_ms *= 2) {
        const rd_kafka_metadata_t *metadata = NULL;
        int64_t left_ms = MAX(deadline_ms - clock_steady_ms(), 1);
        rd_kafka_resp_err_t code = rd_kafka_metadata(inspector->client.handle, 1, NULL, &metadata,
                                                     (int)MIN(try_ms, left_ms));
        if (!code) {
            keep_metadata(&inspector->cluster, metadata);
            rd_kafka_metadata_destroy(metadata);
            *cluster = &inspector->cluster;
            return CONTACT_MADE;
        }
        explain(inspector, code, err);
        if (inspector->contact >= CONTACT_BAD_TLS || clock_steady_ms() >= deadline_ms)
            return inspector->contact;
        g_usleep(RECHECK_MS * G_TIME_SPAN_MILLISECOND); /* A hang-up ends a try at once. */
        try_ms = MIN(try_ms, inspector->timeout_ms);
    }
}

struct question {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
};

static struct question question_new(struct inspector *inspector)
{
    rd_kafka_t *handle = inspector->client.handle;
    struct question question = { rd_kafka_AdminOptions_new(handle, RD_KAFKA_ADMIN_OP_ANY),
                                 rd_kafka_queue_new(handle) };
    rd_kafka_AdminOptions_set_request_timeout(question.options, inspector->timeout_ms, NULL, 0);
    return question;
}

/* Ends the question. An answer always comes, if only that the time is up. */
static rd_kafka_event_t *await_answer(struct question question)
{
    rd_kafka_event_t *event = NULL;
    while (!event)
        event = rd_kafka_queue_poll(question.queue, -1);
    rd_kafka_AdminOptions_destroy(question.options);
    rd_kafka_queue_destroy(question.queue);
    return event;
}

int inspect_broker(struct inspector *inspector, int32_t id, struct error *err)
{
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    inspector->contact = CONTACT_NO_ANSWER;
    inspector->trouble.text[0] = '\0';

    /* Only that broker can answer this, and its refusal would do as well. */
    g_autofree char *name = g_strdup_printf("%d", id);
    rd_kafka_ConfigResource_t *broker = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_BROKER, name);
    struct question question = question_new(inspector);
    rd_kafka_DescribeConfigs(inspector->client.handle, &broker, 1, question.options,
                             question.queue);
    rd_kafka_ConfigResource_destroy(broker);

    g_autoptr(rd_kafka_event_t) event = await_answer(question);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    bool is_local = code < 0 && code != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
    return is_local ? explain(inspector, code, err) : 0;
}

static enum permit judge(rd_kafka_resp_err_t code, bool is_granted, bool is_denied,
                         struct error *err)
{
    error_format(err, "%s", client_explain(code));
    return is_granted ? PERMIT_GRANTED : is_denied ? PERMIT_DENIED : PERMIT_UNKNOWN;
}

static bool is_too_soon(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR ||
           code == RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE ||
           code == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS;
}

static void start_commit(struct inspector *inspector, const char *topic)
{
    const struct client *client = coordinator_client_begin(&inspector->coordinator);
    if (!client)
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, INT32_MAX)->offset = 0;
    rd_kafka_AlterConsumerGroupOffsets_t *request =
        rd_kafka_AlterConsumerGroupOffsets_new(inspector->config->group_id, list);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, COORDINATOR_REQUEST_TIMEOUT_MS, NULL, 0);
    rd_kafka_AlterConsumerGroupOffsets(client->handle, &request, 1, options, client->queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_AlterConsumerGroupOffsets_destroy(request);
    rd_kafka_topic_partition_list_destroy(list);
}

/* Commits to a partition that no topic has. A broker checks the right to the group, then to the
 * topic, then that the partition exists, so the group never hears of it. */
static rd_kafka_resp_err_t commit_nowhere(struct inspector *inspector, const char *topic)
{
    /* A new cluster makes its coordinator only on the first question. */
    for (int64_t deadline_ms = clock_steady_ms() + inspector->timeout_ms;;) {
        start_commit(inspector, topic);
        rd_kafka_resp_err_t code = await_outcome(inspector);
        if (!is_too_soon(code) || clock_steady_ms() >= deadline_ms)
            return code;
        g_usleep(RECHECK_MS * G_TIME_SPAN_MILLISECOND);
    }
}

enum permit inspect_may_join(struct inspector *inspector, struct error *err)
{
    rd_kafka_resp_err_t code = commit_nowhere(inspector, inspector->config->topics[0]);
    return judge(code,
                 code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                     code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                 code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, err);
}

enum permit inspect_may_read(struct inspector *inspector, const char *topic, struct error *err)
{
    rd_kafka_resp_err_t code = commit_nowhere(inspector, topic);
    return judge(code, code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
                 code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, err);
}

enum permit inspect_may_write(struct inspector *inspector, const char *topic, int64_t limit_bytes,
                              struct error *err)
{
    if (limit_bytes > OFFER_MAX_BYTES) {
        error_format(err, "its max.message.bytes is unknown or above %d", OFFER_MAX_BYTES);
        return PERMIT_UNKNOWN;
    }

    /* Random, so that no compression makes it fit. */
    size_t words = (size_t)limit_bytes / sizeof(guint32) + 1, size = words * sizeof(guint32);
    guint32 *value = g_new(guint32, words);
    for (size_t i = 0; i < words; i++)
        value[i] = g_random_int();
    rd_kafka_resp_err_t code = rd_kafka_producev(inspector->client.handle, RD_KAFKA_V_TOPIC(topic),
                                                 RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                                 RD_KAFKA_V_VALUE(value, size), RD_KAFKA_V_END);
    g_free(value);
    if (code)
        return judge(code, false, code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, err);

    code = await_outcome(inspector);
    return judge(code, !code || code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                 code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, err);
}

enum permit inspect_has_write_right(struct inspector *inspector, const char *topic,
                                    struct error *err)
{
#if RD_KAFKA_VERSION >= 0x02030000
    rd_kafka_TopicCollection_t *names = rd_kafka_TopicCollection_of_topic_names(&topic, 1);
    struct question question = question_new(inspector);
    rd_kafka_AdminOptions_set_include_authorized_operations(question.options, 1);
    rd_kafka_DescribeTopics(inspector->client.handle, names, question.options, question.queue);
    rd_kafka_TopicCollection_destroy(names);

    g_autoptr(rd_kafka_event_t) event = await_answer(question);
    if (rd_kafka_event_error(event))
        return judge(rd_kafka_event_error(event), false, false, err);
    size_t count = 0;
    const rd_kafka_TopicDescription_t **topics =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event), &count);
    const rd_kafka_AclOperation_t *rights =
        count > 0 ? rd_kafka_TopicDescription_authorized_operations(topics[0], &count) : NULL;
    for (size_t i = 0; rights && i < count; i++) {
        if (rights[i] == RD_KAFKA_ACL_OPERATION_WRITE)
            return PERMIT_GRANTED;
    }
    return judge(RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE, false, rights != NULL, err);
#else
    error_format(err, "librdkafka lists rights from 2.3 on, and this is %s", kafka_version());
    return PERMIT_UNKNOWN;
#endif
}

enum permit inspect_may_create(struct inspector *inspector, const char *topic, int partitions,
                               char **settings, struct error *err)
{
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic, partitions, -1, NULL, 0);
    INVARIANT(wanted);
    for (; *settings; settings += 2)
        rd_kafka_NewTopic_set_config(wanted, settings[0], settings[1]);
    struct question question = question_new(inspector);
    rd_kafka_AdminOptions_set_validate_only(question.options, 1, NULL, 0);
    rd_kafka_CreateTopics(inspector->client.handle, &wanted, 1, question.options, question.queue);
    rd_kafka_NewTopic_destroy(wanted);

    g_autoptr(rd_kafka_event_t) event = await_answer(question);
    size_t count = 0;
    const rd_kafka_topic_result_t **topics =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    if (count == 0)
        return judge(rd_kafka_event_error(event), false, false, err);
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(topics[0]);
    return judge(code, !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS, true, err);
}
