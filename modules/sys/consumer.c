#include "io/consumer.h"

#include <inttypes.h>
#include <librdkafka/rdkafka.h>

#include "base/units.h"
#include "sys/offsets.h"
#include "sys/unpack.h"

/* A quarter of what may be prefetched; see wake_fetchers. */
enum { WAKE_BYTES = 512 * 1000, WAKE_RECORDS = 2500 };

/* What retryd adds to a record that it has read must not keep it from reading that back. */
enum { OWN_RECORD_ROOM_BYTES = 1 << 20 };

struct consumer {
    struct client client;
    const struct config *config;
    struct offsets *offsets;
    const struct consumer_events *events;
    void *context;
    struct unpacker *unpacker;
    int64_t used_bytes, used_records; /* Of which the unpacker has not heard yet. */
    GArray *headers;
    rd_kafka_topic_partition_list_t *paused;

    /* For wake_fetchers. */
    int64_t taken_bytes, taken_records;
    bool may_drop_records; /* Those that librdkafka drops from the queue are never counted. */
};

static void discard(rd_kafka_error_t *error)
{
    if (error)
        rd_kafka_error_destroy(error);
}

static char *property_of(rd_kafka_t *handle, const char *name)
{
    size_t size = 0;
    rd_kafka_conf_get(rd_kafka_conf(handle), name, NULL, &size);
    char *value = g_malloc0(size + 1);
    rd_kafka_conf_get(rd_kafka_conf(handle), name, value, &size);
    return value;
}

/* Before 2.2, a fetcher that finds the queue full sleeps for a second, however soon it is emptied.
 * Setting the credentials, to what they are, is the one call that wakes it and does nothing else.
 */
static void wake_fetchers(struct consumer *consumer)
{
    consumer->taken_bytes = consumer->taken_records = 0;
    if (rd_kafka_version() >= 0x02020000)
        return;
    char *user = property_of(consumer->client.handle, "sasl.username");
    char *password = property_of(consumer->client.handle, "sasl.password");
    discard(rd_kafka_sasl_set_credentials(consumer->client.handle, user, password));
    g_free(password);
    g_free(user);
}

static void on_record(struct consumer *consumer, const rd_kafka_message_t *message)
{
    g_array_set_size(consumer->headers, 0);
    rd_kafka_headers_t *headers = NULL;
    if (rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        const char *name = NULL;
        const void *value = NULL;
        size_t size = 0;
        for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++) {
            const struct header header = { slice_of(name), { value, size } };
            g_array_append_val(consumer->headers, header);
            consumer->used_bytes += (int64_t)(header.name.size + size);
        }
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
    consumer->used_bytes += (int64_t)(message->key_len + message->len);
    consumer->used_records++;
    consumer->taken_bytes += (int64_t)message->len;
    consumer->taken_records++;
    consumer->events->record(consumer->context, &record);
}

/* Two records of the largest size fit, and never more than the store can take. */
static int64_t unpacked_limit(const struct config *config)
{
    return MAX(MIN(config->max_unpacked_bytes, config->store_max_bytes / 4),
               2 * config->max_record_bytes);
}

/* Hands a batch that is too large over as it is, and goes on behind it. It stands at its last
 * offset, because reading may have started within it. */
static void pass_batch(struct consumer *consumer, const rd_kafka_topic_partition_t *where,
                       const struct refused_batch *batch)
{
    g_autofree char *limit = units_format_size(unpacked_limit(consumer->config));
    g_autofree char *problem = g_strdup_printf(
        "offsets %" PRId64 " to %" PRId64 " of %s [%d] unpack to more than %s, the limit of "
        "[retry] max_unpacked_size; the value is their compressed batch",
        batch->first_offset, batch->last_offset, where->topic, where->partition, limit);
    consumer_seek(consumer, &(struct partition_offset){ where->topic, where->partition,
                                                        batch->last_offset + 1 });
    consumer->events->record(
        consumer->context,
        &(struct record){
            .topic = slice_of(where->topic),
            .partition = where->partition,
            .offset = batch->last_offset,
            .timestamp_ms = batch->timestamp_ms < 0 ? ABSENT : batch->timestamp_ms,
            .value = { g_bytes_get_data(batch->bytes, NULL), g_bytes_get_size(batch->bytes) },
            .problem = problem,
        });
}

