#include "publisher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

enum {
    BACKOFF_FIRST_MS = 100,
    BACKOFF_MAX_MS = 5000,
    HOLD_LOG_INTERVAL_MS = 1000,
    WAIT_MAX_MS = 100,
    DESTROY_TIMEOUT_MS = 1500,
    EVENTS_PER_SERVE = 256,
    ERR_INVALID_DIFFERENT_RECORD = -138, /* librdkafka 2.5 and later. */
};

/* A wrapper, from its record's failure to the broker's acknowledgement. */
struct retryd_parcel {
    struct retryd_wrapper wrapper;
    TAILQ_ENTRY(retryd_parcel) link; /* In a lane, or waiting. */
    TAILQ_ENTRY(retryd_parcel) backlog_link;
    struct retryd_backlog *backlog;
    int64_t offset;
    int64_t repeat_at_ms;
    int backoff_ms; /* 0 until it has been held. */
    bool is_in_flight;
    bool goes_singly;
    bool is_forgotten;
    bool is_marked;
    char *read_from, *id, *request_id; /* NULL for a schedule or a cancel. */
};

static void free_parcel(struct retryd_parcel *parcel)
{
    retryd_wrapper_clear(&parcel->wrapper);
    free(parcel->request_id);
    free(parcel->id);
    free(parcel->read_from);
    free(parcel);
}

static void leave_backlog(struct retryd_parcel *parcel)
{
    if (!parcel->backlog)
        return;
    TAILQ_REMOVE(&parcel->backlog->parcels, parcel, backlog_link);
    if (parcel->backoff_ms > 0)
        parcel->backlog->held_count--;
    parcel->backlog->marked_count -= parcel->is_marked;
    parcel->backlog = NULL;
}

static void join_backlog(struct retryd_parcel *parcel, struct retryd_backlog *backlog)
{
    /* Offsets go back when a log is truncated or librdkafka repeats a record. */
    struct retryd_parcel *before = TAILQ_LAST(&backlog->parcels, retryd_parcels);
    while (before && before->offset > parcel->offset)
        before = TAILQ_PREV(before, retryd_parcels, backlog_link);
    if (before)
        TAILQ_INSERT_AFTER(&backlog->parcels, before, parcel, backlog_link);
    else
        TAILQ_INSERT_HEAD(&backlog->parcels, parcel, backlog_link);
    parcel->backlog = backlog;
}

/* The functions from here to launch take a parcel that is neither in a lane nor waiting. */

static void retire(retryd_publisher *publisher, struct retryd_parcel *parcel)
{
    leave_backlog(parcel);
    publisher->size_bytes -= parcel->wrapper.value_size;
    if (--publisher->count == 0)
        publisher->hold_reason.text[0] = '\0';
    free_parcel(parcel);
}

static void repeat_after(retryd_publisher *publisher, struct retryd_parcel *parcel, int delay_ms)
{
    parcel->repeat_at_ms = retryd_clock_ms(CLOCK_MONOTONIC) + delay_ms;
    if (parcel->repeat_at_ms < publisher->next_repeat_ms)
        publisher->next_repeat_ms = parcel->repeat_at_ms;
    TAILQ_INSERT_TAIL(&publisher->waiting, parcel, link);
}

static void hold(retryd_publisher *publisher, struct retryd_parcel *parcel, const char *cause)
{
    if (parcel->is_forgotten) {
        retire(publisher, parcel);
        return;
    }
    if (parcel->backoff_ms == 0 && parcel->backlog)
        parcel->backlog->held_count++;
    parcel->backoff_ms = parcel->backoff_ms == 0 ? BACKOFF_FIRST_MS : parcel->backoff_ms * 2;
    if (parcel->backoff_ms > BACKOFF_MAX_MS)
        parcel->backoff_ms = BACKOFF_MAX_MS;
    repeat_after(publisher, parcel, parcel->backoff_ms);

    const char *reason = publisher->hold_reason.text;
    retryd_error_set(&publisher->hold_reason, "cannot publish to %s: %s", parcel->wrapper.topic,
                     cause);
    if (!parcel->id)
        return;
    int64_t now_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (now_ms >= publisher->next_hold_log_ms) {
        publisher->next_hold_log_ms = now_ms + HOLD_LOG_INTERVAL_MS;
        retryd_log(publisher->config, LOG_ERR, "holding a partition of %s: %s id=%s request_id=%s",
                   parcel->read_from, reason, parcel->id, parcel->request_id);
    }
    retryd_count(publisher->config, RETRYD_EVENT_HELD, parcel->read_from, parcel->id, reason);
}

