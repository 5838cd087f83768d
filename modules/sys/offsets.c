#include "sys/offsets.h"

#include "sys/coordinator_client.h"

enum { PART_OF_COMMIT = 0 };

/* A commit that is being repeated, topic by topic. */
struct commit_parts {
    int left;
    bool has_succeeded;
    rd_kafka_resp_err_t failure; /* One that is not a topic's own. */
};

struct offsets {
    const struct client *client;
    struct coordinator_client coordinator;
    const struct consumer_events *events;
    void *context;
    size_t question; /* The number of the latest. */
    size_t commit;   /* The same, while its partitions are ours. */
    struct commit_parts parts;
};

rd_kafka_topic_partition_list_t *partition_list_new(const struct partition_offset *partitions,
                                                    size_t count)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        const struct partition_offset *from = &partitions[i];
        rd_kafka_topic_partition_t *to =
            rd_kafka_topic_partition_list_add(list, from->topic, from->partition);
        to->offset = from->offset < 0 ? RD_KAFKA_OFFSET_BEGINNING : from->offset;
        if (from->metadata.data) {
            to->metadata = rd_kafka_mem_malloc(NULL, from->metadata.size);
            to->metadata_size = from->metadata.size;
            memcpy(to->metadata, from->metadata.data, from->metadata.size);
        }
    }
    return list;
}

struct partition_offset *partitions_of(const rd_kafka_topic_partition_list_t *list)
{
    struct partition_offset *partitions = g_new(struct partition_offset, list->cnt + 1);
    for (int i = 0; i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *from = &list->elems[i];
        partitions[i] = (struct partition_offset){ from->topic,
                                                   from->partition,
                                                   MAX(from->offset, -1),
                                                   { from->metadata, from->metadata_size } };
    }
    return partitions;
}

static bool is_about_topic(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

static void tell_commit(struct offsets *offsets, rd_kafka_resp_err_t code)
{
    enum commit_result result = !code ? COMMIT_DONE
                                : code == RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE
                                    ? COMMIT_TOO_LARGE
                                    : COMMIT_FAILED;
    offsets->events->commit_done(offsets->context, result, code ? client_explain(code) : NULL);
}

static void commit(struct offsets *offsets, const struct partition_offset *partitions, size_t count,
                   size_t number)
{
    rd_kafka_topic_partition_list_t *list = partition_list_new(partitions, count);
    rd_kafka_commit_queue(offsets->client->handle, list, offsets->client->queue, NULL,
                          GSIZE_TO_POINTER(number));
    rd_kafka_topic_partition_list_destroy(list);
}

/* librdkafka marks every partition with one topic's refusal. Only a commit for each topic tells
 * whose it was. */
static void commit_by_topic(struct offsets *offsets, rd_kafka_topic_partition_list_t *list)
{
    rd_kafka_topic_partition_list_sort(list, NULL, NULL);
    struct partition_offset *partitions = partitions_of(list);
    offsets->parts = (struct commit_parts){ 0 };
    for (int first = 0, end = 1; first < list->cnt; end++) {
        if (end < list->cnt && g_str_equal(partitions[end].topic, partitions[first].topic))
            continue;
        commit(offsets, partitions + first, (size_t)(end - first), PART_OF_COMMIT);
        offsets->parts.left++;
        first = end;
    }
    g_free(partitions);
}

/* Topics that refuse do not fail the commit, unless all do: then nothing shows that the group still
 * counts us as a member. */
static void on_part_done(struct offsets *offsets, const char *topic, rd_kafka_resp_err_t code)
{
    struct commit_parts *parts = &offsets->parts;
    if (is_about_topic(code))
        client_log_topic_trouble("commit the offsets of", topic, code);
    else if (code)
        parts->failure = code;
    else
        parts->has_succeeded = true;
    if (--parts->left == 0)
        tell_commit(offsets, parts->failure || parts->has_succeeded ? parts->failure : code);
}

void offsets_on_commit_done(struct offsets *offsets, rd_kafka_event_t *event)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    for (int i = 0; list && i < list->cnt; i++) {
        if (list->elems[i].err && (!code || is_about_topic(code)))
            code = list->elems[i].err;
    }
    /* Only the latest may be repeated, or it would overwrite a later one. */
    size_t number = GPOINTER_TO_SIZE(rd_kafka_event_opaque(event));
    if (number == PART_OF_COMMIT)
        on_part_done(offsets, list ? list->elems[0].topic : "", code);
    else if (list && is_about_topic(code) && number == offsets->commit && !offsets->parts.left)
        commit_by_topic(offsets, list);
    else
        tell_commit(offsets, code);
}

