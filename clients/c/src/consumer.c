/* The ready loop: starts the consumer, serves its events and closes it. */
#include "dispatch.h"
#include "pairing.h"
#include "topics.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SLICE_EVENTS = 256,
    SLICE_MS = 20,
    /* Pausing throws away what was prefetched, so a full publisher first gets a moment. */
    FULL_GRACE_MS = 250,
    DRAIN_TIMEOUT_MS = 10000,
    COMMIT_TIMEOUT_MS = 5000,
    RECEIPT_TIMEOUT_MS = 500,
    LEAVE_TIMEOUT_MS = 4000,
    DESTROY_TIMEOUT_MS = 2000,
};

struct retryd_consumer {
    retryd_publisher *publisher;
    retryd_config *config; /* The publisher's. */
    struct retryd_kafka kafka;
    struct retryd_assignment assignment;
    struct retryd_pairing pairing;
    struct retryd_dispatcher dispatcher;
    bool is_waiting_next; /* Events and waiting arrivals take turns. */

    bool lacks_own_topic;                       /* For one source or more. */
    char compacted_topic[RETRYD_TOPIC_MAX + 1]; /* One of them, if there is any. */

    int64_t full_since_ms; /* -1 while the publisher has room. */
    int64_t drain_by_ms;   /* INT64_MAX until closing. */
    atomic_bool is_stopped;
    retryd_error failure; /* Empty until the consumer cannot go on. */
};

static int64_t now_ms(void)
{
    return retryd_clock_ms(CLOCK_MONOTONIC);
}

static bool has_failed(const retryd_consumer *consumer)
{
    return consumer->failure.text[0] != '\0';
}

/* Once false it stays so. Records are then dropped, so no position may move any more. */
static bool is_reading(const retryd_consumer *consumer)
{
    return !consumer->is_stopped && !has_failed(consumer);
}

static void on_partition_end(retryd_consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_topic_partition_t *end = rd_kafka_event_topic_partition(event);
    if (!end)
        return;
    if (is_reading(consumer))
        retryd_dispatch_end(&consumer->dispatcher, end);
    rd_kafka_topic_partition_destroy(end);
}

/* Returns whether this was an error about an own topic that needs no log line. */
static bool on_own_topic_error(retryd_consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    bool is_destination = retryd_config_destination(consumer->config, true) == RETRYD_OWN_TOPIC;
    if (code != (is_destination ? RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
                                : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART))
        return false;

    /* An error about a partition has its topic; one about the subscription only names it. */
    rd_kafka_topic_partition_t *place = rd_kafka_event_topic_partition(event);
    const char *text = place ? place->topic : rd_kafka_event_error_string(event);
    const char *own = NULL;
    for (size_t i = 0; i < consumer->dispatcher.topic_count && !own; i++) {
        if (strstr(text, rd_kafka_topic_name(consumer->dispatcher.topics[i].own)))
            own = rd_kafka_topic_name(consumer->dispatcher.topics[i].own);
    }
    if (place)
        rd_kafka_topic_partition_destroy(place);
    if (own && is_destination)
        retryd_error_set(&consumer->failure, "retries would expire unread: grant Read on %s", own);
    return own != NULL;
}

static void on_error(retryd_consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        on_partition_end(consumer, event);
    else if (code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || code == RD_KAFKA_RESP_ERR__FATAL ||
             rd_kafka_event_error_is_fatal(event))
        retryd_error_set(&consumer->failure, "consume: %s", rd_kafka_event_error_string(event));
    else if (!on_own_topic_error(consumer, event))
        retryd_kafka_log_event(consumer->config, event);
}