static void tell_acknowledged(const retryd_publisher *publisher, const struct retryd_parcel *parcel)
{
    const struct retryd_wrapper *wrapper = &parcel->wrapper;
    if (wrapper->dead_reason)
        retryd_log(publisher->config, LOG_WARNING, "dead letter, %s, on %s id=%s request_id=%s",
                   wrapper->dead_reason, wrapper->topic, parcel->id, parcel->request_id);
    else if (wrapper->event != RETRYD_EVENT_FOLLOWED)
        retryd_log(publisher->config, LOG_INFO,
                   "retry %" PRIu32 " in %" PRIu64 " ms, on %s id=%s request_id=%s",
                   wrapper->attempt, wrapper->delay_ms, wrapper->topic, parcel->id,
                   parcel->request_id);
    retryd_count(publisher->config, wrapper->event, parcel->read_from, parcel->id, NULL);
}

/* For a parcel that is not at fault. */
static void repeat_now(retryd_publisher *publisher, struct retryd_parcel *parcel)
{
    if (parcel->is_forgotten)
        retire(publisher, parcel);
    else
        repeat_after(publisher, parcel, 0);
}

static void settle(retryd_publisher *publisher, struct retryd_parcel *parcel,
                   const rd_kafka_message_t *report)
{
    rd_kafka_resp_err_t code = report->err;
    bool may_be_neighbours_fault = code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                                   code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
                                   code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
                                   (int)code == ERR_INVALID_DIFFERENT_RECORD;
    if (!code && report->offset >= 0) {
        if (parcel->id)
            tell_acknowledged(publisher, parcel);
        retire(publisher, parcel);
    } else if (!code) {
        /* librdkafka calls a failed batch delivered if the next one succeeds. That is wrong on a
         * log that has not seen this producer yet. */
        hold(publisher, parcel, "the broker has given it no offset");
    } else if (may_be_neighbours_fault && !parcel->goes_singly) {
        parcel->goes_singly = true;
        repeat_now(publisher, parcel);
    } else {
        /* Going singly is slow, so one that merely timed out there joins a batch again. */
        parcel->goes_singly &= may_be_neighbours_fault;
        hold(publisher, parcel, rd_kafka_err2str(code));
    }
}

static int open_lane(retryd_publisher *publisher, struct retryd_lane *lane, retryd_error *error)
{
    if (lane->kafka.handle)
        return 0;
    return retryd_kafka_open(&lane->kafka, publisher->config, lane->role, publisher->wake_fds[1],
                             error);
}

static void launch(retryd_publisher *publisher, struct retryd_parcel *parcel)
{
    struct retryd_lane *lane = parcel->goes_singly ? &publisher->single : &publisher->batched;
    retryd_error error;
    if (open_lane(publisher, lane, &error) != 0) {
        hold(publisher, parcel, error.text);
        return;
    }
    rd_kafka_resp_err_t code = retryd_wrapper_produce(&parcel->wrapper, lane->kafka.handle, parcel);
    if (code) {
        hold(publisher, parcel, rd_kafka_err2str(code));
        return;
    }
    parcel->is_in_flight = true;
    TAILQ_INSERT_TAIL(&lane->in_flight, parcel, link);
}

static struct retryd_parcel *land(struct retryd_lane *lane, struct retryd_parcel *parcel)
{
    TAILQ_REMOVE(&lane->in_flight, parcel, link);
    parcel->is_in_flight = false;
    return parcel;
}

