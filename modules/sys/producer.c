#include "io/producer.h"

#include <librdkafka/rdkafka.h>

#include "base/log.h"
#include "base/topic_name.h"
#include "io/loop.h"
#include "sys/client.h"
#include "sys/disposal.h"

enum { TOPIC_HANDLES_MAX = 10000, METADATA_WAIT_MS = 2500, METADATA_LIFE_MS = 60000 };
enum { ALONE_IDLE_MS = 30000, HUGE_BYTES = 8 << 20 };

/* librdkafka 2.5 and later: another record of the batch was invalid. */
enum { ERR_INVALID_DIFFERENT_RECORD = -138 };

/* The broker judges sizes, and the callers bound the queue, so librdkafka's own limits are wide.
 * Idempotence is left to the user: with it librdkafka has one batch in flight for each partition,
 * and its broker thread spins while others wait behind that. A broker serves one request of a
 * connection at a time, so with few in flight the batches grow as it slows. */
static const char *const defaults[] = {
    "message.max.bytes",
    "200000000",
    "queue.buffering.max.messages",
    "1000000",
    "message.timeout.ms",
    "120000",
    "topic.metadata.propagation.max.ms",
    "5000",
    "max.in.flight",
    "5",
    "linger.ms",
    "1",
    "batch.size",
    "262144",
    NULL,
};

/* A broker's refusal fails a whole batch, so a refused record is tried again by itself. It may have
 * fitted its topic only when compressed, and some services refuse some codecs. */
enum way { BATCHED, ALONE_PLAIN, ALONE_GZIP, ALONE_ZSTD, WAYS };

static const char *const codecs[WAYS] = { NULL, "none", "gzip", "zstd" };

/* What to try after each way; WAYS: nothing. Not every reader of a topic knows zstd, so that comes
 * last. But a broker may answer a huge request by hanging up, so such a record is squeezed first.
 */
static const enum way next_way[WAYS] = { ALONE_PLAIN, ALONE_GZIP, ALONE_ZSTD, WAYS };
static const enum way next_way_if_huge[WAYS] = { ALONE_ZSTD, WAYS, ALONE_PLAIN, ALONE_GZIP };

/* The handle for one way. It is opened on first use, and again after a fatal error. */
struct sender {
    struct client client;
    struct producer *producer;
    GHashTable *topics; /* struct topic, by name. */
    GQueue on_way;      /* Of struct pending_send, by its link. */
    struct task idle;
};

struct topic {
    rd_kafka_topic_t *handle;
    int64_t asked_ms; /* When its partitions were last asked for, or 0. */
};

struct producer {
    const struct config *config;
    struct sender senders[WAYS];
    GQueue unsent; /* Of struct pending_send, by its link: failed, and not yet told. */
    struct task chores;
    bool is_closing;
};

static bool is_too_large(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

static bool is_codec_refused(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE ||
           code == RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
}

static enum send_result classify(rd_kafka_resp_err_t code)
{
    if (is_too_large(code) || is_codec_refused(code))
        return SEND_REFUSED;
    switch ((int)code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        return SEND_DONE;
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        return SEND_NO_TOPIC;
    case ERR_INVALID_DIFFERENT_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        return SEND_REFUSED;
    default:
        return SEND_FAILED;
    }
}

static void fill_result(struct pending_send *send, rd_kafka_resp_err_t code)
{
    send->result = classify(code);
    send->problem = client_explain(code);
    send->is_declined = code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION;
}

static void fail_later(struct producer *producer, struct pending_send *send,
                       rd_kafka_resp_err_t code)
{
    fill_result(send, code);
    g_queue_push_tail_link(&producer->unsent, &send->link);
    task_soon(&producer->chores);
}

static struct sender *next_sender(struct sender *sender, const struct record *record)
{
    struct sender *senders = sender->producer->senders;
    bool is_huge = record->key.size + record->value.size > HUGE_BYTES;
    enum way way = (is_huge ? next_way_if_huge : next_way)[sender - senders];
    return way < WAYS ? &senders[way] : NULL;
}

static void destroy_topic(void *topic)
{
    rd_kafka_topic_destroy(((struct topic *)topic)->handle);
    g_free(topic);
}

static bool on_event(void *context, rd_kafka_event_t *event);

static void on_batch_end(void *context, bool is_drained)
{
    struct sender *sender = context;
    if (rd_kafka_fatal_error(sender->client.handle, NULL, 0))
        task_soon(&sender->producer->chores);
}

static int sender_open(struct sender *sender, struct error *err)
{
    /* A high level leaves room for retryd's headers, whatever level the source had. */
    const char *codec = codecs[sender - sender->producer->senders];
    const char *const alone[] = {
        "batch.num.messages",
        "1",
        "linger.ms",
        "0",
        "enable.idempotence",
        "false",
        "compression.type",
        codec,
        "compression.level",
        "9",
        NULL,
    };
    sender->client =
        (struct client){ .on_event = on_event, .on_batch_end = on_batch_end, .context = sender };
    if (client_open(&sender->client, false, sender->producer->config, defaults,
                    codec ? alone : NULL, err) != 0)
        return -1;
    sender->topics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_topic);
    return 0;
}

