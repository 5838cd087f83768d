#include "io/admin.h"

#include <librdkafka/rdkafka.h>

#include "base/log.h"
#include "sys/coordinator_client.h"
#include "sys/ends.h"

enum { REQUEST_TIMEOUT_MS = 5000, COORDINATOR_IDLE_MS = 15000 };

struct admin {
    struct client client;
    struct coordinator_client coordinator;
    struct ends *ends; /* NULL until it is needed. */
    int broker_id;
    GHashTable *requests; /* A set of struct request. */
    int64_t logged_ms;
};

struct request {
    admin_callback *callback;
    void *context;
    char *action; /* Words that follow "cannot". */
    bool is_inquiry, is_trial;
    char **changes; /* Of an admin_alter that is still reading the topic's settings. */
};

static void request_free(void *request)
{
    g_strfreev(((struct request *)request)->changes);
    g_free(((struct request *)request)->action);
    g_free(request);
}

static void set_result(struct admin_answer *answer, rd_kafka_resp_err_t code, const char *problem)
{
    answer->code = code;
    answer->problem = code >= 0 && problem && *problem ? problem : client_explain(code);
    switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
        answer->result = ADMIN_DONE;
        break;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
        answer->result = ADMIN_NO_TOPIC;
        break;
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
        answer->result = ADMIN_FEW_BROKERS;
        break;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        answer->lacks_right = true;
        answer->result = ADMIN_DENIED;
        break;
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REQUEST:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        answer->result = ADMIN_DENIED;
        break;
    default:
        answer->result = ADMIN_FAILED;
        answer->is_brokers_word = code > RD_KAFKA_RESP_ERR__END;
    }
}

/* Some services give no better code for a setting that they do not allow. */
static void set_change_result(struct admin_answer *answer, rd_kafka_resp_err_t code,
                              const char *problem)
{
    set_result(answer, code, problem);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN)
        answer->result = ADMIN_DENIED;
}

static bool is_set_on_topic(const rd_kafka_ConfigEntry_t *entry)
{
    rd_kafka_ConfigSource_t source = rd_kafka_ConfigEntry_source(entry);
    return source == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG ||
           source == RD_KAFKA_CONFIG_SOURCE_UNKNOWN_CONFIG;
}

static void read_setting(struct admin_answer *answer, const rd_kafka_ConfigEntry_t *entry)
{
    const char *value = rd_kafka_ConfigEntry_value(entry);
    enum topic_setting setting = 0;
    while (setting < TOPIC_SETTING_COUNT &&
           !g_str_equal(rd_kafka_ConfigEntry_name(entry), topic_setting_name(setting)))
        setting++;
    if (!value || setting == TOPIC_SETTING_COUNT)
        return;

    if (setting == TOPIC_CLEANUP) {
        answer->is_compacted = strcasestr(value, "compact") != NULL;
        answer->is_deleting = strcasestr(value, "delete") != NULL;
    } else if (setting == TOPIC_TIME_TYPE) {
        answer->has_append_time = g_str_equal(value, "LogAppendTime");
        answer->is_time_type_chosen = is_set_on_topic(entry);
    } else if (!g_ascii_string_to_signed(value, 10, INT64_MIN, INT64_MAX,
                                         setting == TOPIC_RECORD_BYTES   ? &answer->max_record_bytes
                                         : setting == TOPIC_RETENTION_MS ? &answer->retention_ms
                                                                         : &answer->retention_bytes,
                                         NULL)) {
        return;
    }
    answer->unreported &= ~(1U << setting);
}

static void read_description(struct admin_answer *answer, rd_kafka_event_t *event)
{
    size_t count = 0;
    const rd_kafka_ConfigResource_t **topics = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(event), &count);
    if (count == 0) {
        set_result(answer, RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE, "the broker's answer is empty");
        return;
    }
    set_result(answer, rd_kafka_ConfigResource_error(topics[0]),
               rd_kafka_ConfigResource_error_string(topics[0]));

    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(topics[0], &count);
    answer->unreported = (1U << TOPIC_SETTING_COUNT) - 1;
    answer->is_deleting = true; /* Kafka's default. */
    for (size_t i = 0; i < count; i++)
        read_setting(answer, entries[i]);
}

static void read_alteration(struct admin_answer *answer, rd_kafka_event_t *event)
{
    size_t count = 0;
    const rd_kafka_ConfigResource_t **topics =
        rd_kafka_AlterConfigs_result_resources(rd_kafka_event_AlterConfigs_result(event), &count);
    if (count > 0)
        set_change_result(answer, rd_kafka_ConfigResource_error(topics[0]),
                          rd_kafka_ConfigResource_error_string(topics[0]));
}

static void read_creation(struct admin_answer *answer, rd_kafka_event_t *event)
{
    size_t count = 0;
    const rd_kafka_topic_result_t **topics =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    if (count > 0)
        set_change_result(answer, rd_kafka_topic_result_error(topics[0]),
                          rd_kafka_topic_result_error_string(topics[0]));
}