static bool on_error(struct consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    rd_kafka_topic_partition_t *where = rd_kafka_event_topic_partition(event);
    if (!where)
        return false;

    bool is_end = code == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool is_denied = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    bool is_missing =
        consumer->events->missing &&
        (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
         code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    struct refused_batch batch = { 0 };
    bool is_refused = code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION &&
                      unpacker_take_refusal(consumer->unpacker, where->offset,
                                            rd_kafka_event_error_string(event), &batch);
    if (batch.bytes)
        pass_batch(consumer, where, &batch);
    else if (is_end)
        consumer->events->end(
            consumer->context,
            &(struct partition_offset){ where->topic, where->partition, where->offset });
    else if (is_missing)
        consumer->events->missing(consumer->context, where->topic);
    else if (is_denied)
        client_log_topic_trouble("read", where->topic, code);
    g_bytes_unref(batch.bytes);
    rd_kafka_topic_partition_destroy(where);
    return is_end || is_missing || is_refused || is_denied;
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
        offsets_on_commit_done(consumer->offsets, event);
    return true;
}

static void on_batch_end(void *context, bool is_drained)
{
    struct consumer *consumer = context;
    unpacker_release(consumer->unpacker, consumer->used_records, consumer->used_bytes, is_drained);
    consumer->used_records = consumer->used_bytes = 0;

    /* A fetcher looks at the queue anew for each partition. If the queue got room meanwhile, it
     * might ask for the idle ones alone and wait out that fetch. So it is woken only between
     * batches. */
    if ((is_drained && consumer->may_drop_records) || consumer->taken_bytes >= WAKE_BYTES ||
        consumer->taken_records >= WAKE_RECORDS)
        wake_fetchers(consumer);
    consumer->may_drop_records &= !is_drained;
    consumer->events->batch_end(consumer->context);
}

static int open_client(struct consumer *consumer, const struct config *config, struct error *err)
{
    /* librdkafka looks for a zstd batch's size in steps of three times, up to this. */
    int64_t limit_bytes = unpacked_limit(config) + OWN_RECORD_ROOM_BYTES;
    g_autofree char *largest = g_strdup_printf("%" PRId64, MAX(3 * limit_bytes + MIB, 200 * MIB));
    const char *const defaults[][2] = {
        /* Prefetch is bounded by these two, plus one fetch from each broker. */
        { "queued.max.messages.kbytes", "2048" },
        { "queued.min.messages", "5000" },
        { "fetch.max.bytes", "1048576" },
        { "max.partition.fetch.bytes", "524288" },
        { "fetch.queue.backoff.ms", "2" },
        /* How long a batch waits that found no room to be unpacked. */
        { "fetch.error.backoff.ms", "100" },
        /* A seek, or a new partition, waits for the fetch under way. Less costs idle CPU time. */
        { "fetch.wait.max.ms", "400" },
        { "session.timeout.ms", "10000" },
        { "heartbeat.interval.ms", "1000" },
        { "receive.message.max.bytes", largest },
        { "topic.metadata.propagation.max.ms", "5000" },
        { NULL },
    };
    if (client_open(&consumer->client, true, config, (const char *const *)defaults, NULL, err) != 0)
        return -1;
    consumer->unpacker = unpacker_new(consumer->client.handle, limit_bytes);
    return 0;
}

struct consumer *consumer_open(const struct config *config, const struct consumer_events *events,
                               void *context, struct error *err)
{
    struct consumer *consumer = g_new(struct consumer, 1);
    *consumer = (struct consumer){
        .client = { .on_event = on_event, .on_batch_end = on_batch_end, .context = consumer },
        .config = config,
        .offsets = offsets_new(&consumer->client, config, events, context),
        .events = events,
        .context = context,
        .headers = g_array_new(FALSE, FALSE, sizeof(struct header)),
        .paused = rd_kafka_topic_partition_list_new(8),
    };
    if (open_client(consumer, config, err) == 0)
        return consumer;
    consumer_close(consumer);
    return NULL;
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    /* A list holds on to the partitions that it was used with, so it goes first. */
    rd_kafka_topic_partition_list_destroy(consumer->paused);
    offsets_free(consumer->offsets);
    client_close(&consumer->client);
    unpacker_free(consumer->unpacker);
    g_array_unref(consumer->headers);
    g_free(consumer);
}

void consumer_join(struct consumer *consumer, const struct config *config)
{
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(4);
    for (const char **topic = config->sources; *topic; topic++)
        rd_kafka_topic_partition_list_add(topics, *topic, RD_KAFKA_PARTITION_UA);
    unpacker_set_limit(consumer->unpacker, unpacked_limit(config));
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
    consumer->may_drop_records = true;
    offsets_disown(consumer->offsets);
    rd_kafka_assign(consumer->client.handle, NULL);
}

void consumer_commit(struct consumer *consumer, const struct partition_offset *offsets,
                     size_t count)
{
    offsets_commit(consumer->offsets, offsets, count);
}

void consumer_ask_committed(struct consumer *consumer, const struct partition_offset *partitions,
                            size_t count)
{
    offsets_ask(consumer->offsets, partitions, count);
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
    return code ? client_explain(code) : NULL;
}

/* Returns a list of the one partition, whose records in the queue are about to be outdated. */
static rd_kafka_topic_partition_list_t *outdate(struct consumer *consumer,
                                                const struct partition_offset *partition)
{
    consumer->may_drop_records = true;
    return partition_list_new(partition, 1);
}

void consumer_follow(struct consumer *consumer, const struct partition_offset *start)
{
    rd_kafka_topic_partition_list_t *list = outdate(consumer, start);
    discard(rd_kafka_incremental_assign(consumer->client.handle, list));
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_unfollow(struct consumer *consumer, const char *topic, int32_t partition)
{
    rd_kafka_topic_partition_list_t *list =
        outdate(consumer, &(struct partition_offset){ topic, partition });
    discard(rd_kafka_incremental_unassign(consumer->client.handle, list));
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_pause(struct consumer *consumer, const char *topic, int32_t partition)
{
    if (rd_kafka_topic_partition_list_find(consumer->paused, topic, partition))
        return;
    rd_kafka_topic_partition_list_add(consumer->paused, topic, partition);
    rd_kafka_topic_partition_list_t *list =
        outdate(consumer, &(struct partition_offset){ topic, partition });
    rd_kafka_pause_partitions(consumer->client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

void consumer_seek(struct consumer *consumer, const struct partition_offset *start)
{
    rd_kafka_topic_partition_list_t *list = outdate(consumer, start);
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
