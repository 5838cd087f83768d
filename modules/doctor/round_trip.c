/* The clock, and one record through a retry topic and a running retryd, to a topic of doctor's own.
 * Doctor reads that topic outside the group. */
#include <inttypes.h>

#include <ev.h>

#include "base/clock.h"
#include "config/options.h"
#include "doctor/exam.h"
#include "io/loop.h"
#include "io/producer.h"

enum { DELAY_MS = 500, SKEW_WARN_MS = 1000, SKEW_FAIL_MS = 60000, RECHECK_MS = 100 };

static const char *const probe_settings[] = {
    "cleanup.policy",         "delete",        "retention.ms", "3600000",
    "message.timestamp.type", "LogAppendTime", NULL,
};

struct trip {
    struct pending_send send; /* First, so that a send leads to its trip. */
    bool is_sent;
    struct exam *exam;
    struct producer *producer;
    struct consumer *consumer;
    bool has_append_time;

    /* The record that is awaited, known by its key and value. */
    char *token;
    bool has_come, is_late;
    int64_t timestamp_ms;
};

static void on_record(void *context, const struct record *record)
{
    struct trip *trip = context;
    if (slice_is(record->key, trip->token) && slice_is(record->value, trip->token)) {
        trip->has_come = true;
        trip->timestamp_ms = record->timestamp_ms;
    }
}

static void on_end(void *context, const struct partition_offset *end)
{
}

static void on_batch_end(void *context)
{
}

static void on_sent(struct pending_send *send)
{
    ((struct trip *)send)->is_sent = true;
}

static void on_late(void *context)
{
    ((struct trip *)context)->is_late = true;
}

static bool await(struct trip *trip, const bool *condition, int64_t timeout_ms)
{
    struct task deadline;
    task_init(&deadline, on_late, trip);
    task_after(&deadline, timeout_ms);
    for (trip->is_late = false; !*condition && !trip->is_late;)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    task_stop(&deadline);
    return *condition;
}

/* Sends a new token as the record's key and value. Reports a failure. */
static bool send_token(struct trip *trip, struct record record)
{
    g_free(trip->token);
    trip->token = g_uuid_string_random();
    trip->is_sent = trip->has_come = false;
    record.key = record.value = slice_of(trip->token);
    producer_send(trip->producer, &record, false, &trip->send);
    if (await(trip, &trip->is_sent, trip->exam->timeout_ms) && trip->send.result == SEND_DONE)
        return true;

    report_add(trip->exam->report, VERDICT_FAIL, "round-trip", "cannot write to %s: %s",
               record.topic.data, trip->is_sent ? trip->send.problem : "no acknowledgement");
    if (trip->is_sent && trip->send.result == SEND_REFUSED)
        exam_mend_right(trip->exam, "Write", "topic", record.topic.data);
    else
        report_mend(trip->exam->report, "check that it has a leader and as many replicas in sync "
                                        "as its min.insync.replicas, with kafka-topics.sh");
    return false;
}

/* Describes the topic, first creating it if that is allowed. */
static enum admin_result provide_topic(struct exam *exam, struct reply *reply)
{
    const char *name = exam->probe_topic;
    if (!exam_find_topic(exam, name)) {
        if (!exam->config->create_topics) {
            error_format(&reply->problem, "[retry] create_topics is false");
            return ADMIN_NO_TOPIC;
        }
        admin_create(exam->admin, name, 1, -1, probe_settings, reply_keep, reply);
        if (reply_await(reply) != ADMIN_DONE)
            return ADMIN_NO_TOPIC;
    }

    /* The brokers hear of a new topic a little after its creation. */
    for (int64_t deadline_ms = clock_steady_ms() + exam->timeout_ms;;) {
        *reply = (struct reply){ 0 };
        admin_describe(exam->admin, name, reply_keep, reply);
        if (reply_await(reply) != ADMIN_NO_TOPIC || clock_steady_ms() >= deadline_ms)
            return reply->answer.result;
        g_usleep(RECHECK_MS * G_TIME_SPAN_MILLISECOND);
    }
}

static bool prepare_topic(struct trip *trip)
{
    struct exam *exam = trip->exam;
    const char *name = exam->probe_topic;
    if (!is_topic_name(slice_of(name))) {
        report_add(exam->report, VERDICT_WARN, "round-trip",
                   "not tried, nor the clock: PREFIX-doctor is too long for a topic's name");
        report_mend(exam->report, "shorten [retry] prefix");
        return false;
    }

    struct reply reply = { 0 };
    if (provide_topic(exam, &reply) == ADMIN_NO_TOPIC) {
        g_autofree char *command = topic_creation_command(exam->config, name, 1, probe_settings);
        report_add(exam->report, VERDICT_WARN, "round-trip",
                   "not tried, nor the clock: doctor cannot create its topic %s: %s", name,
                   reply.problem.text);
        report_mend(exam->report, "%s; then grant Read, Write and DescribeConfigs on it", command);
        return false;
    }
    trip->has_append_time = reply.answer.has_append_time;

    struct error err;
    return inspect_may_read(exam->inspector, name, &err) != PERMIT_DENIED ||
           exam_need_right(exam, PERMIT_DENIED, &err, VERDICT_WARN, "Read", name,
                           "the clock and the round trip are not tried");
}

