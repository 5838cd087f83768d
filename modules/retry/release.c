#include "retry/release.h"

#include "base/counters.h"
#include "base/log.h"
#include "cluster/decisions.h"
#include "io/loop.h"
#include "io/producer.h"
#include "retry/group.h"
#include "retry/overflow.h"
#include "wire/outgoing.h"

enum {
    /* A target may have as much on its way as is left of this, so stuck ones cannot take it all. */
    WINDOW_BYTES = 8 << 20,
    /* And it may always have this little, until many stuck targets reach the hard limit. */
    WINDOW_MIN_BYTES = 64 << 10,
    WINDOW_HARD_BYTES = 64 << 20,
    FLIGHT_OVERHEAD_BYTES = 768,
    TURN_RECORDS = 256,
    /* A commit writes whole pages however few rows it removes, so those sent are gathered. */
    REMOVE_INTERVAL_MS = 25,
    BACKOFF_MS = 1000,
    RECHECK_MS = 100,
    STUCK_MAX = 10000,
};

/* A row from the moment that it is sent until it has been removed, or waits again. */
struct flight {
    struct pending_send send;
    int64_t row_id;
    struct release *release;
    struct queue *queue;
    struct place place;
    size_t size;
    bool is_dead_letter;
    json_t *log_fields; /* NULL if this one is not to be logged. */
};

struct release {
    struct instance *instance;
    GHashTable *flights; /* By row id. */
    int64_t flight_bytes;
    int64_t removed, removed_ms; /* How many rows, and when last. */
    GPtrArray *finished;         /* Flights whose rows are to be removed. */
    GHashTable *stuck;           /* A set of row ids. */
    struct task run, remove;
    int64_t wake_ms;  /* When `run` is set for. */
    int64_t swept_ms; /* Without the due timer, only what was due by then is sent. */
    guint next_target;
    struct outgoing outgoing;
    struct log_gate released_gate, trouble_gate;
};

static void wake_at(struct release *release, struct target *target, int64_t at_ms)
{
    target->wake_ms = MIN(target->wake_ms, at_ms);
    if (at_ms < release->wake_ms) {
        release->wake_ms = 0;
        task_soon(&release->run);
    }
}

void release_wake(struct release *release, struct target *target)
{
    wake_at(release, target, 0);
}

void release_note(struct release *release, struct queue *queue, struct place place)
{
    if (!place_before(queue->cursor, place))
        queue->cursor = (struct place){ place.due_ms, place.offset - 1 };
    queue->next_due_ms = MIN(queue->next_due_ms, place.due_ms);
    wake_at(release, queue->target, place.due_ms);
}

static int64_t weight(const struct flight *flight)
{
    return (int64_t)flight->size + FLIGHT_OVERHEAD_BYTES;
}

struct flight *release_hold(struct release *release, struct queue *queue, struct backlog_row row,
                            size_t size)
{
    if (g_hash_table_contains(release->flights, &row.id))
        return NULL;

    struct flight *flight = g_new(struct flight, 1);
    *flight = (struct flight){
        .row_id = row.id, .release = release, .queue = queue, .place = row.place, .size = size
    };
    g_hash_table_insert(release->flights, &flight->row_id, flight);
    queue->flights++;
    queue->target->flight_bytes += weight(flight);
    release->flight_bytes += weight(flight);
    return flight;
}

static void flight_free(void *pointer)
{
    json_decref(((struct flight *)pointer)->log_fields);
    g_free(pointer);
}

static void land(struct flight *flight)
{
    struct release *release = flight->release;
    struct target *target = flight->queue->target;
    flight->queue->flights--;
    target->flight_bytes -= weight(flight);
    release->flight_bytes -= weight(flight);
    if (target->is_window_full)
        release_wake(release, target);
    g_hash_table_remove(release->flights, &flight->row_id);
}

void release_end_hold(struct flight *flight, bool remove)
{
    struct release *release = flight->release;
    if (remove) {
        g_ptr_array_add(release->finished, flight);
        int64_t wait_ms = release->removed_ms + REMOVE_INTERVAL_MS - clock_steady_ms();
        if (wait_ms <= 0 || !flight->send.done || flight->queue->target->is_window_full)
            task_soon(&release->remove);
        else if (release->finished->len == 1)
            task_after(&release->remove, wait_ms);
    } else {
        release_note(release, flight->queue, flight->place);
        land(flight);
    }
}