static void on_committed(struct offsets *offsets, rd_kafka_event_t *event)
{
    size_t count = 0;
    const rd_kafka_group_result_t **groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
        rd_kafka_event_ListConsumerGroupOffsets_result(event), &count);
    const rd_kafka_topic_partition_list_t *list =
        count > 0 ? rd_kafka_group_result_partitions(groups[0]) : NULL;
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (!code && count > 0)
        code = rd_kafka_error_code(rd_kafka_group_result_error(groups[0]));

    coordinator_client_end(&offsets->coordinator, code);
    if (GPOINTER_TO_SIZE(rd_kafka_event_opaque(event)) != offsets->question)
        return;
    if (code || !list) {
        offsets->events->committed(offsets->context, NULL, 0, client_explain(code));
        return;
    }
    g_autofree struct partition_offset *partitions = partitions_of(list);
    for (int i = 0; i < list->cnt; i++) {
        /* That a topic does not exist is an answer: it has no offset. */
        code = list->elems[i].err;
        if (code && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
            partitions[i].problem = client_explain(code);
            client_log_topic_trouble("look up the offsets of", partitions[i].topic, code);
        }
    }
    offsets->events->committed(offsets->context, partitions, (size_t)list->cnt, NULL);
}

static bool on_event(void *context, rd_kafka_event_t *event)
{
    struct offsets *offsets = context;
    if (rd_kafka_event_type(event) != RD_KAFKA_EVENT_LISTCONSUMERGROUPOFFSETS_RESULT)
        return false;
    offsets->events->batch_end(offsets->context);
    on_committed(offsets, event);
    return true;
}

static void on_abandoned(void *context, const char *problem)
{
    struct offsets *offsets = context;
    offsets->events->committed(offsets->context, NULL, 0, problem);
}

void offsets_commit(struct offsets *offsets, const struct partition_offset *partitions,
                    size_t count)
{
    commit(offsets, partitions, count, ++offsets->commit);
}

void offsets_ask(struct offsets *offsets, const struct partition_offset *partitions, size_t count)
{
    const struct client *client = coordinator_client_begin(&offsets->coordinator);
    if (!client)
        return;

    rd_kafka_topic_partition_list_t *list = partition_list_new(partitions, count);
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(offsets->coordinator.config->group_id, list);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS);
    rd_kafka_AdminOptions_set_request_timeout(options, COORDINATOR_REQUEST_TIMEOUT_MS, NULL, 0);
    rd_kafka_AdminOptions_set_opaque(options, GSIZE_TO_POINTER(++offsets->question));
    rd_kafka_ListConsumerGroupOffsets(client->handle, &request, 1, options, client->queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    rd_kafka_topic_partition_list_destroy(list);
}

void offsets_disown(struct offsets *offsets)
{
    offsets->commit++;
}

struct offsets *offsets_new(const struct client *client, const struct config *config,
                            const struct consumer_events *events, void *context)
{
    struct offsets *offsets = g_new(struct offsets, 1);
    *offsets = (struct offsets){
        .client = client,
        .coordinator = { .config = config,
                         .is_consumer = true,
                         .idle_ms = 1000,
                         .on_abandoned = on_abandoned,
                         .client = { .on_event = on_event, .context = offsets } },
        .events = events,
        .context = context,
    };
    coordinator_client_init(&offsets->coordinator);
    return offsets;
}

void offsets_free(struct offsets *offsets)
{
    coordinator_client_clear(&offsets->coordinator);
    g_free(offsets);
}
