#include "retry/overflow.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "retry/intake.h"

/* Multiples of the room left. The gap between them makes each fetch worth starting. */
enum { SHARE_FULL = 3, SHARE_REFILL = 2, LOOK_AGAIN_MS = 100 };

struct overflow {
    struct instance *instance;
    struct consumer *consumer; /* Opened on first use. */
    struct queue *queue;       /* Being refilled; it counts as a flight, so that it stays. */
    bool is_in_batch, is_finished, is_looking;
    int64_t room_bytes;
    struct task look;
    int64_t logged_ms;
};

bool overflow_is_needed(const struct queue *queue, int64_t used_bytes, int64_t room_bytes)
{
    /* Once a queue overflows, all its later records do: the overflow is one stretch of offsets. */
    if (queue->now.overflow_count > 0)
        return true;
    return room_bytes > 0 && used_bytes >= SHARE_FULL * room_bytes &&
           target_stored_bytes(queue->target) >= SHARE_FULL * room_bytes;
}

void overflow_leave(struct overflow *overflow, struct queue *queue, struct place place)
{
    struct queue_state *state = backlog_change_queue(overflow->instance->backlog, queue);
    if (state->overflow_count++ == 0) {
        state->overflow = place;
        if (log_is_due(&overflow->logged_ms))
            log_warn("%s has used its share of the store; its further records wait in Kafka",
                     queue->target->name);
    }
    state->overflow.due_ms = MIN(state->overflow.due_ms, place.due_ms);
    overflow_wake(overflow);
}

static void stop(struct overflow *overflow)
{
    const struct source *source = overflow->queue->source;
    consumer_unfollow(overflow->consumer, source->topic, source->partition);
    overflow->queue->flights--;
    overflow->queue = NULL;
    overflow_wake(overflow);
}

/* The state to change, or NULL if the refill is over. */
static struct queue_state *begin(struct overflow *overflow)
{
    struct queue *queue = overflow->queue;
    if (!queue || overflow->is_finished || !queue->source->is_owned)
        return NULL;
    struct queue_state *state = backlog_change_queue(overflow->instance->backlog, queue);
    if (!overflow->is_in_batch)
        overflow->room_bytes = intake_room_bytes(overflow->instance);
    overflow->is_in_batch = true;
    return state;
}

/* All below `offset` has been looked at. From the source's position on, intake takes over. */
static void advance(struct overflow *overflow, struct queue_state *state, int64_t offset)
{
    state->overflow.offset = MAX(state->overflow.offset, offset);
    if (offset >= overflow->queue->source->now.bookmark.position) {
        state->overflow_count = 0;
        overflow->is_finished = true;
    }
}

static void check_retention(struct overflow *overflow, int64_t wanted, int64_t offset)
{
    const struct source *source = overflow->queue->source;
    int64_t low = -1, high = -1;
    if (offset > wanted)
        consumer_watermarks(overflow->consumer, source->topic, source->partition, &low, &high);
    if (low > wanted)
        log_error("%s [%d] deleted offsets %" PRId64 " to %" PRId64 " while records for %s waited "
                  "there; raise its retention",
                  source->topic, source->partition, wanted, low - 1, overflow->queue->target->name);
}

static void on_record(void *context, const struct record *record)
{
    struct overflow *overflow = context;
    struct instance *instance = overflow->instance;
    struct queue_state *state = begin(overflow);
    if (!state || record->offset < state->overflow.offset)
        return;
    check_retention(overflow, state->overflow.offset, record->offset);

    struct queue *queue = overflow->queue;
    struct source *source = queue->source;
    struct arrival *arrival =
        record->offset < source->now.bookmark.position
            ? intake_read(instance->intake,
                          group_find(instance->group, source->topic, source->partition), record)
            : NULL;
    if (arrival && slice_equal(arrival->claim.target, queue->target_name) &&
        slice_equal(arrival->wrapper.group, queue->group)) {
        if (target_stored_bytes(queue->target) >= SHARE_FULL * overflow->room_bytes ||
            (int64_t)arrival->bytes.size > overflow->room_bytes) {
            overflow->is_finished = true;
            return;
        }
        overflow->room_bytes -=
            intake_put(instance->intake, intake_queue(instance->intake, source, arrival), arrival);
        state->overflow_count = MAX(state->overflow_count - 1, 1);
    }
    advance(overflow, state, record->offset + 1);
}

static void on_end(void *context, const struct partition_offset *end)
{
    struct overflow *overflow = context;
    struct queue_state *state = begin(overflow);
    if (state) {
        check_retention(overflow, state->overflow.offset, end->offset);
        advance(overflow, state, end->offset);
    }
}

static void on_batch_end(void *context)
{
    struct overflow *overflow = context;
    struct error err;
    if (overflow->is_in_batch && backlog_commit(overflow->instance->backlog, &err) != 0) {
        instance_store_failed(overflow->instance, &err);
        overflow->is_finished = true;
    }
    overflow->is_in_batch = false;
    if (overflow->queue && (overflow->is_finished || !overflow->queue->source->is_owned))
        stop(overflow);
}

/* Of the overflowing queues whose targets have room, the one that is due first. */
static struct queue *choose(struct overflow *overflow, bool *has_any)
{
    struct instance *instance = overflow->instance;
    struct queue *best = NULL;
    int64_t room_bytes = ABSENT;
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, instance->backlog->queues);
    for (struct queue *queue = NULL; g_hash_table_iter_next(&queues, (void **)&queue, NULL);) {
        if (queue->saved.overflow_count == 0 || !queue->source->is_owned)
            continue;
        *has_any = true;
        if (room_bytes == ABSENT)
            room_bytes = intake_room_bytes(instance);
        if ((!best || queue->saved.overflow.due_ms < best->saved.overflow.due_ms) &&
            target_stored_bytes(queue->target) < SHARE_REFILL * room_bytes)
            best = queue;
    }
    return instance_check_store(instance) == 0 ? best : NULL;
}

static void look(void *context)
{
    static const struct consumer_events events = { on_record, on_end, on_batch_end };
    struct overflow *overflow = context;
    overflow->is_looking = false;
    if (overflow->queue || overflow->instance->is_stopping)
        return;

    bool has_any = false;
    struct queue *queue = choose(overflow, &has_any);
    struct error err;
    if (queue && !overflow->consumer) {
        overflow->consumer = consumer_open(overflow->instance->config, &events, overflow, &err);
        if (!overflow->consumer && log_is_due(&overflow->logged_ms))
            log_error("cannot start a consumer: %s", err.text);
    }
    if (queue && overflow->consumer) {
        overflow->queue = queue;
        overflow->is_finished = false;
        queue->flights++;
        consumer_follow(overflow->consumer,
                        &(struct partition_offset){ queue->source->topic, queue->source->partition,
                                                    queue->saved.overflow.offset });
    } else if (has_any) {
        overflow_wake(overflow);
    }
}

void overflow_wake(struct overflow *overflow)
{
    if (!overflow->is_looking)
        task_after(&overflow->look, LOOK_AGAIN_MS);
    overflow->is_looking = true;
}

struct overflow *overflow_new(struct instance *instance)
{
    struct overflow *overflow = g_new0(struct overflow, 1);
    overflow->instance = instance;
    task_init(&overflow->look, look, overflow);
    return overflow;
}

void overflow_free(struct overflow *overflow)
{
    if (!overflow)
        return;
    task_stop(&overflow->look);
    consumer_close(overflow->consumer);
    g_free(overflow);
}