static void read_trimming(struct admin_answer *answer, rd_kafka_event_t *event)
{
    const rd_kafka_topic_partition_list_t *list =
        rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event));
    for (int i = 0; i < list->cnt && answer->result == ADMIN_DONE; i++)
        set_result(answer, list->elems[i].err, NULL);
}

static struct admin_member read_member(const rd_kafka_MemberDescription_t *description)
{
    const rd_kafka_topic_partition_list_t *list =
        rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(description));
    struct admin_member member = { rd_kafka_MemberDescription_consumer_id(description),
                                   rd_kafka_MemberDescription_client_id(description),
                                   rd_kafka_MemberDescription_host(description),
                                   .partition_count = list ? (size_t)list->cnt : 0 };
    member.partitions = g_new(struct partition_offset, member.partition_count);
    for (size_t i = 0; i < member.partition_count; i++)
        member.partitions[i] =
            (struct partition_offset){ list->elems[i].topic, list->elems[i].partition };
    return member;
}

static void read_members(struct admin_answer *answer, rd_kafka_event_t *event)
{
    size_t count = 0;
    const rd_kafka_ConsumerGroupDescription_t **groups =
        rd_kafka_DescribeConsumerGroups_result_groups(
            rd_kafka_event_DescribeConsumerGroups_result(event), &count);
    if (count == 0)
        return;
    set_result(answer, rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(groups[0])),
               NULL);
    rd_kafka_consumer_group_state_t state = rd_kafka_ConsumerGroupDescription_state(groups[0]);
    answer->is_rebalancing = state == RD_KAFKA_CONSUMER_GROUP_STATE_PREPARING_REBALANCE ||
                             state == RD_KAFKA_CONSUMER_GROUP_STATE_COMPLETING_REBALANCE;
    answer->member_count = rd_kafka_ConsumerGroupDescription_member_count(groups[0]);
    answer->members = g_new(struct admin_member, answer->member_count);
    for (size_t i = 0; i < answer->member_count; i++)
        answer->members[i] = read_member(rd_kafka_ConsumerGroupDescription_member(groups[0], i));
}

static void send_changes(struct admin *admin, const struct request *request,
                         rd_kafka_event_t *description);

static bool on_event(void *context, rd_kafka_event_t *event)
{
    struct admin *admin = context;
    rd_kafka_event_type_t type = rd_kafka_event_type(event);
    void (*read)(struct admin_answer *, rd_kafka_event_t *) =
        type == RD_KAFKA_EVENT_DESCRIBECONFIGS_RESULT          ? read_description
        : type == RD_KAFKA_EVENT_ALTERCONFIGS_RESULT           ? read_alteration
        : type == RD_KAFKA_EVENT_CREATETOPICS_RESULT           ? read_creation
        : type == RD_KAFKA_EVENT_DELETERECORDS_RESULT          ? read_trimming
        : type == RD_KAFKA_EVENT_DESCRIBECONSUMERGROUPS_RESULT ? read_members
                                                               : NULL;
    if (!read)
        return false;

    struct admin_answer answer = { .max_record_bytes = INT32_MAX,
                                   .retention_ms = -1,
                                   .retention_bytes = -1 };
    set_result(&answer, rd_kafka_event_error(event), rd_kafka_event_error_string(event));
    if (answer.result == ADMIN_DONE)
        read(&answer, event);
    if (read == read_members)
        coordinator_client_end(&admin->coordinator, answer.code);

    struct request *request = rd_kafka_event_opaque(event);
    if (answer.result == ADMIN_FAILED && answer.is_brokers_word && log_is_due(&admin->logged_ms))
        log_warn("cannot %s for now; the broker says: %s", request->action, answer.problem);
    if (request->changes && answer.result == ADMIN_DONE)
        send_changes(admin, request, event);
    else
        request->callback(request->context, &answer);
    g_hash_table_remove(admin->requests, request);
    for (size_t i = 0; i < answer.member_count; i++)
        g_free(answer.members[i].partitions);
    g_free(answer.members);
    return true;
}

static void on_abandoned(void *context, const char *problem)
{
    struct admin *admin = context;
    g_autoptr(GList) requests = g_hash_table_get_keys(admin->requests);
    for (const GList *item = requests; item; item = item->next) {
        struct request *request = item->data;
        if (!request->is_inquiry)
            continue;
        request->callback(request->context,
                          &(struct admin_answer){ .result = ADMIN_FAILED, .problem = problem });
        g_hash_table_remove(admin->requests, request);
    }
}

static void on_batch_end(void *context, bool is_drained)
{
}

struct admin *admin_open(const struct config *config, struct error *err)
{
    struct admin *admin = g_new(struct admin, 1);
    *admin = (struct admin){
        .client = { .on_event = on_event, .on_batch_end = on_batch_end, .context = admin },
        .coordinator = { .config = config,
                         .idle_ms = COORDINATOR_IDLE_MS,
                         .on_abandoned = on_abandoned,
                         .client = { .on_event = on_event, .context = admin } },
        .broker_id = config->admin_broker_id,
        .requests = g_hash_table_new_full(NULL, NULL, request_free, NULL),
    };
    coordinator_client_init(&admin->coordinator);
    static const char *const overrides[] = { "enable.idempotence", "false", NULL };
    if (client_open(&admin->client, false, config, NULL, overrides, err) == 0)
        return admin;
    admin_close(admin);
    return NULL;
}