/* A producer is of no more use once the broker has refused its codec. And an idempotent one can
 * turn fatal after an ordinary disconnect. */
static void abandon_if_useless(retryd_publisher *publisher, struct retryd_lane *lane)
{
    char cause[256] = "the broker does not take its compression";
    if (lane->is_codec_refused)
        lane->role++;
    else if (!rd_kafka_fatal_error(lane->kafka.handle, cause, sizeof cause))
        return;
    retryd_log(publisher->config, LOG_WARNING, "replacing the producer: %s", cause);
    retryd_kafka_close(&lane->kafka, 0);
    if (lane == &publisher->batched)
        publisher->receipts_in_flight = 0;
    for (struct retryd_parcel *parcel = TAILQ_FIRST(&lane->in_flight), *next; parcel;
         parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        if (lane->is_codec_refused)
            repeat_now(publisher, land(lane, parcel));
        else
            hold(publisher, land(lane, parcel), cause);
    }
    lane->is_codec_refused = false;
}

static void take_report(retryd_publisher *publisher, struct retryd_lane *lane,
                        const rd_kafka_message_t *report)
{
    /* Event Hubs blames the message format. */
    lane->is_codec_refused |= (report->err == RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE ||
                               report->err == RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT) &&
                              lane->role != RETRYD_PLAIN_PRODUCER &&
                              lane->role != RETRYD_SINGLE_PLAIN_PRODUCER;
    if (!report->_private)
        publisher->receipts_in_flight--;
    else if (report->err && lane->is_codec_refused)
        repeat_now(publisher, land(lane, report->_private));
    else
        settle(publisher, land(lane, report->_private), report);
}

static bool serve_lane(retryd_publisher *publisher, struct retryd_lane *lane)
{
    if (!lane->kafka.handle)
        return false;
    int served = 0;
    for (; served < EVENTS_PER_SERVE; served++) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(lane->kafka.queue, 0);
        if (!event)
            break;
        for (const rd_kafka_message_t *report; (report = rd_kafka_event_message_next(event));)
            take_report(publisher, lane, report);
        retryd_kafka_log_event(publisher->config, event);
        rd_kafka_event_destroy(event);
    }
    abandon_if_useless(publisher, lane);
    return served > 0;
}

static bool repeat_due(retryd_publisher *publisher)
{
    int64_t now_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (now_ms < publisher->next_repeat_ms)
        return false;

    /* A launch that fails puts its parcel back on the list, so work from another. */
    struct retryd_parcels parcels = TAILQ_HEAD_INITIALIZER(parcels);
    TAILQ_CONCAT(&parcels, &publisher->waiting, link);
    publisher->next_repeat_ms = INT64_MAX;
    for (struct retryd_parcel *parcel = TAILQ_FIRST(&parcels), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        if (parcel->repeat_at_ms <= now_ms) {
            launch(publisher, parcel);
            continue;
        }
        TAILQ_INSERT_TAIL(&publisher->waiting, parcel, link);
        if (parcel->repeat_at_ms < publisher->next_repeat_ms)
            publisher->next_repeat_ms = parcel->repeat_at_ms;
    }
    return true;
}

bool retryd_publisher_serve(retryd_publisher *publisher)
{
    bool worked = serve_lane(publisher, &publisher->batched);
    worked |= serve_lane(publisher, &publisher->single);
    worked |= repeat_due(publisher);
    return worked;
}

rd_kafka_t *retryd_publisher_producer(retryd_publisher *publisher, retryd_error *error)
{
    open_lane(publisher, &publisher->batched, error);
    return publisher->batched.kafka.handle;
}

bool retryd_publisher_is_full(const retryd_publisher *publisher)
{
    return publisher->count >= RETRYD_UNACKNOWLEDGED_MAX ||
           publisher->size_bytes >= RETRYD_UNACKNOWLEDGED_BYTES_MAX;
}

