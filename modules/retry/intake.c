#include "retry/intake.h"

#include <inttypes.h>

#include "base/counters.h"
#include "base/log.h"
#include "cluster/decisions.h"
#include "retry/schedules.h"
#include "store/schedule_rows.h"
#include "wire/plain_form.h"

enum { FAILURE_RECHECK_MS = 1000 };

struct store_room intake_room(const struct intake *intake)
{
    struct db_usage usage = db_usage(intake->instance->db);
    return store_room(usage.used_bytes, usage.room_bytes,
                      intake->instance->config->max_record_bytes);
}

static struct queue *choose_queue(struct intake *intake, struct log *log, int64_t now_ms)
{
    struct arrival *arrival = &intake->arrival;
    struct route_name name = route_name_of(&arrival->wrapper);
    if (name.traits & ROUTE_GATED)
        outages_limit(intake->outages, log, &name);
    bool has_key =
        !(name.traits & ROUTE_ORDERED) || followers_have_room(intake->followers, &arrival->wrapper);
    struct queue *queue = has_key ? backlog_queue(intake->backlog, log, &name) : NULL;
    if (queue)
        return queue;
    arrival_refuse(arrival,
                   has_key ? "too many routes are waiting: an instance takes 50,000 combinations "
                             "of partition, topic, group and target"
                           : "too many keys are blocked: an instance takes 200,000",
                   now_ms);
    return backlog_queue(intake->backlog, log, &ROUTE_NAME_DEAD);
}

struct queue *intake_read(struct intake *intake, struct partition *partition,
                          const struct record *record)
{
    struct instance *instance = intake->instance;
    struct arrival *arrival = &intake->arrival;
    struct log *log = partition->log;
    int64_t now_ms = instance_now_ms(instance);
    bool is_after_adoption = record->offset >= log->account.adopted_end;
    arrival_read(arrival, record, instance->config, partition->adoption,
                 is_after_adoption ? INT64_MIN : log->account.adopted_at_ms, now_ms);
    if (offset_set_has(&log->account.early, record->offset))
        arrival->due_ms = MIN(arrival->due_ms, now_ms);

    /* What cannot be read now may have had a delay when the marks were written. */
    int is_done = arrival->wrapper.dead_reason != DEAD_MALFORMED &&
                  checkpoint_marks_done(&partition->inherited, &arrival->claim);
    if (!is_done && !arrival->is_dead) {
        is_done =
            decisions_cancel_covers(instance->decisions, &arrival->wrapper, record->timestamp_ms);
        if (is_done > 0 && arrival->wrapper.order.is_set) {
            arrival_make_marker(arrival, now_ms);
            is_done = 0;
        }
    }
    if (is_done < 0)
        db_fail(instance->db, "cannot look up a cancellation");
    if (is_done > 0) {
        instance->counters->skipped++;
        progress_finish(intake->progress, log, record->offset, record->offset + 1);
    }
    if (is_done != 0)
        return NULL;

    return choose_queue(intake, log, now_ms);
}

static struct queue *refuse_schedule(struct intake *intake, struct log *log)
{
    arrival_refuse(&intake->arrival,
                   "the store has no room even for its schedule id; raise [store] max_size",
                   instance_now_ms(intake->instance));
    return backlog_queue(intake->backlog, log, &ROUTE_NAME_DEAD);
}

struct queue *intake_read_again(struct intake *intake, struct partition *partition,
                                const struct record *record)
{
    struct queue *queue = intake_read(intake, partition, record);
    int traits = queue ? queue->route->name.traits : 0;
    if ((traits & ROUTE_GATED) && !queue->route->gate)
        outages_note(intake->outages, queue->route, &intake->arrival.wrapper, record->timestamp_ms);

    /* One that is not in the index was refused, and may have missed its cancel. */
    if ((traits & ROUTE_SCHEDULED) &&
        !schedule_rows_have(intake->instance->db, queue->id, record->offset))
        return refuse_schedule(intake, queue->log);
    return queue;
}