static void remove_finished(void *context)
{
    struct release *release = context;
    struct instance *instance = release->instance;
    for (guint i = 0; i < release->finished->len; i++) {
        const struct flight *flight = release->finished->pdata[i];
        backlog_remove(instance->backlog, flight->queue, flight->row_id, flight->size);
    }

    /* They stay in flight until this works, so they are not sent twice. */
    struct error err;
    if (backlog_commit(instance->backlog, &err) != 0) {
        instance_store_failed(instance, &err);
        task_after(&release->remove, BACKOFF_MS);
        return;
    }
    for (guint i = 0; i < release->finished->len; i++) {
        struct flight *flight = release->finished->pdata[i];
        g_hash_table_remove(release->stuck, &flight->row_id);
        land(flight);
    }
    release->removed_ms = clock_steady_ms();
    release->removed += release->finished->len;
    g_ptr_array_set_size(release->finished, 0);
    overflow_wake(instance->overflow);
}

static void on_sent(struct pending_send *send);

static void send_dead_letter(struct flight *flight, struct wrapper *wrapper,
                             enum dead_reason reason, const char *cause)
{
    struct release *release = flight->release;
    if (cause) {
        wrapper_condemn(wrapper, reason, cause, instance_now_ms(release->instance));
        if (log_gate_pass(&release->trouble_gate, LOG_LEVEL_WARN))
            log_write(LOG_LEVEL_WARN, wrapper_log_fields(wrapper), "dead letter, %s: %s",
                      dead_reason_name(reason), cause);
    }
    flight->is_dead_letter = true;
    flight->send.done = on_sent;
    outgoing_dead_letter(&release->outgoing, wrapper, release->instance->config->dead_letter_topic);
    producer_send(release->instance->producer, &release->outgoing.record, false, &flight->send);
}

/* A row that no longer decodes has been damaged on the disk. What is left of it is kept. */
static bool open_row(const struct flight *flight, struct slice bytes, struct wrapper *wrapper)
{
    struct error err;
    if (wrapper_decode(wrapper, bytes, &err) == 0)
        return true;
    const struct source *source = flight->queue->source;
    const struct record record = { slice_of(source->topic), source->partition, flight->place.offset,
                                   ABSENT, .value = bytes };
    error_wrap(&err, "its copy in the store is damaged");
    wrapper_clear(wrapper);
    wrapper_init_malformed(wrapper, &record, err.text, instance_now_ms(flight->release->instance));
    return false;
}

static void on_failure(struct flight *flight)
{
    struct release *release = flight->release;
    struct instance *instance = release->instance;
    struct target *target = flight->queue->target;
    const struct pending_send *send = &flight->send;
    instance->counters->send_failures++;

    g_autoptr(GString) bytes = g_string_new(NULL);
    bool has_row = backlog_read(instance->backlog, flight->row_id, bytes);
    if (instance_check_store(instance) != 0 || !has_row || instance->is_stopping) {
        release_end_hold(flight, false);
        return;
    }
    struct wrapper wrapper;
    open_row(flight, slice_of_string(bytes), &wrapper);

    /* The producer can be behind on which topics exist, so the broker is asked first if it may be.
     */
    bool is_final = send->result == SEND_REFUSED ||
                    (send->result == SEND_NO_TOPIC &&
                     (flight->is_dead_letter || target->profile == TARGET_HIDDEN));
    if (is_final && !flight->is_dead_letter) {
        g_autofree char *cause =
            g_strdup_printf("the broker refuses it for %s: %s", target->name, send->problem);
        send_dead_letter(flight, &wrapper, DEAD_UNDELIVERABLE, cause);
        wrapper_clear(&wrapper);
        return;
    }

    if (log_gate_pass(&release->trouble_gate, LOG_LEVEL_WARN))
        log_write(LOG_LEVEL_WARN, wrapper_log_fields(&wrapper),
                  "cannot write to %s, so it waits: %s",
                  flight->is_dead_letter ? instance->config->dead_letter_topic : target->name,
                  send->problem);
    wrapper_clear(&wrapper);
    if (is_final) {
        /* The cursor stays past it, so the records behind carry on. The sweep tries it again. */
        if (g_hash_table_size(release->stuck) < STUCK_MAX)
            g_hash_table_add(release->stuck, g_memdup2(&flight->row_id, sizeof flight->row_id));
        land(flight);
        return;
    }
    if (send->result == SEND_NO_TOPIC && target->profile == TARGET_PRESENT)
        target->profile = TARGET_UNKNOWN;
    target->problem = send->problem;
    target->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
    release_end_hold(flight, false);
}

