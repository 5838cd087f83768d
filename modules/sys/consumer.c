#include "io/consumer.h"

#include <librdkafka/rdkafka.h>

#include "base/log.h"
#include "sys/coordinator_client.h"

/* Prefetch is bounded by what waits in the queue plus one fetch from each broker. librdkafka's
 * kilobyte has 1,000 bytes. */
enum { PREFETCH_BYTES = 2048 * 1000, PREFETCH_RECORDS = 10000 };

static const char *const defaults[] = {
    "queued.max.messages.kbytes",
    "2048",
    "queued.min.messages",
    "10000",
    "fetch.max.bytes",
    "1048576",
    "max.partition.fetch.bytes",
    "524288",
    "fetch.queue.backoff.ms",
    "2",
    "fetch.wait.max.ms",
    "250",
    "session.timeout.ms",
    "10000",
    "heartbeat.interval.ms",
    "1000",
    "receive.message.max.bytes",
    "200000000",
    "topic.metadata.propagation.max.ms",
    "5000",
    NULL,
};

struct consumer {
    struct client client;
    struct coordinator_client coordinator;
    const struct consumer_events *events;
    void *context;
    GArray *headers;
    rd_kafka_topic_partition_list_t *paused;
    size_t question;       /* Counts calls of consumer_ask_committed. */
    GHashTable *logged_ms; /* When each topic's trouble was last logged. */

    /* What has come since the queue was last empty; see wake_fetchers. */
    rd_kafka_topic_partition_list_t *run;
    int64_t run_bytes;
    int64_t run_records;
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

static struct partition_offset *partitions_of(const rd_kafka_topic_partition_list_t *list)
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

static void discard(rd_kafka_error_t *error)
{
    if (error)
        rd_kafka_error_destroy(error);
}

static void forget_run(struct consumer *consumer)
{
    if (consumer->run->cnt > 0) {
        rd_kafka_topic_partition_list_destroy(consumer->run);
        consumer->run = rd_kafka_topic_partition_list_new(8);
    }
    consumer->run_bytes = consumer->run_records = 0;
}

/* Before 2.2, a fetcher that finds the queue full sleeps for a second, however soon it is emptied.
 * A seek wakes it. With the queue empty, a seek to where we stand loses nothing. */
static void wake_fetchers(struct consumer *consumer)
{
    bool was_full =
        consumer->run_bytes >= PREFETCH_BYTES || consumer->run_records >= PREFETCH_RECORDS;
    if (was_full && consumer->run->cnt > 0 && rd_kafka_version() < 0x02020000)
        discard(rd_kafka_seek_partitions(consumer->client.handle, consumer->run, 0));
    forget_run(consumer);
}

static void note_run(struct consumer *consumer, const struct record *record)
{
    rd_kafka_topic_partition_list_t *run = consumer->run;
    rd_kafka_topic_partition_t *entry = run->cnt > 0 ? &run->elems[run->cnt - 1] : NULL;
    if (!entry || entry->partition != record->partition || !slice_is(record->topic, entry->topic)) {
        rd_kafka_topic_partition_list_del(run, record->topic.data, (int32_t)record->partition);
        entry =
            rd_kafka_topic_partition_list_add(run, record->topic.data, (int32_t)record->partition);
    }
    entry->offset = record->offset + 1;
    consumer->run_bytes += (int64_t)(record->key.size + record->value.size);
    consumer->run_records++;
}

static void on_record(struct consumer *consumer, const rd_kafka_message_t *message)
{
    g_array_set_size(consumer->headers, 0);
    rd_kafka_headers_t *headers = NULL;
    if (rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        const char *name = NULL;
        const void *value = NULL;
        size_t size = 0;
        for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
            g_array_append_vals(consumer->headers,
                                &(struct header){ slice_of(name), { value, size } }, 1);
    }

    int64_t timestamp_ms = rd_kafka_message_timestamp(message, NULL);
    const struct record record = {
        .topic = slice_of(rd_kafka_topic_name(message->rkt)),
        .partition = message->partition,
        .offset = message->offset,
        .timestamp_ms = timestamp_ms < 0 ? ABSENT : timestamp_ms,
        .key = { message->key, message->key_len },
        .value = { message->payload, message->len },
        .headers = (struct header *)(void *)consumer->headers->data,
        .header_count = consumer->headers->len,
    };
    note_run(consumer, &record);
    consumer->events->record(consumer->context, &record);
}

static bool on_error(struct consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    rd_kafka_topic_partition_t *where = rd_kafka_event_topic_partition(event);
    if (!where)
        return false;

    bool is_end = code == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool is_missing =
        consumer->events->missing &&
        (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
         code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    if (is_end)
        consumer->events->end(
            consumer->context,
            &(struct partition_offset){ where->topic, where->partition, where->offset });
    else if (is_missing)
        consumer->events->missing(consumer->context, where->topic);
    rd_kafka_topic_partition_destroy(where);
    return is_end || is_missing;
}

static void on_rebalance(struct consumer *consumer, rd_kafka_event_t *event)
{
    if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        consumer->events->revoked(consumer->context,
                                  rd_kafka_assignment_lost(consumer->client.handle));
        return;
    }
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    g_autofree struct partition_offset *partitions = partitions_of(list);
    consumer->events->assigned(consumer->context, partitions, (size_t)list->cnt);
}

/* Each topic has its own turn in the log, so that one's trouble does not hide another's. */
static void log_topic_trouble(struct consumer *consumer, const char *action, const char *topic,
                              rd_kafka_resp_err_t code)
{
    g_autofree char *what = g_strdup_printf("%s topic %s", action, topic);
    int64_t *logged_ms = g_hash_table_lookup(consumer->logged_ms, what);
    if (!logged_ms) {
        logged_ms = g_new0(int64_t, 1);
        g_hash_table_insert(consumer->logged_ms, g_strdup(what), logged_ms);
    }
    if (log_is_due(logged_ms))
        log_warn("cannot %s: %s", what, rd_kafka_err2str(code));
}

/* librdkafka reports one partition's error as the request's. A topic that refuses a commit does not
 * fail it, unless all do: then nothing shows that the group still counts us as a member. */
static rd_kafka_resp_err_t commit_error(struct consumer *consumer, rd_kafka_event_t *event)
{
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    int refused = 0;
    for (int i = 0; list && i < list->cnt; i++) {
        rd_kafka_resp_err_t code = list->elems[i].err;
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
            code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
            log_topic_trouble(consumer, "commit the offsets of", list->elems[i].topic, code);
            refused++;
        } else if (code) {
            return code;
        }
    }
    return refused > 0 && refused < list->cnt ? RD_KAFKA_RESP_ERR_NO_ERROR
                                              : rd_kafka_event_error(event);
}

