#include "retry/overflow.h"

enum { LOOK_AGAIN_MS = 100, SILENCE_MS = 10000 };

struct overflow {
    struct reader reader;
    struct intake *intake;
    struct queue *queue;        /* Being fetched for, or NULL. */
    struct overflow_state rest; /* What this pass has left in Kafka again. */
    int64_t changes;            /* The queue's when the pass began. With any, it goes to the end. */
    struct store_room room;
    bool is_in_batch, is_finished, is_looking;
    int64_t heard_ms;
    struct task look;
};

/* The partition and the state to change; NULL if the pass is over. */
static struct partition *begin(struct overflow *overflow, struct overflow_state **state)
{
    struct intake *intake = overflow->intake;
    struct partition *partition =
        intake_find(intake, overflow->reader.topic, overflow->reader.partition);
    overflow->is_finished |= !partition || partition->log != overflow->queue->log;
    if (overflow->is_finished)
        return NULL;
    if (!overflow->is_in_batch)
        overflow->room = intake_room(intake);
    overflow->is_in_batch = true;
    overflow->heard_ms = clock_steady_ms();
    *state = &backlog_change(intake->backlog, overflow->queue)->overflow;
    return partition;
}

/* All below `offset` has been looked at. From where intake stands, it takes over. */
static void advance(struct overflow *overflow, struct overflow_state *state, int64_t offset)
{
    struct log *log = overflow->queue->log;
    const struct reader *reader = &overflow->reader;
    int64_t low = offset > reader->check.at.next + 1 ? reader_low_offset(reader) : -1;
    if (low > reader->check.at.next)
        takeover_pass_gap(overflow->intake->progress, log, reader->check.at.next, MIN(low, offset),
                          low);

    if (offset >= log->read) {
        overflow->rest.left_ms = state->left_ms;
        *state = overflow->rest;
        overflow->queue->overflow_changes -= overflow->changes;
        overflow->is_finished = true;
    } else if (overflow->rest.count == 0) {
        state->offset = offset;
    }
}

/* The pass ends at a record that has no room, unless one behind it may be due first. */
static void leave_again(struct overflow *overflow, struct overflow_state *state, int64_t offset)
{
    const struct intake *intake = overflow->intake;
    const struct overflow_state *rest = &overflow->rest;
    int64_t soon_ms = instance_now_ms(intake->instance) + ADMISSION_SOON_MS;
    intake_leave(intake, &overflow->rest, offset);
    state->offset = rest->offset;
    state->bytes = rest->bytes;
    state->due_ms = rest->due_ms;
    if (!state->is_out_of_order)
        state->earliest_ms = rest->earliest_ms;
    overflow->is_finished = overflow->changes == 0 &&
                            (state->earliest_ms > soon_ms || intake->arrival.due_ms <= soon_ms);
}

/* A record can belong to another queue than when it was left: one that has become a marker, or for
 * which there is now room for a gate. That queue must come to it. */
static void hand_over(struct intake *intake, struct queue *queue, int64_t offset)
{
    const struct overflow_state *left = queue_overflow_now(queue);
    if (left->count > 0 && left->offset <= offset)
        return;
    struct overflow_state *state = &backlog_change(intake->backlog, queue)->overflow;
    intake_leave(intake, state, offset);
    state->offset = offset;
    state->left_ms = instance_now_ms(intake->instance);
}

static bool on_record(struct reader *reader, const struct record *record)
{
    struct overflow *overflow = reader->context;
    struct overflow_state *state = NULL;
    struct partition *partition = begin(overflow, &state);
    if (!partition)
        return false;

    const struct log *log = partition->log;
    bool is_left = record->offset < log->read && !offset_set_has(&log->stored, record->offset) &&
                   !offset_set_has(&log->account.done, record->offset);
    struct queue *queue = is_left ? intake_read_again(overflow->intake, partition, record) : NULL;
    if (queue && queue != overflow->queue) {
        hand_over(overflow->intake, queue, record->offset);
    } else if (queue) {
        struct arrival *arrival = &overflow->intake->arrival;
        arrival->due_ms = intake_due_if_left(overflow->intake, state);
        if (intake_admit(overflow->intake, overflow->queue, record, &overflow->room,
                         overflow->rest.count > 0) > ADMIT_TO_PASSAGE) {
            leave_again(overflow, state, record->offset);
        } else {
            state->count = MAX(state->count - 1, 1);
            state->due_ms = MAX(state->due_ms, arrival->due_ms);
        }
    }
    advance(overflow, state, record->offset + 1);
    return true;
}