static void on_sent(struct pending_send *send)
{
    struct flight *flight = (struct flight *)send;
    if (send->result != SEND_DONE) {
        on_failure(flight);
        return;
    }
    struct queue *queue = flight->queue;
    queue->target->problem = NULL;
    if (!flight->is_dead_letter) {
        tally_release(queue->tally,
                      instance_now_ms(flight->release->instance) - flight->place.due_ms);
        counters_tier(flight->release->instance->counters, queue->source->topic)->released++;
        if (flight->log_fields)
            log_write(LOG_LEVEL_INFO, g_steal_pointer(&flight->log_fields), "released");
    }
    release_end_hold(flight, true);
}

static void send_row(struct flight *flight, struct slice bytes, enum target_verdict verdict,
                     const char *cause)
{
    struct release *release = flight->release;
    const struct target *target = flight->queue->target;
    struct wrapper wrapper;
    int cancelled = 0;
    if (!open_row(flight, bytes, &wrapper) || !*target->name) {
        send_dead_letter(flight, &wrapper, DEAD_UNSPECIFIED, NULL);
    } else if ((cancelled =
                    decisions_cancel_covers(release->instance->decisions, &wrapper,
                                            flight->place.due_ms - (int64_t)wrapper.delay_ms))) {
        release_end_hold(flight, cancelled > 0);
    } else if (verdict != TARGET_SEND) {
        send_dead_letter(flight, &wrapper,
                         verdict == TARGET_REFUSED ? DEAD_REFUSED : DEAD_UNDELIVERABLE, cause);
    } else {
        if (log_gate_pass(&release->released_gate, LOG_LEVEL_INFO))
            flight->log_fields = wrapper_log_fields(&wrapper);
        bool alone =
            target->max_record_bytes < PRODUCER_BATCH_BYTES || bytes.size > PRODUCER_BATCH_BYTES;
        flight->send.done = on_sent;
        outgoing_redelivery(&release->outgoing, &wrapper, instance_now_ms(release->instance));
        producer_send(release->instance->producer, &release->outgoing.record, alone, &flight->send);
    }
    wrapper_clear(&wrapper);
}

static bool has_window(const struct release *release, const struct target *target)
{
    return target->flight_bytes < WINDOW_BYTES - release->flight_bytes ||
           (target->flight_bytes < WINDOW_MIN_BYTES && release->flight_bytes < WINDOW_HARD_BYTES);
}

/* Sends a turn's worth of one queue's rows that are due by `until_ms`. */
static void send_turn(struct release *release, struct queue *queue, int64_t until_ms,
                      enum target_verdict verdict, const char *cause)
{
    struct target *target = queue->target;
    int64_t now_us = clock_steady_us();
    struct backlog_scan scan;
    backlog_scan_start(&scan, release->instance->backlog, queue, queue->cursor);
    queue->next_due_ms = NEVER;
    for (int looked = 0; backlog_scan_next(&scan); looked++) {
        if (scan.row.place.due_ms > until_ms || looked == TURN_RECORDS ||
            !has_window(release, target) || pace_wait_ms(&target->pace, now_us) > 0) {
            queue->next_due_ms = scan.row.place.due_ms;
            break;
        }
        struct slice bytes = backlog_scan_wrapper(&scan);
        struct flight *flight =
            bytes.data ? release_hold(release, queue, scan.row, bytes.size) : NULL;
        queue->cursor = scan.row.place;
        if (flight) {
            /* Every sweep tries the stuck ones again, which could use up the whole rate. */
            if (!g_hash_table_contains(release->stuck, &scan.row.id))
                pace_take(&target->pace, now_us);
            send_row(flight, bytes, verdict, cause);
        }
    }
    backlog_scan_end(&scan);
    if (instance_check_store(release->instance) != 0) {
        release_note(release, queue, (struct place){ INT64_MIN, 0 });
        target->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
    }
}

