#include "dispatch.h"

#include "trace.h"
#include "turn.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

enum { LOG_INTERVAL_MS = 10000 };

static bool is_time_to_log(int64_t *next_ms)
{
    int64_t now_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (now_ms < *next_ms)
        return false;
    *next_ms = now_ms + LOG_INTERVAL_MS;
    return true;
}

static struct retryd_table *table_of(const struct retryd_partition *partition)
{
    return partition->pair ? &partition->pair->table : NULL;
}

static rd_kafka_topic_t *source_of(const struct retryd_dispatcher *dispatcher,
                                   const rd_kafka_topic_t *own)
{
    for (size_t i = 0; i < dispatcher->topic_count; i++) {
        if (dispatcher->topics[i].own == own && dispatcher->topics[i].source != own)
            return dispatcher->topics[i].source;
    }
    return NULL;
}

/* For the length of the call, a message from the own topic says that it stands on the source. It
 * is changed in place, because librdkafka finds a message's headers by its address. */
static void call_handler(struct retryd_dispatcher *dispatcher, retryd_record *record,
                         rd_kafka_topic_t *source)
{
    rd_kafka_message_t *message = (rd_kafka_message_t *)record->message;
    const rd_kafka_message_t as_read = *message;
    if (source) {
        bool is_origin = strcmp(record->topic, rd_kafka_topic_name(source)) == 0;
        message->rkt = source;
        message->partition = is_origin ? retryd_record_partition(record) : -1;
        message->offset = is_origin ? retryd_record_offset(record) : -1;
    }
    retryd_trace_call(record, dispatcher->handler, dispatcher->opaque);
    *message = as_read;

    int64_t now_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (record->verdict == RETRYD_UNAVAILABLE && record->dependency.size == 0)
        retryd_pace_slow_down(&dispatcher->pace, !retryd_record_outage(record).is_set, now_ms);
    else
        retryd_pace_speed_up(&dispatcher->pace, now_ms);
}

static void move_to(struct retryd_partition *partition, int64_t offset)
{
    partition->next_offset = offset;
    if (partition->pair)
        partition->pair->is_changed = true;
}

static void conclude(struct retryd_dispatcher *dispatcher, struct retryd_partition *partition,
                     const retryd_record *record, enum retryd_turn turn, int64_t now_ms)
{
    if (turn == RETRYD_FOLLOW || record->verdict != RETRYD_NOT_FAILED) {
        if (retryd_publisher_submit(dispatcher->publisher, record, &partition->backlog, now_ms,
                                    dispatcher->failure) != 0) {
            /* The table speaks of a wrapper that does not exist, so it must not be committed. */
            if (partition->pair)
                partition->pair->table.is_set = false;
            return;
        }
    } else {
        retryd_publisher_send_receipt(dispatcher->publisher, record);
        if (turn == RETRYD_CALL || retryd_record_is_foreign(record))
            retryd_count(record->config,
                         turn == RETRYD_CALL ? RETRYD_EVENT_HANDLED : RETRYD_EVENT_SKIPPED,
                         partition->topic, record->id, NULL);
    }
    move_to(partition, record->message->offset + 1);
}

static void take_own(struct retryd_dispatcher *dispatcher, struct retryd_partition *partition,
                     retryd_record *record, rd_kafka_topic_t *source)
{
    struct retryd_table *table = table_of(partition);
    if (record->order.is_set && !record->receipt.data && !dispatcher->has_blamed_service) {
        dispatcher->has_blamed_service = true;
        retryd_log(record->config, LOG_ERR, "this retryd is too old for key order: upgrade it");
    }
    if (retryd_turn_is_stray(table, record) && is_time_to_log(&dispatcher->next_stray_log_ms))
        retryd_log(record->config, LOG_WARNING,
                   "handling a record without its order, since %s id=%s",
                   table ? "the source's position has jumped" : "order is off", record->id);

    enum retryd_turn turn = retryd_turn_of_own(table, record);
    if (turn == RETRYD_CALL)
        call_handler(dispatcher, record, source);
    int64_t now_ms = retryd_clock_ms(CLOCK_REALTIME);
    retryd_turn_end_own(table, record, turn, now_ms);
    conclude(dispatcher, partition, record, turn, now_ms);
}

/* Starts a new table at a jump. Returns whether the table may take a record at offset. */
static bool prepare_table(struct retryd_dispatcher *dispatcher, struct retryd_pair *pair,
                          int64_t offset)
{
    const struct retryd_partition *source = pair->source;
    int64_t log_start = -1, log_end;
    /* With no gap nothing was missed, wherever the partition starts by now. */
    if (offset > pair->table.next)
        rd_kafka_get_watermark_offsets(dispatcher->assignment->kafka->handle, source->topic,
                                       source->number, &log_start, &log_end);
    if (retryd_table_is_jump(&pair->table, offset, log_start)) {
        if (pair->table.is_set)
            retryd_log(dispatcher->publisher->config, LOG_WARNING,
                       "%s [%" PRId32 "] has jumped from offset %" PRId64 " to %" PRId64
                       ": the records that wait for its %zu blocked keys lose their order",
                       source->topic, source->number, pair->table.next, offset, pair->table.count);
        retryd_pair_restart(pair, offset, dispatcher->failure);
        return false;
    }
    return pair->is_epoch_committed && dispatcher->assignment->room.is_known;
}