void retryd_publisher_wait(retryd_publisher *publisher, int64_t until_ms)
{
    int64_t left_ms = until_ms - retryd_clock_ms(CLOCK_MONOTONIC);
    struct pollfd wake = { .fd = publisher->wake_fds[0], .events = POLLIN };
    if (left_ms > 0)
        poll(&wake, 1, left_ms < WAIT_MAX_MS ? (int)left_ms : WAIT_MAX_MS);
    for (char bytes[256]; read(wake.fd, bytes, sizeof bytes) == sizeof bytes;)
        continue;
}

void retryd_publisher_send_receipt(retryd_publisher *publisher, const retryd_record *record)
{
    if (record->receipt.data && publisher->receipts_in_flight < RETRYD_UNACKNOWLEDGED_MAX &&
        open_lane(publisher, &publisher->batched, NULL) == 0)
        publisher->receipts_in_flight +=
            (size_t)retryd_produce_receipt(publisher->batched.kafka.handle, record, NULL);
}

static void admit(retryd_publisher *publisher, struct retryd_parcel *parcel,
                  struct retryd_backlog *backlog)
{
    publisher->count++;
    publisher->size_bytes += parcel->wrapper.value_size;
    if (backlog)
        join_backlog(parcel, backlog);
    launch(publisher, parcel);
}

int retryd_publisher_submit(retryd_publisher *publisher, const retryd_record *record,
                            struct retryd_backlog *backlog, int64_t now_ms, retryd_error *error)
{
    struct retryd_parcel *parcel = calloc(1, sizeof *parcel);
    if (!parcel)
        return retryd_error_set(error, "out of memory");
    parcel->offset = record->fresh.original.offset;
    parcel->read_from = strdup(record->read_from);
    parcel->id = strdup(record->id);
    parcel->request_id = strdup(record->request_id);
    if (!parcel->read_from || !parcel->id || !parcel->request_id) {
        free_parcel(parcel);
        return retryd_error_set(error, "out of memory");
    }
    if (retryd_wrapper_make(&parcel->wrapper, record, publisher->reads_own_topics, now_ms, error) !=
        0) {
        free_parcel(parcel);
        return -1;
    }
    retryd_publisher_send_receipt(publisher, record);
    admit(publisher, parcel, backlog);
    return 0;
}

void retryd_publisher_forget(retryd_publisher *publisher, struct retryd_backlog *backlog)
{
    for (struct retryd_parcel *parcel = TAILQ_FIRST(&backlog->parcels), *next; parcel;
         parcel = next) {
        next = TAILQ_NEXT(parcel, backlog_link);
        leave_backlog(parcel);
        parcel->is_forgotten = true;
        /* One that is in flight must last until its delivery report. */
        if (!parcel->is_in_flight) {
            TAILQ_REMOVE(&publisher->waiting, parcel, link);
            retire(publisher, parcel);
        }
    }
}

void retryd_backlog_mark(struct retryd_backlog *backlog)
{
    struct retryd_parcel *parcel;
    TAILQ_FOREACH (parcel, &backlog->parcels, backlog_link) {
        backlog->marked_count += !parcel->is_marked;
        parcel->is_marked = true;
    }
}

int64_t retryd_backlog_offset(const struct retryd_backlog *backlog)
{
    return TAILQ_EMPTY(&backlog->parcels) ? INT64_MAX : TAILQ_FIRST(&backlog->parcels)->offset;
}

/* Spares the first wrapper for a topic a second's wait for its metadata. */
static void look_up(rd_kafka_t *producer, const char *name)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, name, NULL);
    if (topic)
        rd_kafka_topic_destroy(topic);
}