static void on_commit_done(struct consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = commit_error(consumer, event);
    enum commit_result result = !code ? COMMIT_DONE
                                : code == RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE
                                    ? COMMIT_TOO_LARGE
                                    : COMMIT_FAILED;
    consumer->events->commit_done(consumer->context, result, code ? rd_kafka_err2str(code) : NULL);
}

static void on_committed(struct consumer *consumer, rd_kafka_event_t *event)
{
    size_t count = 0;
    const rd_kafka_group_result_t **groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
        rd_kafka_event_ListConsumerGroupOffsets_result(event), &count);
    const rd_kafka_topic_partition_list_t *list =
        count > 0 ? rd_kafka_group_result_partitions(groups[0]) : NULL;
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (!code && count > 0)
        code = rd_kafka_error_code(rd_kafka_group_result_error(groups[0]));

    coordinator_client_end(&consumer->coordinator, code);
    if (GPOINTER_TO_SIZE(rd_kafka_event_opaque(event)) != consumer->question)
        return;
    if (code || !list) {
        consumer->events->committed(consumer->context, NULL, 0, rd_kafka_err2str(code));
        return;
    }
    g_autofree struct partition_offset *partitions = partitions_of(list);
    for (int i = 0; i < list->cnt; i++) {
        /* That a topic does not exist is an answer: it has no offset. */
        code = list->elems[i].err;
        if (code && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
            partitions[i].problem = rd_kafka_err2str(code);
            log_topic_trouble(consumer, "look up the offsets of", partitions[i].topic, code);
        }
    }
    consumer->events->committed(consumer->context, partitions, (size_t)list->cnt, NULL);
}