/* The queue that is due first, and when the next of the others is. */
static struct queue *first_queue(const struct target *target, int64_t *second_due_ms)
{
    struct queue *first = NULL;
    *second_due_ms = NEVER;
    for (guint i = 0; i < target->queues->len; i++) {
        struct queue *queue = target->queues->pdata[i];
        if (!source_is_active(queue->source))
            continue;
        if (first)
            *second_due_ms = MIN(*second_due_ms, MAX(first->next_due_ms, queue->next_due_ms));
        if (!first || queue->next_due_ms < first->next_due_ms)
            first = queue;
    }
    return first;
}

/* Gives the target a turn, and returns when it should have the next. */
static int64_t serve(struct release *release, struct target *target, int64_t now_ms)
{
    bool has_timer = true;
    int64_t until_ms = has_timer ? now_ms : MIN(now_ms, release->swept_ms), second_due_ms = 0;
    struct queue *queue = first_queue(target, &second_due_ms);
    target->is_window_full = false;
    if (!queue || target->is_paused)
        return NEVER;
    if (queue->next_due_ms > until_ms)
        return has_timer ? queue->next_due_ms : NEVER;

    int64_t wait_ms = MAX(target->backoff_until_ms - clock_steady_ms(),
                          pace_wait_ms(&target->pace, clock_steady_us()));
    if (wait_ms > 0)
        return now_ms + wait_ms;

    struct error cause;
    enum target_verdict verdict = target_judge(target, &cause);
    target->is_window_full = !has_window(release, target);
    if (verdict == TARGET_WAIT || target->is_window_full)
        return now_ms + RECHECK_MS;

    /* A pace makes the order visible, so it is kept across queues then. */
    bool is_paced = target->settings.rate_per_s > 0;
    send_turn(release, queue, is_paced ? MIN(until_ms, second_due_ms) : until_ms, verdict,
              cause.text);
    return now_ms;
}

static void run(void *context)
{
    struct release *release = context;
    struct instance *instance = release->instance;
    release->wake_ms = NEVER;
    if (!group_may_release(instance->group) || !decisions_are_current(instance->decisions))
        return;

    const GPtrArray *targets = instance->targets->all;
    int64_t deadline_us = clock_steady_us() + SLICE_US, now_ms = instance_now_ms(release->instance),
            wake_ms = NEVER;
    for (guint left = targets->len; left > 0; left--) {
        struct target *target = targets->pdata[release->next_target++ % targets->len];
        if (target->wake_ms <= now_ms) {
            if (clock_steady_us() > deadline_us) {
                release->next_target--;
                wake_ms = now_ms;
                break;
            }
            target->wake_ms = serve(release, target, now_ms);
        }
        wake_ms = MIN(wake_ms, target->wake_ms);
    }

    release->wake_ms = wake_ms;
    if (wake_ms <= now_ms)
        task_soon(&release->run);
    else if (wake_ms != NEVER)
        task_after(&release->run, wake_ms - instance_now_ms(release->instance));
}

void release_sweep(struct release *release)
{
    struct instance *instance = release->instance;
    release->swept_ms = instance_now_ms(release->instance);
    bool has_rows = false;
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, instance->backlog->queues);
    for (struct queue *queue = NULL; g_hash_table_iter_next(&queues, (void **)&queue, NULL);) {
        if (queue->saved.count > 0 && source_is_active(queue->source)) {
            has_rows = true;
            release_note(release, queue, (struct place){ INT64_MIN, 0 });
        }
    }
    if (!has_rows)
        g_hash_table_remove_all(release->stuck);
    task_soon(&release->run);
}

bool release_is_idle(const struct release *release)
{
    return release->flight_bytes == 0;
}

int64_t release_count(const struct release *release)
{
    return release->removed;
}

int64_t release_stuck_count(const struct release *release)
{
    return g_hash_table_size(release->stuck);
}

struct release *release_new(struct instance *instance)
{
    struct release *release = g_new0(struct release, 1);
    release->instance = instance;
    release->flights = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, flight_free);
    release->stuck = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    release->finished = g_ptr_array_new();
    release->wake_ms = NEVER;
    task_init(&release->run, run, release);
    task_init(&release->remove, remove_finished, release);
    outgoing_init(&release->outgoing);
    return release;
}

void release_free(struct release *release)
{
    if (!release)
        return;
    task_stop(&release->run);
    task_stop(&release->remove);
    outgoing_clear(&release->outgoing);
    g_ptr_array_unref(release->finished);
    g_hash_table_unref(release->stuck);
    g_hash_table_unref(release->flights);
    g_free(release);
}