static void on_rebalance(retryd_consumer *consumer, rd_kafka_event_t *event)
{
    int64_t by_ms = now_ms() + DRAIN_TIMEOUT_MS;
    if (by_ms > consumer->drain_by_ms)
        by_ms = consumer->drain_by_ms;
    retryd_pairing_end(&consumer->pairing);
    if (consumer->config->is_ordered &&
        rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
        retryd_pairing_begin(&consumer->pairing, rd_kafka_event_topic_partition_list(event));
    else
        retryd_assignment_rebalance(&consumer->assignment, event, by_ms, &consumer->failure);
}

/* Takes one event, if there is one, and returns its type. */
static rd_kafka_event_type_t serve_event(retryd_consumer *consumer)
{
    rd_kafka_event_t *event = rd_kafka_queue_poll(consumer->kafka.queue, 0);
    rd_kafka_event_type_t type = rd_kafka_event_type(event);
    switch (type) {
    case RD_KAFKA_EVENT_NONE:
        break;
    case RD_KAFKA_EVENT_FETCH:
        if (!is_reading(consumer))
            break;
        retryd_dispatch_record(&consumer->dispatcher, event);
        return type;
    case RD_KAFKA_EVENT_REBALANCE:
        on_rebalance(consumer, event);
        break;
    case RD_KAFKA_EVENT_OFFSET_COMMIT:
        retryd_assignment_committed(&consumer->assignment, event, &consumer->failure);
        break;
    case RD_KAFKA_EVENT_LISTCONSUMERGROUPOFFSETS_RESULT:
        retryd_pairing_loaded(&consumer->pairing, event, &consumer->failure);
        break;
    case RD_KAFKA_EVENT_CREATEPARTITIONS_RESULT:
        retryd_pairing_grown(&consumer->pairing, event);
        break;
    case RD_KAFKA_EVENT_ERROR:
        on_error(consumer, event);
        break;
    default:
        retryd_kafka_log_event(consumer->config, event);
    }
    rd_kafka_event_destroy(event);
    return type;
}

/* While paused, polling brings no records, and keeps our place in the group. */
static bool serve_records(retryd_consumer *consumer, bool is_paused, int64_t start_ms)
{
    bool worked = false, has_events = true, has_waiting = !is_paused;
    for (int i = 0; i < SLICE_EVENTS && (has_events || has_waiting); i++) {
        if (!is_paused && retryd_publisher_is_full(consumer->publisher))
            break;
        bool is_turn =
            consumer->is_waiting_next && !retryd_pace_is_wary(&consumer->dispatcher.pace);
        bool is_waiting = has_waiting && (is_turn || !has_events);
        consumer->is_waiting_next = !is_waiting;
        if (is_waiting) {
            has_waiting = is_reading(consumer) && retryd_dispatch_waiting(&consumer->dispatcher);
            worked |= has_waiting;
        } else {
            rd_kafka_event_type_t type = serve_event(consumer);
            /* New partitions may have to be paused before their first record. */
            if (type == RD_KAFKA_EVENT_REBALANCE)
                return true;
            has_events = type != RD_KAFKA_EVENT_NONE;
            worked |= has_events;
        }
        if (worked && now_ms() - start_ms >= SLICE_MS)
            break;
    }
    return worked;
}

/* Never waits. Returns whether there was something to do. */
static bool serve_slice(retryd_consumer *consumer)
{
    bool worked = retryd_publisher_serve(consumer->publisher);
    int64_t start_ms = now_ms();

    bool is_full = retryd_publisher_is_full(consumer->publisher);
    if (!is_full)
        consumer->full_since_ms = -1;
    else if (consumer->full_since_ms < 0)
        consumer->full_since_ms = start_ms;
    bool pause_all =
        !is_reading(consumer) || (is_full && start_ms - consumer->full_since_ms >= FULL_GRACE_MS);
    retryd_assignment_serve(&consumer->assignment, pause_all);
    if (is_reading(consumer))
        retryd_pairing_serve(&consumer->pairing);
    else
        retryd_pairing_end(&consumer->pairing);
    return serve_records(consumer, pause_all, start_ms) || worked;
}

int retryd_consumer_step(retryd_consumer *consumer, int timeout_ms, retryd_error *error)
{
    int64_t until_ms = now_ms() + timeout_ms;
    for (;;) {
        bool worked = serve_slice(consumer);
        if (has_failed(consumer))
            return retryd_error_set(error, "%s", consumer->failure.text);
        if (worked || consumer->is_stopped || now_ms() >= until_ms)
            return worked;
        int64_t paced_until_ms = consumer->dispatcher.paced_until_ms;
        consumer->dispatcher.paced_until_ms = INT64_MAX;
        retryd_publisher_wait(consumer->publisher,
                              paced_until_ms < until_ms ? paced_until_ms : until_ms);
    }
}

int retryd_consumer_run(retryd_consumer *consumer, retryd_error *error)
{
    while (!consumer->is_stopped) {
        if (retryd_consumer_step(consumer, 1000, error) < 0)
            return -1;
    }
    return 0;
}

void retryd_consumer_stop(retryd_consumer *consumer)
{
    int saved_errno = errno;
    consumer->is_stopped = true;
    /* If the pipe is full, the loop is awake anyway. */
    ssize_t written = write(consumer->publisher->wake_fds[1], "", 1);
    (void)written;
    errno = saved_errno;
}

bool retryd_consumer_is_ready(const retryd_consumer *consumer)
{
    return retryd_assignment_is_ready(&consumer->assignment);
}

static int check_destination(const retryd_consumer *consumer, const retryd_config *config,
                             retryd_error *error)
{
    if (consumer->config->is_ordered && retryd_config_destination(config, true) != RETRYD_OWN_TOPIC)
        return retryd_error_set(error, "key order needs the group's own topic as the destination: "
                                       "choose RETRYD_OWN_TOPIC");
    return 0;
}

int retryd_consumer_set_policy(retryd_consumer *consumer, const retryd_config *config,
                               retryd_error *error)
{
    if (retryd_config_check(config, error) != 0 || check_destination(consumer, config, error) != 0)
        return -1;
    retryd_destination destination = retryd_config_destination(config, true);
    if (destination == RETRYD_OWN_TOPIC && consumer->lacks_own_topic)
        return retryd_error_set(error, "the group's own topic was not there at start-up: start the "
                                       "consumer with the flag RETRYD_READ_OWN_TOPIC");
    if (destination == RETRYD_ORIGINAL_TOPIC && consumer->compacted_topic[0])
        return retryd_topics_refuse_compacted(consumer->compacted_topic, error);
    consumer->config->policy = config->policy;
    if (config->has_explicit_tiers) {
        memmove(consumer->config->tiers, config->tiers, sizeof config->tiers);
        consumer->config->tier_count = config->tier_count;
    }
    return 0;
}

/* librdkafka uses a topic's first handle, with its settings, for as long as that is kept. So an
 * own topic is read from its earliest offset, whenever it appears. */
static int open_topics(retryd_consumer *consumer, const char *own_name, const char *source_name,
                       retryd_error *error)
{
    rd_kafka_t *handle = consumer->kafka.handle;
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(handle);
    rd_kafka_topic_conf_set(conf, "auto.offset.reset", "earliest", NULL, 0);
    rd_kafka_topic_t *own = rd_kafka_topic_new(handle, own_name, conf);
    rd_kafka_topic_t *source = own ? rd_kafka_topic_new(handle, source_name, NULL) : NULL;
    if (!source) {
        if (own)
            rd_kafka_topic_destroy(own);
        return retryd_error_set(error, "open the topic %s: %s", own ? source_name : own_name,
                                rd_kafka_err2str(rd_kafka_last_error()));
    }
    consumer->dispatcher.topics[consumer->dispatcher.topic_count].own = own;
    consumer->dispatcher.topics[consumer->dispatcher.topic_count++].source = source;
    return 0;
}

static int add_source(retryd_consumer *consumer, const char *topic,
                      rd_kafka_topic_partition_list_t *subscription, retryd_error *error)
{
    struct retryd_source source;
    if (retryd_topics_prepare(consumer->publisher, topic, subscription, &source, error) != 0)
        return -1;
    if (source.is_compacted)
        snprintf(consumer->compacted_topic, sizeof consumer->compacted_topic, "%s", topic);
    consumer->lacks_own_topic |= !source.has_own_topic;
    return source.own_topic[0] ? open_topics(consumer, source.own_topic, topic, error) : 0;
}

static int start(retryd_consumer *consumer, const char *const *topics, size_t count,
                 retryd_error *error)
{
    if (check_destination(consumer, consumer->config, error) != 0 ||
        (consumer->config->is_ordered &&
         retryd_properties_keep_pairs(consumer->config->kafka, error) != 0))
        return -1;
    int status = retryd_kafka_open(&consumer->kafka, consumer->config, RETRYD_CONSUMER,
                                   consumer->publisher->wake_fds[1], error);
    rd_kafka_topic_partition_list_t *subscription = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < count && status == 0; i++)
        status = add_source(consumer, topics[i], subscription, error);
    if (status == 0) {
        rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer->kafka.handle, subscription);
        if (code)
            status = retryd_error_set(error, "subscribe: %s", rd_kafka_err2str(code));
    }
    rd_kafka_topic_partition_list_destroy(subscription);
    return status;
}