static void say_blocked(struct retryd_dispatcher *dispatcher,
                        const struct retryd_partition *partition, const retryd_record *record)
{
    if (is_time_to_log(&dispatcher->next_blocked_log_ms))
        retryd_log(record->config, LOG_WARNING,
                   "%s [%" PRId32 "] waits until a key comes free: at most %zu can be blocked",
                   partition->topic, partition->number,
                   retryd_table_capacity(dispatcher->assignment->room.size));
    retryd_count(record->config, RETRYD_EVENT_BLOCKED, partition->topic, record->id, NULL);
}

/* Returns false if the arrival has to wait. */
static bool take_source(struct retryd_dispatcher *dispatcher, struct retryd_partition *partition,
                        const struct retryd_arrival *arrival)
{
    retryd_record *record = arrival->record;
    if (partition->pair && !prepare_table(dispatcher, partition->pair, arrival->offset))
        return !record;
    if (!record)
        return true;

    struct retryd_table *table = table_of(partition);
    enum retryd_turn turn = retryd_turn_of_source(table, dispatcher->assignment->room.size, record);
    if (turn == RETRYD_WAIT && !partition->is_blocked)
        say_blocked(dispatcher, partition, record);
    partition->is_blocked = turn == RETRYD_WAIT;
    if (turn == RETRYD_WAIT)
        return false;
    int64_t start_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (turn == RETRYD_FOLLOW && partition->pair &&
        retryd_turn_waits_for_key(&partition->pair->chase, table, record, start_ms))
        return false;
    if (turn == RETRYD_CALL) {
        int64_t wait_ms = retryd_pace_wait_ms(&dispatcher->pace, start_ms);
        if (wait_ms > 0) {
            dispatcher->paced_until_ms = start_ms + wait_ms;
            return false;
        }
        dispatcher->pace.last_call_ms = start_ms;
        call_handler(dispatcher, record, NULL);
    }
    int64_t now_ms = retryd_clock_ms(CLOCK_REALTIME);
    retryd_turn_end_source(table, record, now_ms);
    conclude(dispatcher, partition, record, turn, now_ms);
    return true;
}

static void arrive(struct retryd_dispatcher *dispatcher, struct retryd_partition *partition,
                   struct retryd_arrival *arrival)
{
    bool is_taken = STAILQ_EMPTY(&partition->arrivals) && !retryd_pace_is_wary(&dispatcher->pace) &&
                    take_source(dispatcher, partition, arrival);
    if (!is_taken && retryd_partition_keep(partition, arrival))
        return;
    if (!is_taken)
        retryd_error_set(dispatcher->failure, "out of memory");
    retryd_arrival_clear(arrival);
}

void retryd_dispatch_record(struct retryd_dispatcher *dispatcher, rd_kafka_event_t *event)
{
    struct retryd_arrival arrival = { .event = event };
    const rd_kafka_message_t *message = rd_kafka_event_message_next(event);
    struct retryd_partition *partition =
        message ? retryd_assignment_find(dispatcher->assignment, rd_kafka_topic_name(message->rkt),
                                         message->partition)
                : NULL;
    if (partition) {
        retryd_assignment_start_at(dispatcher->assignment, partition, message->offset);
        arrival.offset = message->offset;
        arrival.record =
            retryd_record_of(dispatcher->publisher->config, message, dispatcher->failure);
    }
    rd_kafka_topic_t *source = arrival.record ? source_of(dispatcher, message->rkt) : NULL;
    if (source)
        take_own(dispatcher, partition, arrival.record, source);
    if (arrival.record && !source)
        arrive(dispatcher, partition, &arrival);
    else
        retryd_arrival_clear(&arrival);
}

void retryd_dispatch_end(struct retryd_dispatcher *dispatcher,
                         const rd_kafka_topic_partition_t *end)
{
    struct retryd_partition *partition =
        retryd_assignment_find(dispatcher->assignment, end->topic, end->partition);
    if (!partition)
        return;
    retryd_assignment_start_at(dispatcher->assignment, partition, end->offset);
    /* A jump with no record after it needs its table too: followers may wait for the old one. */
    if (partition->owns_pair)
        arrive(dispatcher, partition, &(struct retryd_arrival){ .offset = end->offset });
    else if (partition->pair)
        move_to(partition, end->offset);
}

bool retryd_dispatch_waiting(struct retryd_dispatcher *dispatcher)
{
    struct retryd_assignment *assignment = dispatcher->assignment;
    if (rd_kafka_assignment_lost(assignment->kafka->handle))
        return false;
    struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        if (STAILQ_EMPTY(&partition->arrivals) || partition->is_revoked ||
            partition->backlog.held_count > 0 ||
            !take_source(dispatcher, partition, STAILQ_FIRST(&partition->arrivals)))
            continue;
        retryd_partition_drop_first(partition);
        /* To the back, so that the partitions share the pace. */
        TAILQ_REMOVE(&assignment->partitions, partition, link);
        TAILQ_INSERT_TAIL(&assignment->partitions, partition, link);
        return true;
    }
    return false;
}