static void on_end(struct reader *reader, int64_t offset)
{
    struct overflow_state *state = NULL;
    if (begin(reader->context, &state))
        advance(reader->context, state, offset);
}

/* Intake comes to the same finding, and acts on it. */
static void on_other_log(struct reader *reader)
{
    ((struct overflow *)reader->context)->is_finished = true;
}

static void on_batch_end(void *context)
{
    struct overflow *overflow = context;
    overflow->is_finished |=
        overflow->is_in_batch && backlog_commit(overflow->intake->backlog) != 0;
    overflow->is_in_batch = false;
    if (overflow->is_finished)
        task_soon(&overflow->look);
}

static bool has_room(const struct queue *queue, struct store_room room, int64_t now_ms)
{
    const struct overflow_state *state = queue_overflow(queue);
    return admission_judge(room, route_load(queue->route), admission_bytes(state->bytes),
                           state->earliest_ms <= now_ms + ADMISSION_SOON_MS,
                           true) <= ADMIT_TO_PASSAGE;
}

/* Of the overflowing queues that have room or must be counted again, the one that is due first. */
static struct queue *choose(struct overflow *overflow, bool *has_any)
{
    struct intake *intake = overflow->intake;
    struct store_room room = intake_room(intake);
    int64_t now_ms = instance_now_ms(intake->instance);
    struct queue *best = NULL;
    for (guint i = 0; i < intake->partitions->len; i++) {
        const struct log *log = ((struct partition *)intake->partitions->pdata[i])->log;
        for (guint q = 0; log && q < log->queues->len; q++) {
            struct queue *queue = log->queues->pdata[q];
            const struct overflow_state *state = queue_overflow(queue);
            *has_any |= state->count > 0;
            if (state->count > 0 && (!best || state->due_ms < queue_overflow(best)->due_ms) &&
                (queue->overflow_changes > 0 || has_room(queue, room, now_ms)) &&
                !readers_find(intake->instance->readers, log->account.topic,
                              log->account.partition))
                best = queue;
        }
    }
    intake->is_full &= *has_any && room.free_bytes < 2 * room.passage_bytes;
    return instance_check_store(intake->instance) == 0 ? best : NULL;
}

static void start_pass(struct overflow *overflow, struct queue *queue)
{
    const struct account *account = &queue->log->account;
    struct instance *instance = overflow->intake->instance;
    overflow->queue = queue;
    overflow->rest = (struct overflow_state){ 0 };
    overflow->changes = queue->overflow_changes;
    overflow->is_finished = false;
    overflow->heard_ms = clock_steady_ms();
    queue->users++;
    overflow->reader.topic = account->topic;
    overflow->reader.partition = account->partition;
    overflow->reader.may_be_compacted = config_adoption(instance->config, account->topic) != NULL;
    reader_start(&overflow->reader, instance->readers,
                 (struct read_position){ queue_overflow(queue)->offset, account->witness });
}

static void look(void *context)
{
    struct overflow *overflow = context;
    overflow->is_looking = false;
    bool has_any = overflow->queue != NULL;
    if (overflow->queue &&
        (overflow->is_finished || clock_steady_ms() - overflow->heard_ms > SILENCE_MS)) {
        overflow->is_finished = false;
        reader_stop(&overflow->reader);
        overflow->queue->users--;
        overflow->queue = NULL;
    } else if (!overflow->queue && !overflow->intake->instance->is_stopping) {
        struct queue *queue = choose(overflow, &has_any);
        if (queue)
            start_pass(overflow, queue);
    }
    if (has_any)
        overflow_wake(overflow);
}

void overflow_wake(struct overflow *overflow)
{
    if (!overflow->is_looking)
        task_after(&overflow->look, LOOK_AGAIN_MS);
    overflow->is_looking = true;
}

struct overflow *overflow_new(struct intake *intake)
{
    static const struct reader_events events = { on_record, on_end, on_other_log, on_batch_end };
    struct overflow *overflow = g_new(struct overflow, 1);
    *overflow = (struct overflow){ { .events = &events, .context = overflow }, intake };
    task_init(&overflow->look, look, overflow);
    return overflow;
}

void overflow_free(struct overflow *overflow)
{
    task_stop(&overflow->look);
    g_free(overflow);
}