static void free_consumer(retryd_consumer *consumer)
{
    retryd_pairing_end(&consumer->pairing);
    retryd_assignment_clear(&consumer->assignment);
    for (size_t i = 0; i < consumer->dispatcher.topic_count; i++) {
        rd_kafka_topic_destroy(consumer->dispatcher.topics[i].own);
        rd_kafka_topic_destroy(consumer->dispatcher.topics[i].source);
    }
    retryd_kafka_close(&consumer->kafka, DESTROY_TIMEOUT_MS);
    retryd_publisher_free(consumer->publisher);
    free(consumer);
}

retryd_consumer *retryd_consumer_new(const retryd_config *config, const char *const *topics,
                                     size_t topic_count, retryd_handler *handler, void *opaque,
                                     retryd_error *error)
{
    if (!handler || !topics || topic_count == 0 || topic_count > RETRYD_TOPICS_MAX) {
        retryd_error_set(error, "a consumer needs a handler and 1 to %d topics", RETRYD_TOPICS_MAX);
        return NULL;
    }
    retryd_publisher *publisher = retryd_publisher_new(config, error);
    if (!publisher)
        return NULL;
    retryd_consumer *consumer = calloc(1, sizeof *consumer);
    if (!consumer) {
        retryd_publisher_free(publisher);
        retryd_error_set(error, "out of memory");
        return NULL;
    }
    consumer->publisher = publisher;
    consumer->config = publisher->config;
    consumer->pairing.assignment = &consumer->assignment;
    consumer->dispatcher = (struct retryd_dispatcher){
        .assignment = &consumer->assignment,
        .publisher = publisher,
        .handler = handler,
        .opaque = opaque,
        .failure = &consumer->failure,
    };
    consumer->full_since_ms = -1;
    consumer->drain_by_ms = INT64_MAX;
    retryd_assignment_init(&consumer->assignment, &consumer->kafka, publisher);

    if (start(consumer, topics, topic_count, error) != 0) {
        free_consumer(consumer);
        return NULL;
    }
    return consumer;
}

