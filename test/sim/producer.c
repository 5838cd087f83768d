/* io/producer.h, as librdkafka without idempotence: a request whose answer is lost is sent again,
 * after later ones, until the record's time is up. */
#include "producer.h"

#include "brokers.h"
#include "io/producer.h"
#include "timeline.h"

enum { TIMEOUT_MS = 120000, PROPAGATION_MS = 5000, STALE_MS = 2000, RETRY_MS = 100 };

struct message {
    struct record record;
    struct pending_send *send; /* NULL once it has been told. */
    enum { QUEUED, SENT, ANSWERED } state;
    int64_t queued_us, not_before_us;
    struct partition *partition;
    struct pending_send answer;
};

struct request {
    struct producer *producer;
    int broker;
    GPtrArray *messages;
};

struct producer {
    struct host *host;
    GPtrArray *messages;
    struct timer pump;
    int64_t busy_until_us[BROKERS]; /* A connection keeps its requests in order. */
    const char *missing;            /* A topic that it takes to be missing, until it looks again. */
    int64_t missing_until_us;
    bool is_closed, is_purging, has_failed;
};

static GPtrArray *producers;
static int requests_on_the_wire;

void producers_begin(void)
{
    producers = keep_list();
    requests_on_the_wire = 0;
}

static void answer(struct message *message, enum send_result result, const char *problem)
{
    message->state = ANSWERED;
    message->answer = (struct pending_send){ NULL, result, problem, -1, -1, ABSENT };
}

static void append(struct message *message, const struct host *writer)
{
    const struct topic *topic = message->partition->topic;
    const struct record *record = &message->record;
    size_t size = record->key.size + record->value.size;
    for (size_t i = 0; i < record->header_count; i++)
        size += record->headers[i].name.size + record->headers[i].value.size;
    if ((int64_t)size > topic->max_record_bytes || (topic->is_compacted && !record->key.data)) {
        answer(message, SEND_REFUSED, "Broker: the record is too large, or has no key");
        return;
    }
    if (g_strcmp0(topic->name, brokers.forbidden) == 0) {
        answer(message, SEND_REFUSED, "Broker: Topic authorization failed");
        return;
    }
    record = &partition_append(message->partition, record)->record;
    brokers.on_written(record, writer);
    answer(message, SEND_DONE, "Success");
    message->answer.partition = (int32_t)record->partition;
    message->answer.offset = record->offset;
    message->answer.append_time_ms = topic->has_append_time ? record->timestamp_ms : ABSENT;
}

static void arrive(void *context)
{
    const struct request *request = context;
    struct producer *producer = request->producer;
    bool is_heard = hears(producer->host, request->broker) && !(brokers.loses_acks && one_in(3));
    int64_t back_us = latency_us();
    requests_on_the_wire--;
    for (guint i = 0; i < request->messages->len; i++) {
        struct message *message = request->messages->pdata[i];
        bool is_taken = reaches(producer->host, request->broker) &&
                        !message->partition->topic->is_deleted &&
                        message->partition->leader == request->broker;
        if (is_taken)
            append(message, producer->host);
        message->not_before_us = world.now_us + back_us;
        if (!is_taken || !is_heard) {
            message->state = QUEUED;
            message->not_before_us += MS(RETRY_MS);
        }
    }
    if (!producer->is_closed)
        timer_hasten(&producer->pump, back_us);
}

/* Finds its partition. If there is none, it waits or is answered. */
static struct partition *route(struct producer *producer, struct message *message)
{
    const struct record *record = &message->record;
    struct topic *topic = topic_find(record->topic.data);
    bool is_stale =
        world.now_us < producer->missing_until_us && slice_is(record->topic, producer->missing);
    if (is_stale || (!topic && world.now_us - message->queued_us > MS(PROPAGATION_MS))) {
        if (!topic) {
            producer->missing = record->topic.data;
            producer->missing_until_us = world.now_us + MS(STALE_MS);
        }
        answer(message, SEND_NO_TOPIC, "Broker: Unknown topic or partition");
        return NULL;
    }
    if (!topic)
        return NULL;
    if (record->partition >= 0 && record->partition < topic->count)
        return &topic->partitions[record->partition];
    uint64_t pick = record->key.data ? slice_crc32(0, record->key) : chance();
    return &topic->partitions[pick % (uint64_t)topic->count];
}

