#include "retry/intake.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/log.h"
#include "cluster/decisions.h"
#include "retry/overflow.h"
#include "retry/release.h"

enum { FULL_RECHECK_MS = 100, FAILURE_RECHECK_MS = 1000, ROW_OVERHEAD_BYTES = 64 };

struct intake {
    struct instance *instance;
    struct arrival arrival;
    bool is_in_batch;
    int64_t room_bytes; /* Counted down during a batch. */
    int64_t used_bytes;
    const char *pause_reason;
    int64_t needed_bytes; /* For the record that did not fit. */
    struct task resume;
    struct log_gate received_gate, dead_gate;
    int64_t logged_ms, missing_logged_ms;
};

static int64_t reserve_bytes(const struct instance *instance)
{
    return MIN(instance->config->store_max_bytes / 16, 16 * MIB);
}

int64_t intake_room_bytes(struct instance *instance)
{
    return db_usage(instance->db).room_bytes - reserve_bytes(instance);
}

static void pause_intake(struct intake *intake, const char *reason, int64_t recheck_ms)
{
    const struct group *group = intake->instance->group;
    const GPtrArray *all = group_owned(group);
    for (guint i = 0; i < all->len; i++) {
        const struct source *source = ((struct owned *)all->pdata[i])->source;
        consumer_pause(group_consumer(group), source->topic, source->partition);
    }
    intake->pause_reason = reason;
    task_after(&intake->resume, recheck_ms);
}

static void fail(struct intake *intake, const struct error *err)
{
    instance_store_failed(intake->instance, err);
    pause_intake(intake, "its store cannot be written", FAILURE_RECHECK_MS);
}

static void try_resume(void *context)
{
    struct intake *intake = context;
    struct instance *instance = intake->instance;

    /* With some room to spare, so that it does not pause again at the next record. */
    int64_t room_bytes = intake_room_bytes(instance);
    if (instance_check_store(instance) != 0 ||
        room_bytes < MAX(intake->needed_bytes, reserve_bytes(instance))) {
        task_after(&intake->resume, FULL_RECHECK_MS);
        return;
    }
    intake_restart(intake);
    const GPtrArray *all = group_owned(instance->group);
    for (guint i = 0; i < all->len; i++)
        group_rewind(instance->group, all->pdata[i]);
}

void intake_restart(struct intake *intake)
{
    task_stop(&intake->resume);
    intake->pause_reason = NULL;
    intake->needed_bytes = 0;
}

void intake_on_batch_end(void *context)
{
    struct instance *instance = context;
    struct intake *intake = instance->intake;
    if (!intake->is_in_batch)
        return;
    intake->is_in_batch = false;
    struct error err;
    if (backlog_commit(instance->backlog, &err) != 0)
        fail(intake, &err);
}

static void begin_batch(struct intake *intake)
{
    if (intake->is_in_batch)
        return;
    intake->is_in_batch = true;
    db_begin(intake->instance->db);
    struct db_usage usage = db_usage(intake->instance->db);
    intake->room_bytes = usage.room_bytes - reserve_bytes(intake->instance);
    intake->used_bytes = usage.used_bytes;
}

struct arrival *intake_read(struct intake *intake, const struct owned *owned,
                            const struct record *record)
{
    struct instance *instance = intake->instance;
    struct arrival *arrival = &intake->arrival;
    arrival_read(arrival, record, instance->config, owned->adoption, owned->source->adopted_at_ms,
                 instance_now_ms(intake->instance));
    if (checkpoint_is_done(&owned->checkpoint, &arrival->claim) ||
        (!arrival->is_dead &&
         decisions_cancel_covers(instance->decisions, &arrival->wrapper, record->timestamp_ms) > 0))
        return NULL;
    return arrival;
}

struct queue *intake_queue(struct intake *intake, struct source *source, struct arrival *arrival)
{
    struct targets *targets = intake->instance->targets;
    if (!arrival->is_dead) {
        struct queue *queue =
            targets_queue(targets, source, arrival->claim.target, arrival->wrapper.group);
        if (queue)
            return queue;
        arrival_refuse(arrival,
                       "too many targets are waiting: an instance takes 10,000, and 50,000 "
                       "combinations of partition, target and group",
                       instance_now_ms(intake->instance));
    }
    return targets_queue(targets, source, NO_SLICE, NO_SLICE);
}