void admin_close(struct admin *admin)
{
    if (!admin)
        return;
    ends_free(admin->ends);
    coordinator_client_clear(&admin->coordinator);
    client_close(&admin->client);
    g_hash_table_unref(admin->requests);
    g_free(admin);
}

static rd_kafka_AdminOptions_t *add_request(struct admin *admin, const char *verb, const char *name,
                                            struct request wanted)
{
    struct request *request = g_memdup2(&wanted, sizeof wanted);
    request->action = g_strjoin(" ", verb, name, NULL);
    g_hash_table_add(admin->requests, request);

    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(admin->client.handle, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(
        options, request->is_inquiry ? COORDINATOR_REQUEST_TIMEOUT_MS : REQUEST_TIMEOUT_MS, NULL,
        0);
    rd_kafka_AdminOptions_set_operation_timeout(options, REQUEST_TIMEOUT_MS - 1000, NULL, 0);
    rd_kafka_AdminOptions_set_opaque(options, request);
    if (admin->broker_id > 0)
        rd_kafka_AdminOptions_set_broker(options, admin->broker_id, NULL, 0);
    return options;
}

static void describe(struct admin *admin, const char *topic, struct request request)
{
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_AdminOptions_t *options = add_request(admin, "describe topic", topic, request);
    rd_kafka_DescribeConfigs(admin->client.handle, &resource, 1, options, admin->client.queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(resource);
}

void admin_describe(struct admin *admin, const char *topic, admin_callback *callback, void *context)
{
    describe(admin, topic, (struct request){ callback, context });
}

/* librdkafka before 2.2 can only replace all of a topic's settings, so they are read first. */
void admin_alter(struct admin *admin, const char *topic, const char *const *settings, bool is_trial,
                 admin_callback *callback, void *context)
{
    describe(admin, topic,
             (struct request){ callback, context, .is_trial = is_trial,
                               .changes = g_strdupv((char **)settings) });
}

static void send_changes(struct admin *admin, const struct request *request,
                         rd_kafka_event_t *description)
{
    size_t count = 0;
    const rd_kafka_ConfigResource_t *found = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(description), &count)[0];
    rd_kafka_ConfigResource_t *wanted =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, rd_kafka_ConfigResource_name(found));
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(found, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && is_set_on_topic(entries[i]) &&
            !g_strv_contains((const char **)request->changes, name))
            rd_kafka_ConfigResource_set_config(wanted, name, value);
    }
    for (char **pair = request->changes; *pair; pair += 2) {
        if (*pair[1])
            rd_kafka_ConfigResource_set_config(wanted, pair[0], pair[1]);
    }

    rd_kafka_AdminOptions_t *options =
        add_request(admin, "change topic", rd_kafka_ConfigResource_name(found),
                    (struct request){ request->callback, request->context });
    rd_kafka_AdminOptions_set_validate_only(options, request->is_trial, NULL, 0);
    rd_kafka_AlterConfigs(admin->client.handle, &wanted, 1, options, admin->client.queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(wanted);
}

void admin_list_members(struct admin *admin, const char *group, admin_callback *callback,
                        void *context)
{
    rd_kafka_AdminOptions_t *options = add_request(
        admin, "describe group", group, (struct request){ callback, context, .is_inquiry = true });
    const struct client *client = coordinator_client_begin(&admin->coordinator);
    if (client)
        rd_kafka_DescribeConsumerGroups(client->handle, &group, 1, options, client->queue);
    rd_kafka_AdminOptions_destroy(options);
}

void admin_create(struct admin *admin, const char *topic, int partitions, int replication,
                  const char *const *settings, admin_callback *callback, void *context)
{
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic, partitions, replication, NULL, 0);
    INVARIANT(wanted);
    for (; *settings; settings += 2)
        rd_kafka_NewTopic_set_config(wanted, settings[0], settings[1]);

    rd_kafka_AdminOptions_t *options =
        add_request(admin, "create topic", topic, (struct request){ callback, context });
    rd_kafka_CreateTopics(admin->client.handle, &wanted, 1, options, admin->client.queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(wanted);
}

void admin_trim(struct admin *admin, const struct partition_offset *offsets, size_t count,
                admin_callback *callback, void *context)
{
    rd_kafka_topic_partition_list_t *list = partition_list_new(offsets, count);
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(list);
    rd_kafka_AdminOptions_t *options =
        add_request(admin, "trim topic", offsets->topic, (struct request){ callback, context });
    rd_kafka_DeleteRecords(admin->client.handle, &request, 1, options, admin->client.queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_DeleteRecords_destroy(request);
    rd_kafka_topic_partition_list_destroy(list);
}

void admin_list_ends(struct admin *admin, struct partition_offset *partitions, size_t count,
                     void (*callback)(void *context), void *context)
{
    if (!admin->ends)
        admin->ends = ends_new(admin->client.handle);
    ends_ask(admin->ends, partitions, count, callback, context);
}