static void transmit(struct producer *producer, struct message *message, struct request **requests)
{
    message->partition = route(producer, message);
    if (message->state != QUEUED)
        return;
    if (world.now_us - message->queued_us > MS(TIMEOUT_MS)) {
        answer(message, SEND_FAILED, "Local: Message timed out");
        return;
    }
    if (!message->partition || !reaches(producer->host, message->partition->leader)) {
        message->not_before_us = (world.now_us / MS(RETRY_MS) + 2) * MS(RETRY_MS);
        return;
    }

    int broker = message->partition->leader;
    if (!requests[broker]) {
        if (!takes_effect())
            return;
        requests[broker] = keep(sizeof(struct request));
        *requests[broker] = (struct request){ producer, broker, keep_list() };
        int64_t *busy_until_us = &producer->busy_until_us[broker];
        *busy_until_us = MAX(*busy_until_us, world.now_us + latency_us());
        later(*busy_until_us - world.now_us, arrive, requests[broker]);
        requests_on_the_wire++;
    }
    message->state = SENT;
    g_ptr_array_add(requests[broker]->messages, message);
}

static void tell(struct message *message, struct pending_send result)
{
    struct pending_send *send = g_steal_pointer(&message->send);
    result.done = send->done;
    *send = result;
    send->done(send);
}

static void purge(struct producer *producer)
{
    g_autoptr(GPtrArray) purged = g_ptr_array_copy(producer->messages, NULL, NULL);
    g_ptr_array_set_size(producer->messages, 0);
    producer->is_purging = true;
    for (guint i = 0; i < purged->len; i++) {
        struct message *message = purged->pdata[i];
        bool is_back = message->state == ANSWERED && message->not_before_us <= world.now_us;
        tell(message,
             is_back ? message->answer
                     : (struct pending_send){ NULL, SEND_FAILED, "Local: Purged", -1, -1, ABSENT });
    }
    producer->is_purging = producer->has_failed = false;
}

static void pump(void *context)
{
    struct producer *producer = context;
    if (producer->has_failed)
        purge(producer);

    struct request *requests[BROKERS] = { NULL };
    g_autoptr(GPtrArray) answered = g_ptr_array_new();
    GPtrArray *messages = producer->messages;
    guint left = 0;
    for (guint i = 0; i < messages->len; i++) {
        struct message *message = messages->pdata[i];
        if (message->state == QUEUED && message->not_before_us <= world.now_us)
            transmit(producer, message, requests);
        if (message->state == ANSWERED && message->not_before_us <= world.now_us) {
            g_ptr_array_add(answered, message);
            continue;
        }
        messages->pdata[left++] = message;
        if (message->state != SENT)
            timer_hasten(&producer->pump, message->not_before_us - world.now_us);
    }
    g_ptr_array_set_size(messages, (gint)left);
    for (guint i = 0; i < answered->len; i++)
        tell(answered->pdata[i], ((struct message *)answered->pdata[i])->answer);
}

struct producer *producer_open(const struct config *config, struct error *err)
{
    struct producer *producer = keep(sizeof *producer);
    *producer = (struct producer){ world.host, keep_list(), { pump, producer, world.host } };
    g_ptr_array_add(producers, producer);
    return producer;
}

void producer_close(struct producer *producer)
{
    if (!producer)
        return;
    while (producer->messages->len > 0)
        purge(producer);
    producer->is_closed = true;
    timer_stop(&producer->pump);
    g_ptr_array_remove(producers, producer);
}

void producer_send(struct producer *producer, const struct record *record, bool alone,
                   struct pending_send *send)
{
    INVARIANT(!producer->is_closed);
    struct message *message = keep(sizeof *message);
    *message = (struct message){ keep_record(record), send, QUEUED, world.now_us };
    if (record->timestamp_ms <= 0)
        message->record.timestamp_ms = wall_ms() + producer->host->clock_step_ms;
    if (producer->is_purging)
        answer(message, SEND_FAILED, "Local: Erroneous state");
    else if (!producer->host->is_dead)
        brokers.on_sent(&message->record);
    g_ptr_array_add(producer->messages, message);
    timer_hasten(&producer->pump, MS(1));
}

void producer_abandon(struct producer *producer)
{
    purge(producer);
}

void producer_prepare(struct producer *producer, const char *topic)
{
}

void producers_fail(const struct host *host)
{
    for (guint i = 0; i < producers->len; i++) {
        struct producer *producer = producers->pdata[i];
        producer->has_failed |= producer->host == host;
    }
}

bool producers_are_idle(void)
{
    for (guint i = 0; i < producers->len; i++) {
        if (((struct producer *)producers->pdata[i])->messages->len > 0)
            return false;
    }
    return requests_on_the_wire == 0;
}