static int64_t row_bytes(const struct arrival *arrival)
{
    /* Pages are not filled to the brim. */
    return (int64_t)(arrival->bytes.size + arrival->bytes.size / 8) + ROW_OVERHEAD_BYTES;
}

static void note_delay(struct intake *intake, struct source *source, const struct arrival *arrival)
{
    struct source_state *state = backlog_change_source(intake->instance->backlog, source);
    if (arrival->claim.is_configured && !arrival->is_dead)
        state->configured_delay_ms =
            MAX(state->configured_delay_ms, (int64_t)arrival->claim.delay_ms);
}

int64_t intake_put(struct intake *intake, struct queue *queue, const struct arrival *arrival)
{
    struct place place = { arrival->due_ms, arrival->claim.offset };
    note_delay(intake, queue->source, arrival);
    backlog_put(intake->instance->backlog, queue, place, arrival->wrapper.delay_ms, arrival->bytes);
    release_note(intake->instance->release, queue, place);
    return row_bytes(arrival);
}

static void count(struct intake *intake, const struct queue *queue, const struct arrival *arrival)
{
    struct counters *metrics = intake->instance->counters;
    const struct wrapper *wrapper = &arrival->wrapper;
    struct tally *tally = arrival->is_dead
                              ? counters_tally(metrics, arrival->claim.target, wrapper->group)
                              : queue->tally;
    tally->received++;
    counters_tier(metrics, queue->source->topic)->received++;

    if (arrival->is_dead && log_gate_pass(&intake->dead_gate, LOG_LEVEL_WARN)) {
        log_write(LOG_LEVEL_WARN, wrapper_log_fields(wrapper), "dead letter, %s%s%s",
                  dead_reason_name(wrapper->dead_reason), arrival->cause ? ": " : "",
                  arrival->cause ? arrival->cause : "");
    } else if (!arrival->is_dead && log_gate_pass(&intake->received_gate, LOG_LEVEL_INFO)) {
        json_t *fields = wrapper_log_fields(wrapper);
        json_object_set_new(fields, "delay_ms", json_integer((json_int_t)wrapper->delay_ms));
        log_write(LOG_LEVEL_INFO, fields, "received");
    }
}

/* Returns false if the store is full. */
static bool take_record(struct intake *intake, struct owned *owned, const struct record *record)
{
    struct instance *instance = intake->instance;
    struct arrival *arrival = intake_read(intake, owned, record);
    if (!arrival) {
        instance->counters->skipped++;
        return true;
    }

    struct queue *queue = intake_queue(intake, owned->source, arrival);
    if (!arrival->is_dead && !owned->adoption &&
        overflow_is_needed(queue, intake->used_bytes, intake->room_bytes)) {
        note_delay(intake, owned->source, arrival);
        overflow_leave(instance->overflow, queue,
                       (struct place){ arrival->due_ms, record->offset });
    } else if (row_bytes(arrival) <= intake->room_bytes) {
        int64_t bytes = intake_put(intake, queue, arrival);
        intake->room_bytes -= bytes;
        intake->used_bytes += bytes;
    } else {
        intake->needed_bytes = row_bytes(arrival);
        return false;
    }
    count(intake, queue, arrival);
    return true;
}

static bool break_reading(struct intake *intake, struct owned *owned, bool is_same_log,
                          int64_t position)
{
    intake_on_batch_end(intake->instance);
    if (intake->pause_reason)
        return false;

    const struct source *source = owned->source;
    if (!is_same_log)
        log_warn("%s [%d] is not the log that was read before; reading it from its beginning, and "
                 "delivering what the store has of the old one",
                 source->topic, source->partition);
    else if (source->saved.bookmark.position > 0)
        log_error("%s [%d] no longer has offsets %" PRId64 " to %" PRId64 "; whichever store still "
                  "has them delivers them. Its retention must outlast max_delay and an outage",
                  source->topic, source->partition, source->saved.bookmark.position, position - 1);

    struct error err;
    if (group_break_reading(intake->instance->group, owned, is_same_log, position, &err) == 0)
        return true;
    fail(intake, &err);
    return false;
}