/* The broker stamped a record between `from_ms` and `to_ms` of this host's clock. */
static void judge_clock(struct trip *trip, int64_t from_ms, int64_t to_ms)
{
    struct report *report = trip->exam->report;
    if (!trip->has_append_time) {
        report_add(report, VERDICT_WARN, "clock",
                   "not checked: %s is not known to carry the broker's time",
                   trip->exam->probe_topic);
        report_mend(report, "give it message.timestamp.type=LogAppendTime, and grant "
                            "DescribeConfigs on it");
        return;
    }

    int64_t ahead_ms = from_ms - trip->timestamp_ms, behind_ms = trip->timestamp_ms - to_ms;
    int64_t skew_ms = MAX(ahead_ms, behind_ms);
    if (skew_ms < SKEW_WARN_MS) {
        report_add(report, VERDICT_OK, "clock", "within %" PRId64 " ms of the broker's",
                   MAX(MAX(-ahead_ms, -behind_ms), 1));
        return;
    }
    report_add(
        report, skew_ms < SKEW_FAIL_MS ? VERDICT_WARN : VERDICT_FAIL, "clock",
        "this host is at least %" PRId64 " s %s the broker, so retries can come that much %s",
        skew_ms / SECOND_MS, ahead_ms > 0 ? "ahead of" : "behind", ahead_ms > 0 ? "early" : "late");
    report_mend(report, "keep both on NTP; timedatectl shows whether a host is");
}

/* Also proves that the topic can be written and read, so that the test record cannot fail there. */
static bool check_clock(struct trip *trip)
{
    struct exam *exam = trip->exam;
    struct record record = RECORD_INIT;
    record.topic = slice_of(exam->probe_topic);
    record.partition = 0;

    /* The first record waits for the connection, so the second one is timed. */
    if (!send_token(trip, record))
        return false;
    int64_t from_ms = clock_system_ms();
    if (!send_token(trip, record))
        return false;
    int64_t to_ms = clock_system_ms();

    consumer_follow(trip->consumer,
                    &(struct partition_offset){ exam->probe_topic, 0, trip->send.offset });
    if (!await(trip, &trip->has_come, exam->timeout_ms)) {
        report_add(exam->report, VERDICT_FAIL, "round-trip",
                   "cannot read back what doctor wrote to %s", exam->probe_topic);
        exam_mend_right(exam, "Read", "topic", exam->probe_topic);
        return false;
    }
    judge_clock(trip, from_ms, to_ms);
    return true;
}

/* A record that no retryd is there to take, or that it would refuse, is not sent. */
static bool can_travel(struct exam *exam)
{
    const struct config *config = exam->config;
    struct error err;
    struct reply reply = { 0 };
    admin_list_members(exam->admin, config->group_id, reply_keep, &reply);
    if (reply_await(&reply) != ADMIN_DONE) {
        report_add(exam->report, VERDICT_WARN, "round-trip",
                   "not tried: cannot tell whether a retryd is running: %s", reply.problem.text);
        exam_mend_right(exam, "Read", "group", config->group_id);
    } else if (reply.answer.member_count == 0) {
        report_add(exam->report, VERDICT_WARN, "round-trip",
                   "not tried: no retryd is running (group %s has no member)", config->group_id);
        report_mend(exam->report, "start retryd with this configuration, and run doctor again");
    } else if (config_check_target(config, slice_of(exam->probe_topic), &err) != 0) {
        report_add(exam->report, VERDICT_WARN, "round-trip", "not tried: %s", err.text);
        report_mend(exam->report, "add %s to [retry] allow_targets, and restart retryd",
                    exam->probe_topic);
    } else {
        return true;
    }
    return false;
}

static void travel(struct trip *trip)
{
    struct exam *exam = trip->exam;
    const struct config *config = exam->config;
    int64_t delay_ms = MIN(DELAY_MS, config->max_delay_ms);
    g_autofree char *delay = units_format_duration(delay_ms);
    const struct header headers[] = {
        { slice_of("retryd-target"), slice_of(exam->probe_topic) },
        { slice_of("retryd-partition"), slice_of("0") },
        { slice_of("retryd-group"), slice_of("retryd-doctor") },
        { slice_of("retryd-delays"), slice_of(delay) },
    };
    struct record record = RECORD_INIT;
    record.topic = slice_of(config->topics[0]);
    record.headers = headers;
    record.header_count = G_N_ELEMENTS(headers);

    producer_prepare(trip->producer, config->topics[0]);
    if (!send_token(trip, record))
        return;
    int64_t sent_ms = clock_steady_ms();
    int64_t wait_ms = exam->timeout_ms;
    if (await(trip, &trip->has_come, delay_ms + wait_ms)) {
        report_add(exam->report, VERDICT_OK, "round-trip",
                   "a record on %s with a delay of %s came back on %s after %" PRId64 " ms",
                   config->topics[0], delay, exam->probe_topic, clock_steady_ms() - sent_ms);
        return;
    }
    g_autofree char *wait = units_format_duration(wait_ms);
    report_add(exam->report, VERDICT_FAIL, "round-trip",
               "group %s has a member, but a record on %s partition %d is %s overdue",
               config->group_id, config->topics[0], trip->send.partition, wait);
    report_mend(exam->report,
                "see retryd status for a backlog, a pause or a full store, and retryd dead list "
                "--topic %s for a refusal; no other program may use that group",
                exam->probe_topic);
}

void check_round_trip(struct exam *exam)
{
    static const struct consumer_events events = { on_record, on_end, on_batch_end };
    struct trip trip = { .send.done = on_sent, .exam = exam };
    if (!prepare_topic(&trip))
        return;

    struct error err;
    trip.producer = producer_open(exam->config, &err);
    trip.consumer = trip.producer ? consumer_open(exam->config, &events, &trip, &err) : NULL;
    if (!trip.consumer) {
        report_add(exam->report, VERDICT_FAIL, "round-trip", "%s", err.text);
        report_mend(exam->report, "change that [kafka] property; the service would fail on it too");
    } else if (check_clock(&trip) && can_travel(exam)) {
        travel(&trip);
    }
    consumer_close(trip.consumer);
    producer_close(trip.producer);
    g_free(trip.token);
}