static bool is_needed_by_its_key(const struct intake *intake, const struct queue *queue)
{
    return (queue->route->name.traits & ROUTE_FOLLOWERS) &&
           followers_is_near(intake->followers, &intake->arrival.wrapper);
}

enum admission intake_admit(struct intake *intake, struct queue *queue, const struct record *record,
                            struct store_room *room, bool needs_passage)
{
    const struct arrival *arrival = &intake->arrival;
    struct route *route = queue->route;
    int64_t bytes = admission_bytes((int64_t)arrival->bytes.size);

    /* Most records find room at once, without a look at the clocks. */
    enum admission admission = admission_judge(*room, route->load, bytes, false, false);
    if (admission != ADMIT || needs_passage) {
        bool is_due_soon = arrival->due_ms <= instance_now_ms(intake->instance) + ADMISSION_SOON_MS;
        admission = needs_passage && !is_due_soon
                        ? LEAVE_FOR_SHARE
                        : admission_judge(*room, route_load(route), bytes, is_due_soon, false);
    }
    if (admission > ADMIT_TO_PASSAGE && is_needed_by_its_key(intake, queue))
        admission = admission_judge(*room, (struct route_load){ 0 }, bytes, false, false);
    if (admission > ADMIT_TO_PASSAGE)
        return admission;

    if (admission == ADMIT_TO_PASSAGE) {
        route->load.passing_count++;
        route->load.passing_bytes += (int64_t)arrival->bytes.size;
    }
    room->free_bytes -= bytes;
    const struct block_record stored = { record->offset, record->timestamp_ms, arrival->bytes };
    backlog_put(intake->backlog, queue, arrival->due_ms, &stored);
    if (route->name.traits & ROUTE_ORDERED)
        followers_note(intake->followers, queue, arrival->due_ms, &stored, &arrival->wrapper);
    return admission;
}

int64_t intake_due_if_left(const struct intake *intake, const struct overflow_state *state)
{
    const struct arrival *arrival = &intake->arrival;
    return arrival->counts_from_now && state->count > 0
               ? MIN(arrival->due_ms, clock_add(state->left_ms, arrival->wrapper.delay_ms))
               : arrival->due_ms;
}

void intake_leave(const struct intake *intake, struct overflow_state *state, int64_t offset)
{
    int64_t due_ms = intake->arrival.due_ms;
    if (state->count++ == 0)
        *state = (struct overflow_state){ 1,      offset, (int64_t)intake->arrival.bytes.size,
                                          due_ms, due_ms, due_ms };
    state->is_out_of_order |= due_ms < state->last_due_ms;
    state->last_due_ms = due_ms;
    state->due_ms = MIN(state->due_ms, due_ms);
    state->earliest_ms = MIN(state->earliest_ms, due_ms);
}