static void on_abandoned(void *context, const char *problem)
{
    struct consumer *consumer = context;
    consumer->events->committed(consumer->context, NULL, 0, problem);
}

static bool on_event(void *context, rd_kafka_event_t *event)
{
    struct consumer *consumer = context;
    rd_kafka_event_type_t type = rd_kafka_event_type(event);
    if (type == RD_KAFKA_EVENT_ERROR)
        return on_error(consumer, event);
    if (type == RD_KAFKA_EVENT_FETCH) {
        on_record(consumer, rd_kafka_event_message_next(event));
        return true;
    }

    consumer->events->batch_end(consumer->context);
    if (type == RD_KAFKA_EVENT_REBALANCE)
        on_rebalance(consumer, event);
    else if (type == RD_KAFKA_EVENT_OFFSET_COMMIT)
        on_commit_done(consumer, event);
    else if (type == RD_KAFKA_EVENT_LISTCONSUMERGROUPOFFSETS_RESULT)
        on_committed(consumer, event);
    return true;
}

static void on_batch_end(void *context, bool is_drained)
{
    struct consumer *consumer = context;
    /* First, so that the fetch overlaps the commit. A seek by the callback comes later and wins. */
    if (is_drained)
        wake_fetchers(consumer);
    consumer->events->batch_end(consumer->context);
}

struct consumer *consumer_open(const struct config *config, const struct consumer_events *events,
                               void *context, struct error *err)
{
    struct consumer *consumer = g_new(struct consumer, 1);
    *consumer = (struct consumer){
        .client = { .on_event = on_event, .on_batch_end = on_batch_end, .context = consumer },
        .coordinator = { .config = config,
                         .is_consumer = true,
                         .idle_ms = 1000,
                         .on_abandoned = on_abandoned,
                         .client = { .on_event = on_event, .context = consumer } },
        .events = events,
        .context = context,
        .headers = g_array_new(FALSE, FALSE, sizeof(struct header)),
        .logged_ms = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .paused = rd_kafka_topic_partition_list_new(8),
        .run = rd_kafka_topic_partition_list_new(8),
    };
    coordinator_client_init(&consumer->coordinator);
    if (client_open(&consumer->client, true, config, defaults, NULL, err) == 0)
        return consumer;
    consumer_close(consumer);
    return NULL;
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    /* A list holds on to the partitions that it was used with, so it goes first. */
    rd_kafka_topic_partition_list_destroy(consumer->run);
    rd_kafka_topic_partition_list_destroy(consumer->paused);
    coordinator_client_clear(&consumer->coordinator);
    client_close(&consumer->client);
    g_hash_table_unref(consumer->logged_ms);
    g_array_unref(consumer->headers);
    g_free(consumer);
}