/* Acts on a verdict about what came at `offset`. Returns whether to go on with that. */
static bool follow_verdict(struct intake *intake, struct owned *owned,
                           enum bookmark_verdict verdict, int64_t offset)
{
    struct group *group = intake->instance->group;
    if (verdict == BOOKMARK_OTHER_LOG) {
        break_reading(intake, owned, false, 0);
    } else if (verdict == BOOKMARK_DOUBT) {
        intake_on_batch_end(intake->instance);
        if (!intake->pause_reason)
            group_rewind(group, owned);
    }
    if (verdict != BOOKMARK_NEW)
        return false;

    /* Transactions leave holes too; only the start of the log tells that records were deleted. */
    const struct source *source = owned->source;
    int64_t position = source->now.bookmark.position, low = -1, high = -1;
    if (offset > position)
        consumer_watermarks(group_consumer(group), source->topic, source->partition, &low, &high);
    return low <= position || break_reading(intake, owned, true, MIN(low, offset));
}

static struct owned *reading_of(struct instance *instance, const char *topic, int64_t partition)
{
    if (instance->intake->pause_reason || !group_is_member(instance->group))
        return NULL;
    return group_find(instance->group, topic, partition);
}

void intake_on_record(void *context, const struct record *record)
{
    struct instance *instance = context;
    struct intake *intake = instance->intake;
    struct owned *owned = reading_of(instance, record->topic.data, record->partition);
    if (!owned)
        return;
    if (record->offset >> BACKLOG_OFFSET_BITS) {
        log_error("%s has offsets past the limit of 2^45; use a new topic", owned->source->topic);
        instance_end(instance, INSTANCE_FAILED);
        return;
    }

    struct anchor anchor = { record->offset, record_fingerprint(record) };
    enum bookmark_verdict verdict =
        anchor_is_refuted_by_record(owned->checkpoint.anchor, anchor)
            ? BOOKMARK_OTHER_LOG
            : bookmark_judge_record(&owned->source->now.bookmark, anchor);
    if (!follow_verdict(intake, owned, verdict, record->offset))
        return;

    begin_batch(intake);
    if (take_record(intake, owned, record)) {
        bookmark_advance(&backlog_change_source(instance->backlog, owned->source)->bookmark,
                         anchor);
        return;
    }
    if (log_is_due(&intake->logged_ms))
        log_warn("the store is full, so intake pauses while release goes on; raise [store] "
                 "max_size or free the disk. Next is %s [%d] at offset %" PRId64
                 ", which needs %" PRId64 " bytes",
                 owned->source->topic, owned->source->partition, record->offset,
                 intake->needed_bytes);
    pause_intake(intake, "its store is full", FULL_RECHECK_MS);
}

void intake_on_end(void *context, const struct partition_offset *end)
{
    struct instance *instance = context;
    struct owned *owned = reading_of(instance, end->topic, end->partition);
    if (!owned)
        return;

    enum bookmark_verdict verdict = bookmark_judge_end(&owned->source->now.bookmark, end->offset);
    if (verdict != BOOKMARK_DOUBT &&
        anchor_is_refuted_by_end(owned->checkpoint.anchor, end->offset))
        verdict = BOOKMARK_OTHER_LOG;
    if (follow_verdict(instance->intake, owned, verdict, end->offset)) {
        begin_batch(instance->intake);
        backlog_change_source(instance->backlog, owned->source)->bookmark.position = end->offset;
    }
}

void intake_on_missing(void *context, const char *topic)
{
    struct instance *instance = context;
    intake_on_batch_end(instance);
    if (log_is_due(&instance->intake->missing_logged_ms))
        log_warn("topic %s, or a partition of it, does not exist", topic);

    /* It may come back as another log, which only reading from the bookmark again shows. */
    const GPtrArray *all = group_owned(instance->group);
    for (guint i = 0; i < all->len; i++) {
        const struct source *source = ((struct owned *)all->pdata[i])->source;
        if (!source->now.bookmark.is_resuming &&
            reading_of(instance, topic, source->partition) == all->pdata[i])
            group_rewind(instance->group, all->pdata[i]);
    }
}

const char *intake_pause_reason(const struct intake *intake)
{
    return intake->pause_reason;
}

struct intake *intake_new(struct instance *instance)
{
    struct intake *intake = g_new0(struct intake, 1);
    intake->instance = instance;
    arrival_init(&intake->arrival);
    task_init(&intake->resume, try_resume, intake);
    return intake;
}

void intake_free(struct intake *intake)
{
    if (!intake)
        return;
    task_stop(&intake->resume);
    arrival_clear(&intake->arrival);
    g_free(intake);
}