static void count(struct intake *intake, const struct queue *queue)
{
    const struct arrival *arrival = &intake->arrival;
    const struct wrapper *wrapper = &arrival->wrapper;
    struct tally *tally = arrival->is_dead
                              ? counters_tally(intake->instance->counters, wrapper->original.topic,
                                               wrapper->group, wrapper_target(wrapper))
                              : queue->route->tally;
    tally->received++;
    queue->log->tier->received++;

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

static void log_overflow(struct intake *intake, const struct queue *queue, enum admission why,
                         int64_t offset)
{
    const struct account *account = &queue->log->account;
    if (why == LEAVE_FOR_SHARE)
        log_warn("%s has used its share of the store; its further records wait in Kafka",
                 queue->route->target ? queue->route->target->name : "what is dead on arrival");
    else
        log_warn("the store is full, so records wait in Kafka until they are due; raise [store] "
                 "max_size or free the disk. The first is %s [%d] at offset %" PRId64
                 ", which needs %" PRId64 " bytes",
                 account->topic, account->partition, offset,
                 admission_bytes((int64_t)intake->arrival.bytes.size));
}

/* A record does not pass one of its queue that waits in Kafka, unless it is due first. */
static void store_or_leave(struct intake *intake, struct queue *queue, const struct record *record)
{
    const struct overflow_state *overflow = queue_overflow_now(queue);
    bool is_first = overflow->count == 0;
    enum admission admission = is_first || intake->arrival.due_ms < overflow->earliest_ms ||
                                       is_needed_by_its_key(intake, queue)
                                   ? intake_admit(intake, queue, record, &intake->room, false)
                                   : LEAVE_FOR_SHARE;
    if (admission <= ADMIT_TO_PASSAGE)
        return;
    if (is_first && log_is_due(&intake->logged_ms))
        log_overflow(intake, queue, admission, record->offset);
    intake->is_full |= admission == LEAVE_FOR_ROOM;
    struct overflow_state *state = &backlog_change(intake->backlog, queue)->overflow;
    intake_leave(intake, state, record->offset);
    state->left_ms = instance_now_ms(intake->instance);
    intake->events->overflowed(intake->context);
}

static void pass_gap(struct intake *intake, struct partition *partition, int64_t to)
{
    const struct reader *reader = &partition->reader;
    if (to > reader->check.at.next)
        takeover_pass_gap(intake->progress, partition->log, reader->check.at.next, to,
                          reader_low_offset(reader));
}

/* A framework can stamp a dead letter with its source's time, so only the offset tells its age. */
static void note_proof(struct partition *partition)
{
    struct account *account = &partition->log->account;
    partition->is_proved = true;
    if (partition->adoption && account->adopted_end == OFFSET_LIMIT &&
        reader_high_offset(&partition->reader) >= 0)
        account->adopted_end = reader_high_offset(&partition->reader);
}

/* Returns whether that is all that the record is. One that cannot be read is only a lost hint. */
static bool take_receipt(struct intake *intake, struct log *log, const struct record *record)
{
    struct receipt receipt;
    bool is_read = receipt_read(&receipt, record), is_alone = receipt_is_alone(record);
    if (is_read && receipt.gate_id != 0)
        outages_answer(intake->outages, &receipt);
    if (is_read && receipt.key_id != 0)
        followers_answer(intake->followers, &receipt);
    if (is_alone) {
        intake->instance->counters->unreadable_receipts += !is_read;
        progress_finish(intake->progress, log, record->offset, record->offset + 1);
    }
    return is_alone;
}

/* If the store fails, it is not done, and is read again. */
static bool take_cancel(struct intake *intake, struct log *log, const struct record *record)
{
    struct slice id = forward_cancelled_id(record);
    if (!id.data)
        return false;
    schedules_end_before(intake->backlog, intake->progress, log, id, record->offset);
    if (!db_has_failed(intake->instance->db))
        progress_finish(intake->progress, log, record->offset, record->offset + 1);
    return true;
}

/* A cancel must find one that is left in Kafka too, so its id needs room whatever it has itself.
 * Returns its queue, or NULL if it is replaced already. One that is refused still replaces. */
static struct queue *take_schedule(struct intake *intake, struct queue *queue, int64_t offset)
{
    struct arrival *arrival = &intake->arrival;
    struct slice id = arrival->wrapper.schedule_id;
    struct log *log = queue->log;
    intake->room.free_bytes -= 2 * admission_bytes((int64_t)id.size);
    if (!arrival->is_dead && intake->room.free_bytes < intake->room.passage_bytes / 2)
        queue = refuse_schedule(intake, log);
    if (queue->route->name.traits & ROUTE_SCHEDULED)
        return schedules_note(intake->backlog, intake->progress, queue, id, offset, arrival->due_ms)
                   ? queue
                   : NULL;
    schedules_end_before(intake->backlog, intake->progress, log, id, offset);
    return queue;
}

static bool on_record(struct reader *reader, const struct record *record)
{
    struct intake *intake = reader->context;
    struct partition *partition = (struct partition *)reader;
    struct log *log = partition->log;
    struct account *account = &log->account;
    int64_t offset = record->offset;
    INVARIANT(offset < OFFSET_LIMIT);
    if (!intake->is_in_batch)
        intake->room = intake_room(intake);
    intake->is_in_batch = true;
    note_proof(partition);
    pass_gap(intake, partition, offset);
    bool is_new = offset >= account->end; /* Or else an earlier owner has counted it. */
    account->end = MAX(account->end, offset + 1);
    account->latest_ms = MAX(account->latest_ms, record->timestamp_ms);

    bool is_stored = offset_set_has(&log->stored, offset);
    bool has_marks = offset < partition->inherited.marks_end;
    if (offset_set_has(&account->done, offset) || (is_stored && !has_marks)) {
        int64_t next = has_marks ? offset_set_next_gap(&account->done, offset)
                                 : offset_set_next_in_neither(&account->done, &log->stored, offset);
        intake->instance->counters->skipped += is_stored ? 0 : next - offset;
        reader_skip(reader, next);
        return true;
    }

    if (!partition->adoption && record->header_count > 0 &&
        (take_receipt(intake, log, record) || take_cancel(intake, log, record)))
        return true;
    struct queue *queue = intake_read(intake, partition, record);
    if (queue && !is_stored && intake->arrival.wrapper.schedule_id.size > 0)
        queue = take_schedule(intake, queue, offset);
    if (queue && !is_stored) {
        if (queue->route->name.traits & ROUTE_GATED)
            outages_note(intake->outages, queue->route, &intake->arrival.wrapper,
                         record->timestamp_ms);
        store_or_leave(intake, queue, record);
        if (is_new)
            count(intake, queue);
    }
    return true;
}

static void on_end(struct reader *reader, int64_t offset)
{
    struct partition *partition = (struct partition *)reader;
    note_proof(partition);
    if (reader->check.at.witness.offset >= 0)
        pass_gap(reader->context, partition, offset);
}

static void note_position(struct intake *intake, struct partition *partition)
{
    struct log *log = partition->log;
    int64_t next = partition->reader.check.at.next;
    if (next > log->read ||
        (partition->is_proved && log->needs_whole && log->account.witness.offset >= 0)) {
        log->read = MAX(log->read, next);
        progress_note(intake->progress, log);
    }
    if (partition->inherited.marks && next >= partition->inherited.marks_end) {
        checkpoint_clear(&partition->inherited);
        log->awaits_marks = false;
        backlog_review(intake->backlog, log);
        intake->events->changed(intake->context);
    }
}

static void on_batch_end(void *context)
{
    struct intake *intake = context;
    const GPtrArray *all = intake->partitions;
    buffer_shrink(&intake->arrival.encoded);

    /* First, since a log's row is written with its first block. */
    for (guint i = 0; i < all->len; i++) {
        struct partition *partition = all->pdata[i];
        struct witness_record witness = partition->reader.check.at.witness;
        if (partition->is_reading && witness.offset > partition->log->account.witness.offset) {
            partition->log->account.witness = witness;
            progress_note(intake->progress, partition->log);
        }
    }

    bool has_failed = intake->is_in_batch && backlog_commit(intake->backlog) != 0;
    if (intake->is_in_batch)
        intake->has_failed = has_failed;
    intake->is_in_batch = false;
    for (guint i = 0; i < all->len; i++) {
        struct partition *partition = all->pdata[i];
        if (partition->is_reading && has_failed) {
            partition->is_reading = false;
            reader_pause(&partition->reader);
        } else if (partition->is_reading) {
            note_position(intake, partition);
        }
    }
    if (has_failed)
        task_after(&intake->resume, FAILURE_RECHECK_MS);
}

static void on_other_log(struct reader *reader)
{
    struct intake *intake = reader->context;
    on_batch_end(intake);
    takeover_again(intake->backlog, (struct partition *)reader);
    if (!intake->has_failed)
        task_soon(&intake->resume);
}

static bool start_reading(struct intake *intake, struct partition *partition)
{
    struct log *log = partition->log;
    if (!log || log->phase != LOG_INDEXED)
        return false;
    partition->is_reading = true;
    reader_start(&partition->reader, intake->readers, takeover_position(partition));
    partition->reader.check.end = log->account.end;
    partition->reader.check.latest_ms = log->account.latest_ms;
    return true;
}

void intake_resume(struct intake *intake)
{
    intake->has_failed = false;
    for (guint i = 0; intake->readers && i < intake->partitions->len; i++) {
        struct partition *partition = intake->partitions->pdata[i];
        if (!partition->is_reading)
            start_reading(intake, partition);
    }
}

static void resume_soon(void *intake)
{
    intake_resume(intake);
}

void intake_assign(struct intake *intake, const struct partition_offset *partitions, size_t count)
{
    static const struct reader_events events = { on_record, on_end, on_other_log, on_batch_end };
    for (size_t i = 0; i < count; i++) {
        const char *topic = g_intern_string(partitions[i].topic);
        const struct adopt_config *adoption = config_adoption(intake->instance->config, topic);
        const struct partition partition = {
            { topic, partitions[i].partition, adoption != NULL, &events, intake }, adoption
        };
        g_ptr_array_add(intake->partitions, g_memdup2(&partition, sizeof partition));
    }
}

void intake_accept(struct intake *intake, struct readers *readers)
{
    const GPtrArray *all = intake->partitions;
    followers_take_over(intake->followers);
    intake->readers = readers;
    intake->has_failed = false;
    for (guint i = 0; i < all->len; i++) {
        struct partition *partition = all->pdata[i];
        if (!start_reading(intake, partition))
            reader_start(&partition->reader, readers, READ_POSITION_START);
    }
    readers_accept(readers);
    for (guint i = 0; i < all->len; i++) {
        struct partition *partition = all->pdata[i];
        if (!partition->is_reading)
            reader_pause(&partition->reader);
    }
}

void intake_give_up(struct intake *intake)
{
    for (guint i = 0; i < intake->partitions->len; i++)
        takeover_end(intake->partitions->pdata[i]);
    g_ptr_array_set_size(intake->partitions, 0);
    intake->readers = NULL;
    task_stop(&intake->resume);
}

struct partition *intake_find(const struct intake *intake, const char *topic, int32_t number)
{
    for (guint i = 0; i < intake->partitions->len; i++) {
        struct partition *partition = intake->partitions->pdata[i];
        if (partition->reader.partition == number && g_str_equal(partition->reader.topic, topic))
            return partition;
    }
    return NULL;
}

int64_t intake_unread(const struct intake *intake)
{
    int64_t count = 0;
    for (guint i = 0; i < intake->partitions->len; i++)
        count += reader_unread(&((struct partition *)intake->partitions->pdata[i])->reader);
    return count;
}

struct intake *intake_new(struct backlog *backlog, struct progress *progress,
                          struct outages *outages, struct followers *followers,
                          const struct intake_events *events, void *context)
{
    struct intake *intake = g_new(struct intake, 1);
    *intake = (struct intake){ backlog,
                               g_ptr_array_new_with_free_func(g_free),
                               backlog->instance,
                               progress,
                               outages,
                               followers,
                               events,
                               context };
    arrival_init(&intake->arrival);
    task_init(&intake->resume, resume_soon, intake);
    return intake;
}

void intake_free(struct intake *intake)
{
    intake_give_up(intake);
    arrival_clear(&intake->arrival);
    g_ptr_array_unref(intake->partitions);
    g_free(intake);
}