/* Does not wait for librdkafka's threads. What they have not reported yet has failed. */
static void sender_close(struct sender *sender)
{
    if (!sender->client.handle)
        return;
    task_stop(&sender->idle);
    rd_kafka_purge(sender->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                              RD_KAFKA_PURGE_F_NON_BLOCKING);
    sender->producer->is_closing = true;
    for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(sender->client.queue, 0));) {
        on_event(sender, event);
        rd_kafka_event_destroy(event);
    }
    for (GList *link; (link = g_queue_pop_head_link(&sender->on_way));) {
        struct pending_send *send = link->data;
        fill_result(send, RD_KAFKA_RESP_ERR__PURGE_INFLIGHT);
        send->done(send);
    }
    sender->producer->is_closing = false;
    g_hash_table_unref(sender->topics);
    client_retire(&sender->client);
}

static void close_if_idle(void *context)
{
    struct sender *sender = context;
    if (sender->on_way.length > 0)
        task_after(&sender->idle, ALONE_IDLE_MS);
    else
        sender_close(sender);
}

static struct topic *topic_handle(struct sender *sender, struct slice topic)
{
    struct error err;
    if (!sender->client.handle && sender_open(sender, &err) != 0) {
        log_error("cannot start a producer: %s", err.text);
        return NULL;
    }

    INVARIANT(topic.size <= TOPIC_NAME_MAX);
    char name[TOPIC_NAME_MAX + 1];
    *(char *)mempcpy(name, topic.data, topic.size) = '\0';
    struct topic *known = g_hash_table_lookup(sender->topics, name);
    if (known)
        return known;

    if (g_hash_table_size(sender->topics) >= TOPIC_HANDLES_MAX)
        g_hash_table_remove_all(sender->topics);
    rd_kafka_topic_t *handle = rd_kafka_topic_new(sender->client.handle, name, NULL);
    if (!handle)
        return NULL;
    known = g_memdup2(&(struct topic){ handle }, sizeof *known);
    g_hash_table_insert(sender->topics, g_strdup(name), known);
    return known;
}

/* librdkafka learns of added partitions only every ten seconds. So before a partition counts as
 * gone, the broker is asked, without waiting here, and is given time to answer. */
static bool has_fresh_partitions(struct sender *sender, struct topic *topic)
{
    int64_t now_ms = clock_steady_ms();
    if (topic->asked_ms == 0 || now_ms - topic->asked_ms > METADATA_LIFE_MS) {
        topic->asked_ms = now_ms;
        const struct rd_kafka_metadata *metadata = NULL;
        if (!rd_kafka_metadata(sender->client.handle, 0, topic->handle, &metadata, 0))
            rd_kafka_metadata_destroy(metadata);
    }
    return now_ms - topic->asked_ms >= METADATA_WAIT_MS;
}

static rd_kafka_resp_err_t produce(struct sender *sender, rd_kafka_topic_t *topic,
                                   int32_t partition, const struct record *record,
                                   rd_kafka_headers_t *headers, struct pending_send *send)
{
    return rd_kafka_producev(sender->client.handle, RD_KAFKA_V_RKT(topic),
                             RD_KAFKA_V_PARTITION(partition),
                             RD_KAFKA_V_TIMESTAMP(MAX(record->timestamp_ms, 0)), /* 0: now. */
                             RD_KAFKA_V_KEY(record->key.data, record->key.size),
                             RD_KAFKA_V_VALUE((void *)record->value.data, record->value.size),
                             RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                             RD_KAFKA_V_OPAQUE(send), RD_KAFKA_V_END);
}

/* Takes over the headers, and ignores the record's own. */
static void send_with(struct sender *sender, const struct record *record,
                      rd_kafka_headers_t *headers, struct pending_send *send)
{
    struct producer *producer = sender->producer;
    rd_kafka_resp_err_t code =
        producer->is_closing ? RD_KAFKA_RESP_ERR__DESTROY : RD_KAFKA_RESP_ERR__STATE;
    struct topic *topic = producer->is_closing ? NULL : topic_handle(sender, record->topic);
    if (topic) {
        int32_t partition = (int32_t)MAX(record->partition, RD_KAFKA_PARTITION_UA);
        code = produce(sender, topic->handle, partition, record, headers, send);
        if (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION && has_fresh_partitions(sender, topic))
            code = produce(sender, topic->handle, RD_KAFKA_PARTITION_UA, record, headers, send);
    }
    if (code) {
        if (headers)
            rd_kafka_headers_destroy(headers);
        fail_later(producer, send, code);
        return;
    }
    g_queue_push_tail_link(&sender->on_way, &send->link);
    if (sender != &producer->senders[BATCHED])
        task_after(&sender->idle, ALONE_IDLE_MS);
}