static bool is_drained(const retryd_consumer *consumer)
{
    return consumer->publisher->count == 0;
}

static bool is_committed(const retryd_consumer *consumer)
{
    return consumer->assignment.commits_in_flight == 0;
}

static bool has_sent_receipts(const retryd_consumer *consumer)
{
    return consumer->publisher->receipts_in_flight == 0;
}

static bool has_left(const retryd_consumer *consumer)
{
    return rd_kafka_consumer_closed(consumer->kafka.handle);
}

static bool serve_until(retryd_consumer *consumer, bool (*is_done)(const retryd_consumer *),
                        int64_t until_ms)
{
    for (;;) {
        bool worked = serve_slice(consumer);
        if (is_done(consumer))
            return true;
        if (now_ms() >= until_ms)
            return false;
        if (!worked)
            retryd_publisher_wait(consumer->publisher, until_ms);
    }
}

static void leave_group(retryd_consumer *consumer)
{
    /* Closing forwards the consumer's queue, so it needs another one to forward it to. */
    struct retryd_kafka *kafka = &consumer->kafka;
    rd_kafka_queue_io_event_enable(kafka->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(kafka->queue);
    kafka->queue = rd_kafka_queue_new(kafka->handle);
    rd_kafka_queue_io_event_enable(kafka->queue, consumer->publisher->wake_fds[1], "", 1);

    rd_kafka_error_t *refusal = rd_kafka_consumer_close_queue(kafka->handle, kafka->queue);
    if (refusal)
        rd_kafka_error_destroy(refusal);
    else
        serve_until(consumer, has_left, now_ms() + LEAVE_TIMEOUT_MS);
}

int retryd_consumer_close(retryd_consumer *consumer, retryd_error *error)
{
    if (!consumer)
        return 0;
    consumer->is_stopped = true;
    consumer->drain_by_ms = now_ms() + DRAIN_TIMEOUT_MS;
    serve_until(consumer, is_drained, consumer->drain_by_ms);
    int status = retryd_publisher_flush(consumer->publisher, 0, error);

    retryd_assignment_commit(&consumer->assignment);
    rd_kafka_resp_err_t code = serve_until(consumer, is_committed, now_ms() + COMMIT_TIMEOUT_MS)
                                   ? consumer->assignment.commit_error
                                   : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code && status == 0)
        status = retryd_error_set(error, "commit offsets: %s", rd_kafka_err2str(code));

    serve_until(consumer, has_sent_receipts, now_ms() + RECEIPT_TIMEOUT_MS);
    leave_group(consumer);
    free_consumer(consumer);
    return status;
}