retryd_publisher *retryd_publisher_new(const retryd_config *config, retryd_error *error)
{
    retryd_publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher) {
        retryd_error_set(error, "out of memory");
        return NULL;
    }
    publisher->batched.role = RETRYD_PRODUCER;
    publisher->single.role = RETRYD_SINGLE_PRODUCER;
    TAILQ_INIT(&publisher->batched.in_flight);
    TAILQ_INIT(&publisher->single.in_flight);
    TAILQ_INIT(&publisher->waiting);
    publisher->next_repeat_ms = INT64_MAX;
    if (pipe2(publisher->wake_fds, O_NONBLOCK | O_CLOEXEC) != 0) {
        retryd_error_set(error, "create a pipe: %s", strerror(errno));
        free(publisher);
        return NULL;
    }
    publisher->config = retryd_config_copy(config, error);
    if (!publisher->config || open_lane(publisher, &publisher->batched, error) != 0) {
        retryd_publisher_free(publisher);
        return NULL;
    }
    for (size_t i = 0; i < config->tier_count; i++)
        look_up(publisher->batched.kafka.handle, config->tiers[i].topic);
    look_up(publisher->batched.kafka.handle, config->dead_letter_topic);
    return publisher;
}

int retryd_publisher_send(retryd_publisher *publisher, const retryd_record *record,
                          retryd_error *error)
{
    if (retryd_publisher_is_full(publisher))
        return retryd_error_set(error, "%zu wrappers of %zu bytes are unacknowledged: flush first",
                                publisher->count, publisher->size_bytes);
    return retryd_publisher_submit(publisher, record, NULL, retryd_clock_ms(CLOCK_REALTIME), error);
}

/* Waits for the wrappers of backlog, or for all if that is NULL. Returns NULL, or why they stay. */
static const char *await(retryd_publisher *publisher, const struct retryd_backlog *backlog,
                         int timeout_ms)
{
    int64_t until_ms = retryd_clock_ms(CLOCK_MONOTONIC) + timeout_ms;
    for (;;) {
        bool worked = retryd_publisher_serve(publisher);
        if (backlog ? TAILQ_EMPTY(&backlog->parcels) : publisher->count == 0)
            return NULL;
        if (retryd_clock_ms(CLOCK_MONOTONIC) >= until_ms)
            break;
        if (!worked)
            retryd_publisher_wait(publisher, until_ms);
    }
    const char *reason = publisher->hold_reason.text;
    return reason[0] ? reason : "the broker has not answered yet";
}

int retryd_publisher_flush(retryd_publisher *publisher, int timeout_ms, retryd_error *error)
{
    const char *reason = await(publisher, NULL, timeout_ms);
    if (reason)
        retryd_error_set(error, "%zu wrappers are unacknowledged: %s", publisher->count, reason);
    return reason ? -1 : 0;
}

int retryd_publisher_deliver(retryd_publisher *publisher, struct retryd_wrapper *wrapper,
                             int timeout_ms, retryd_error *error)
{
    struct retryd_parcel *parcel = calloc(1, sizeof *parcel);
    if (!parcel) {
        retryd_wrapper_clear(wrapper);
        return retryd_error_set(error, "out of memory");
    }
    parcel->wrapper = *wrapper;
    struct retryd_backlog backlog = { .parcels = TAILQ_HEAD_INITIALIZER(backlog.parcels) };
    admit(publisher, parcel, &backlog);
    const char *reason = await(publisher, &backlog, timeout_ms);
    int status = reason ? retryd_error_set(error, "%s", reason) : 0;
    /* Repeated later, it could overtake the caller's next word on the same id. */
    retryd_publisher_forget(publisher, &backlog);
    return status;
}

static void free_parcels(struct retryd_parcels *parcels)
{
    for (struct retryd_parcel *parcel = TAILQ_FIRST(parcels), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        free_parcel(parcel);
    }
}

void retryd_publisher_free(retryd_publisher *publisher)
{
    if (!publisher)
        return;
    retryd_kafka_close(&publisher->single.kafka, DESTROY_TIMEOUT_MS);
    retryd_kafka_close(&publisher->batched.kafka, DESTROY_TIMEOUT_MS);
    free_parcels(&publisher->waiting);
    free_parcels(&publisher->single.in_flight);
    free_parcels(&publisher->batched.in_flight);
    retryd_config_free(publisher->config);
    close(publisher->wake_fds[0]);
    close(publisher->wake_fds[1]);
    free(publisher);
}