/* Who should try a record again that has come back with this error, or NULL. */
static struct sender *second_sender(struct sender *sender, const struct record *record,
                                    rd_kafka_resp_err_t code)
{
    bool may_be_anothers =
        sender == &sender->producer->senders[BATCHED] &&
        (classify(code) == SEND_REFUSED || code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION) &&
        code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    return may_be_anothers || is_too_large(code) || is_codec_refused(code)
               ? next_sender(sender, record)
               : NULL;
}

static void on_report(struct sender *sender, rd_kafka_message_t *message)
{
    struct pending_send *send = message->_private;
    g_queue_unlink(&sender->on_way, &send->link);

    /* An idempotent librdkafka calls a failed batch delivered if the next one succeeds. That is
     * wrong on a log that has not seen the producer yet. Such a report has no offset. */
    bool is_presumed = !message->err && message->offset < 0;
    /* That it is too large says more than that a codec was refused which might have helped. */
    if (!is_codec_refused(message->err) || send->result != SEND_REFUSED)
        fill_result(send, is_presumed ? RD_KAFKA_RESP_ERR__NO_OFFSET : message->err);

    rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
    struct record record = {
        .partition = send->partition,
        .timestamp_ms = rd_kafka_message_timestamp(message, &type),
        .key = { message->key, message->key_len },
        .value = { message->payload, message->len },
    };
    struct sender *again = message->err ? second_sender(sender, &record, message->err) : NULL;
    if (message->err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION &&
        send->partition != RD_KAFKA_PARTITION_UA) {
        record.partition = send->partition = RD_KAFKA_PARTITION_UA;
        again = sender;
    }
    if (again) {
        record.topic = slice_of(rd_kafka_topic_name(message->rkt));
        rd_kafka_headers_t *headers = NULL;
        rd_kafka_message_detach_headers(message, &headers);
        send_with(again, &record, headers, send);
        return;
    }
    send->partition = message->partition;
    send->offset = message->offset;
    send->append_time_ms =
        type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? record.timestamp_ms : ABSENT;
    send->done(send);
}

static bool on_event(void *context, rd_kafka_event_t *event)
{
    if (rd_kafka_event_type(event) != RD_KAFKA_EVENT_DR)
        return false;
    for (const rd_kafka_message_t *message; (message = rd_kafka_event_message_next(event));)
        on_report(context, (rd_kafka_message_t *)message);
    return true;
}

static void report_unsent(struct producer *producer)
{
    for (guint left = producer->unsent.length; left > 0; left--) {
        struct pending_send *send = g_queue_pop_head_link(&producer->unsent)->data;
        send->done(send);
    }
}

static void do_chores(void *context)
{
    struct producer *producer = context;
    char problem[512];
    rd_kafka_t *handle = producer->senders[BATCHED].client.handle;
    if (handle && rd_kafka_fatal_error(handle, problem, sizeof problem)) {
        log_warn("replacing the producer, which has failed for good: %s", problem);
        sender_close(&producer->senders[BATCHED]);
    }
    report_unsent(producer);
}

struct producer *producer_open(const struct config *config, struct error *err)
{
    struct producer *producer = g_new0(struct producer, 1);
    producer->config = config;
    task_init(&producer->chores, do_chores, producer);
    for (enum way way = 0; way < WAYS; way++) {
        producer->senders[way].producer = producer;
        task_init(&producer->senders[way].idle, close_if_idle, &producer->senders[way]);
    }
    if (sender_open(&producer->senders[BATCHED], err) == 0)
        return producer;
    g_free(producer);
    return NULL;
}

void producer_abandon(struct producer *producer)
{
    /* A purge alone would leave gaps in the sequence numbers. */
    for (enum way way = 0; way < WAYS; way++)
        sender_close(&producer->senders[way]);
}

void producer_close(struct producer *producer)
{
    if (!producer)
        return;
    producer_abandon(producer);
    producer->is_closing = true;
    while (producer->unsent.length > 0)
        report_unsent(producer);
    task_stop(&producer->chores);
    disposal_finish();
    g_free(producer);
}

void producer_send(struct producer *producer, const struct record *record, bool alone,
                   struct pending_send *send)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(record->header_count);
    for (size_t i = 0; i < record->header_count; i++) {
        const struct header *header = &record->headers[i];
        rd_kafka_header_add(headers, slice_data(header->name), (ssize_t)header->name.size,
                            header->value.data, (ssize_t)header->value.size);
    }
    /* Until the broker answers, this is the partition that was asked for. */
    send->partition = (int32_t)MAX(record->partition, RD_KAFKA_PARTITION_UA);
    send->result = SEND_FAILED;
    send->link = (GList){ .data = send };
    struct sender *sender = &producer->senders[BATCHED];
    bool is_alone = alone || record->key.size + record->value.size > HUGE_BYTES;
    send_with(is_alone ? next_sender(sender, record) : sender, record, headers, send);
}

void producer_prepare(struct producer *producer, const char *topic)
{
    topic_handle(&producer->senders[BATCHED], slice_of(topic));
}