void consumer_join(struct consumer *consumer, const struct config *config)
{
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(4);
    for (guint i = 0; i <= config->adoptions->len; i++) {
        const struct adopt_config *adoption = i > 0 ? config->adoptions->pdata[i - 1] : NULL;
        for (char **topic = adoption ? adoption->topics : config->topics; *topic; topic++)
            rd_kafka_topic_partition_list_add(topics, *topic, RD_KAFKA_PARTITION_UA);
    }
    rd_kafka_subscribe(consumer->client.handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
}

void consumer_accept(struct consumer *consumer, const struct partition_offset *starts, size_t count)
{
    rd_kafka_topic_partition_list_t *list = partition_list_new(starts, count);
    rd_kafka_assign(consumer->client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_give_up(struct consumer *consumer)
{
    /* A pause would outlive the assignment. */
    rd_kafka_resume_partitions(consumer->client.handle, consumer->paused);
    rd_kafka_topic_partition_list_destroy(consumer->paused);
    consumer->paused = rd_kafka_topic_partition_list_new(8);
    forget_run(consumer);
    rd_kafka_assign(consumer->client.handle, NULL);
}

void consumer_commit(struct consumer *consumer, const struct partition_offset *offsets,
                     size_t count)
{
    rd_kafka_topic_partition_list_t *list = partition_list_new(offsets, count);
    rd_kafka_commit_queue(consumer->client.handle, list, consumer->client.queue, NULL, NULL);
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_ask_committed(struct consumer *consumer, const struct partition_offset *partitions,
                            size_t count)
{
    const struct client *client = coordinator_client_begin(&consumer->coordinator);
    if (!client)
        return;

    rd_kafka_topic_partition_list_t *list = partition_list_new(partitions, count);
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(consumer->coordinator.config->group_id, list);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS);
    rd_kafka_AdminOptions_set_request_timeout(options, COORDINATOR_REQUEST_TIMEOUT_MS, NULL, 0);
    rd_kafka_AdminOptions_set_opaque(options, GSIZE_TO_POINTER(++consumer->question));
    rd_kafka_ListConsumerGroupOffsets(client->handle, &request, 1, options, client->queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_leave(struct consumer *consumer)
{
    discard(rd_kafka_consumer_close_queue(consumer->client.handle, consumer->client.queue));
}

bool consumer_has_left(const struct consumer *consumer)
{
    return rd_kafka_consumer_closed(consumer->client.handle);
}

char *consumer_member_id(const struct consumer *consumer)
{
    char *id = rd_kafka_memberid(consumer->client.handle);
    char *copy = g_strdup(id ? id : "");
    rd_kafka_mem_free(consumer->client.handle, id);
    return copy;
}

const char *consumer_fatal_error(const struct consumer *consumer)
{
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(consumer->client.handle, NULL, 0);
    return code ? rd_kafka_err2str(code) : NULL;
}

/* Returns a list of the one partition, which wake_fetchers must now leave alone. */
static rd_kafka_topic_partition_list_t *take_over(struct consumer *consumer,
                                                  const struct partition_offset *partition)
{
    rd_kafka_topic_partition_list_del(consumer->run, partition->topic, partition->partition);
    return partition_list_new(partition, 1);
}

void consumer_follow(struct consumer *consumer, const struct partition_offset *start)
{
    rd_kafka_topic_partition_list_t *list = take_over(consumer, start);
    discard(rd_kafka_incremental_assign(consumer->client.handle, list));
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_unfollow(struct consumer *consumer, const char *topic, int32_t partition)
{
    rd_kafka_topic_partition_list_t *list =
        take_over(consumer, &(struct partition_offset){ topic, partition });
    discard(rd_kafka_incremental_unassign(consumer->client.handle, list));
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_pause(struct consumer *consumer, const char *topic, int32_t partition)
{
    if (rd_kafka_topic_partition_list_find(consumer->paused, topic, partition))
        return;
    rd_kafka_topic_partition_list_add(consumer->paused, topic, partition);
    rd_kafka_topic_partition_list_t *list =
        take_over(consumer, &(struct partition_offset){ topic, partition });
    rd_kafka_pause_partitions(consumer->client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_seek(struct consumer *consumer, const struct partition_offset *start)
{
    rd_kafka_topic_partition_list_t *list = take_over(consumer, start);
    if (rd_kafka_topic_partition_list_del(consumer->paused, start->topic, start->partition))
        rd_kafka_resume_partitions(consumer->client.handle, list);
    discard(rd_kafka_seek_partitions(consumer->client.handle, list, 0));
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_watermarks(struct consumer *consumer, const char *topic, int32_t partition,
                         int64_t *low, int64_t *high)
{
    *low = *high = -1;
    rd_kafka_get_watermark_offsets(consumer->client.handle, topic, partition, low, high);
}

bool consumer_knows_partition(struct consumer *consumer, const char *topic, int32_t partition)
{
    /* Asking for metadata blocks before 2.3. Storing an offset looks in the metadata at hand, and
     * changes nothing for a partition that is not assigned. */
    rd_kafka_topic_t *handle = rd_kafka_topic_new(consumer->client.handle, topic, NULL);
    INVARIANT(handle);
    rd_kafka_resp_err_t code = rd_kafka_offset_store(handle, partition, 0);
    rd_kafka_topic_destroy(handle);
    return code != RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
}
