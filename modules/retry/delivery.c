#include "retry/delivery.h"

#include "base/counters.h"
#include "base/log.h"
#include "cluster/decisions.h"
#include "retry/outages.h"
#include "wire/outgoing.h"

enum {
    /* A route may have as much on its way as is left of this, so stuck ones cannot take it all. */
    WINDOW_BYTES = 4 << 20,
    /* A crash repeats that, and is likeliest while a backlog goes to brokers that are in trouble.
     * So a route starts with this much, and earns a share of what is acknowledged. */
    WINDOW_START_BYTES = 128 << 10,
    WINDOW_SHARE = 16,
    RECENT_PERIOD_MS = 1000,
    /* It may always have this little, until many stuck routes reach the hard limit. */
    WINDOW_MIN_BYTES = 64 << 10,
    WINDOW_HARD_BYTES = 64 << 20,
    IN_FLIGHT_OVERHEAD_BYTES = 768,
    BACKOFF_MS = 1000,
    THROTTLE_DECLINES = 16, /* So many in a row are about the route, and not about a record. */
};

struct deliveries {
    struct instance *instance;
    struct backlog *backlog;
    struct progress *progress;
    const struct delivery_events *events;
    void *context;
    GQueue in_flight; /* Of struct in_flight, by its link: the oldest first. */
    int64_t in_flight_bytes;
    struct outgoing outgoing;
    struct log_gate released_gate, trouble_gate;
};

struct in_flight {
    struct pending_send send;
    struct deliveries *deliveries;
    struct queue *queue;
    struct block_span span;
    int64_t offset, weight_bytes, since_ms;
    GList link;
    bool is_dead_letter, has_taken_gate;
    json_t *log_fields; /* NULL if this one is not to be logged. */
};

bool deliveries_have_room(const struct deliveries *deliveries, const struct route *route)
{
    int64_t all_bytes = deliveries->in_flight_bytes;
    int64_t earned_bytes = WINDOW_START_BYTES + route->recent_bytes / WINDOW_SHARE;
    return route->in_flight_bytes < MIN(WINDOW_BYTES - all_bytes, earned_bytes) ||
           (route->in_flight_bytes < WINDOW_MIN_BYTES && all_bytes < WINDOW_HARD_BYTES);
}

void deliveries_age_window(struct route *route, int64_t now_us)
{
    int64_t period = now_us / 1000 / RECENT_PERIOD_MS;
    if (!route->is_window_full)
        route->recent_bytes >>= CLAMP(period - route->recent_period, 0, 62);
    route->recent_period = period;
}

bool deliveries_are_idle(const struct deliveries *deliveries)
{
    return deliveries->in_flight.length == 0;
}

bool deliveries_are_awaited(const struct deliveries *deliveries, int64_t stuck_before_ms)
{
    g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
    for (const GList *link = deliveries->in_flight.head; link; link = link->next) {
        const struct in_flight *in_flight = link->data;
        if (in_flight->since_ms < stuck_before_ms)
            g_hash_table_add(stuck, in_flight->queue->route);
        else if (!g_hash_table_contains(stuck, in_flight->queue->route))
            return true;
    }
    return false;
}

static void on_sent(struct pending_send *send);

struct in_flight *deliveries_reserve(struct deliveries *deliveries, struct queue *queue,
                                     struct block_span span, int64_t offset, size_t size)
{
    struct in_flight *in_flight = g_new(struct in_flight, 1);
    *in_flight = (struct in_flight){ { .done = on_sent },
                                     deliveries,
                                     queue,
                                     span,
                                     offset,
                                     (int64_t)size + IN_FLIGHT_OVERHEAD_BYTES,
                                     clock_steady_ms(),
                                     { in_flight } };
    g_queue_push_tail_link(&deliveries->in_flight, &in_flight->link);
    offset_set_add(&queue->log->in_flight, offset, offset + 1);
    queue->users++;
    queue->route->in_flight_bytes += in_flight->weight_bytes;
    deliveries->in_flight_bytes += in_flight->weight_bytes;
    return in_flight;
}

static void forget(struct in_flight *in_flight)
{
    struct deliveries *deliveries = in_flight->deliveries;
    struct queue *queue = in_flight->queue;
    g_queue_unlink(&deliveries->in_flight, &in_flight->link);
    offset_set_remove(&queue->log->in_flight, in_flight->offset, in_flight->offset + 1);
    queue->users--;
    queue->route->in_flight_bytes -= in_flight->weight_bytes;
    deliveries->in_flight_bytes -= in_flight->weight_bytes;
    if (queue->route->is_window_full)
        deliveries->events->has_room(deliveries->context, queue->route);
    json_decref(in_flight->log_fields);
    g_free(in_flight);
}

void deliveries_finish(struct in_flight *in_flight, bool is_done)
{
    struct deliveries *deliveries = in_flight->deliveries;
    struct log *log = in_flight->queue->log;
    if (is_done) {
        progress_finish(deliveries->progress, log, in_flight->offset, in_flight->offset + 1);
        offset_set_remove(&log->stuck, in_flight->offset, in_flight->offset + 1);
        offset_set_remove(&log->declined, in_flight->offset, in_flight->offset + 1);
        backlog_touch(deliveries->backlog, in_flight->span);
    } else {
        deliveries->events->returned(deliveries->context, in_flight->queue, in_flight->span.due_ms,
                                     in_flight->span.first_offset);
    }
    forget(in_flight);
}

static void send_dead_letter(struct in_flight *in_flight, struct wrapper *wrapper,
                             enum dead_reason reason, const char *cause)
{
    struct deliveries *deliveries = in_flight->deliveries;
    struct instance *instance = deliveries->instance;
    if (cause) {
        wrapper_condemn(wrapper, reason, cause, instance_now_ms(instance));
        if (log_gate_pass(&deliveries->trouble_gate, LOG_LEVEL_WARN))
            log_write(LOG_LEVEL_WARN, wrapper_log_fields(wrapper), "dead letter, %s: %s",
                      dead_reason_name(reason), cause);
    }
    in_flight->is_dead_letter = true;
    outgoing_dead_letter(&deliveries->outgoing, wrapper, instance->config->dead_letter_topic);
    producer_send(instance->producer, &deliveries->outgoing.record, false, &in_flight->send);
    buffer_shrink(&deliveries->outgoing.bytes);
}

/* A record that passes its checksum and does not decode is kept as it is, as a dead letter. */
static bool decode(const struct in_flight *in_flight, struct slice bytes, struct wrapper *wrapper)
{
    struct error err;
    if (wrapper_decode(wrapper, bytes, &err) == 0)
        return true;
    const struct account *account = &in_flight->queue->log->account;
    const struct record record = { slice_of(account->topic), account->partition, in_flight->offset,
                                   ABSENT, .value = bytes };
    error_wrap(&err, "its copy in the store cannot be read");
    wrapper_clear(wrapper);
    wrapper_init_malformed(wrapper, &record, err.text,
                           instance_now_ms(in_flight->deliveries->instance));
    return false;
}

/* Loads the record's block, and returns its wrapper; absent if it is not there. */
static struct slice load_again(const struct in_flight *in_flight, struct block *block)
{
    const struct block_record *record = backlog_load_record(
        in_flight->deliveries->backlog, in_flight->span, in_flight->offset, block);
    return record ? record->wrapper : NO_SLICE;
}

static void wait_again(struct in_flight *in_flight, const struct wrapper *wrapper, bool is_final)
{
    struct deliveries *deliveries = in_flight->deliveries;
    struct route *route = in_flight->queue->route;
    const struct pending_send *send = &in_flight->send;
    if (log_gate_pass(&deliveries->trouble_gate, LOG_LEVEL_WARN))
        log_write(LOG_LEVEL_WARN, wrapper_log_fields(wrapper),
                  "cannot write to %s, so it waits: %s",
                  in_flight->is_dead_letter ? deliveries->instance->config->dead_letter_topic
                                            : route->target->name,
                  send->problem);
    if (!is_final)
        route->problem = send->problem;
    if (is_final || send->is_declined) {
        struct log *log = in_flight->queue->log;
        if (is_final)
            offset_set_add(&log->stuck, in_flight->offset, in_flight->offset + 1);
        offset_set_add(&log->resting, in_flight->offset, in_flight->offset + 1);
        forget(in_flight);
        return;
    }
    if (send->result == SEND_NO_TOPIC && route->target->profile == TARGET_PRESENT)
        route->target->profile = TARGET_UNKNOWN;
    route->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
    deliveries_finish(in_flight, false);
}

/* Event Hubs declines in order to throttle, so that is final only once it has lasted. Returns
 * whether it has. */
static bool note_decline(const struct in_flight *in_flight)
{
    struct deliveries *deliveries = in_flight->deliveries;
    struct log *log = in_flight->queue->log;
    struct route *route = in_flight->queue->route;
    int64_t now_ms = clock_steady_ms(), offset = in_flight->offset;
    if (offset_set_add(&log->declined, offset, offset + 1) &&
        ++route->declines >= THROTTLE_DECLINES)
        route->backoff_until_ms = now_ms + BACKOFF_MS;
    if (route->gate && gate_is_shut(route->gate)) {
        gate_probe_now(route->gate);
        deliveries->events->has_room(deliveries->context, route);
    }

    if (offset_set_next_without(&log->timed, &log->account.done, 0) == OFFSET_LIMIT) {
        offset_set_clear(&log->timed);
        offset_set_merge(&log->timed, &log->declined);
        log->timed_since_ms = now_ms;
    }
    return offset_set_has(&log->timed, offset) &&
           now_ms - log->timed_since_ms > deliveries->instance->config->patience_ms;
}

static void on_failure(struct in_flight *in_flight)
{
    struct instance *instance = in_flight->deliveries->instance;
    const struct target *target = in_flight->queue->route->target;
    const struct pending_send *send = &in_flight->send;
    instance->counters->send_failures++;
    if (in_flight->has_taken_gate)
        gate_give_back(in_flight->queue->route->gate);
    in_flight->has_taken_gate = false;

    /* One that was abandoned with its partition is the next owner's, and no fault of the target. */
    const struct log *log = in_flight->queue->log;
    struct block block;
    struct slice bytes = instance->is_stopping || (!log->is_owned && log->claimed_below == 0)
                             ? NO_SLICE
                             : load_again(in_flight, &block);
    if (!bytes.data) {
        instance_check_store(instance);
        deliveries_finish(in_flight, false);
        return;
    }
    struct wrapper wrapper;
    decode(in_flight, bytes, &wrapper);

    /* The producer can be behind on which topics exist, so ask the broker first if it may be. */
    bool is_final = send->result == SEND_REFUSED ||
                    (send->is_declined && note_decline(in_flight)) ||
                    (send->result == SEND_NO_TOPIC &&
                     (in_flight->is_dead_letter || target->profile == TARGET_HIDDEN));
    if (is_final && !in_flight->is_dead_letter) {
        g_autofree char *cause =
            g_strdup_printf("the broker refuses it for %s: %s", target->name, send->problem);
        send_dead_letter(in_flight, &wrapper, DEAD_UNDELIVERABLE, cause);
    } else {
        wait_again(in_flight, &wrapper, is_final);
    }
    wrapper_clear(&wrapper);
    blocks_unload(&block);
}

static void on_sent(struct pending_send *send)
{
    struct in_flight *in_flight = (struct in_flight *)send;
    if (send->result != SEND_DONE) {
        on_failure(in_flight);
        return;
    }
    struct instance *instance = in_flight->deliveries->instance;
    struct queue *queue = in_flight->queue;
    queue->route->problem = NULL;
    queue->route->declines = 0;
    queue->route->recent_bytes += in_flight->weight_bytes;
    if (!in_flight->is_dead_letter) {
        int64_t late_ms = instance_now_ms(instance) - in_flight->span.due_ms;
        tally_release(queue->route->tally, route_is_held(queue->route) ? 0 : late_ms);
        queue->log->tier->released++;
        if (offset_set_has(&queue->log->declined, in_flight->offset))
            route_pace_take(queue->route, clock_steady_us());
        if (in_flight->log_fields)
            log_write(LOG_LEVEL_INFO, g_steal_pointer(&in_flight->log_fields), "released");
    }
    deliveries_finish(in_flight, true);
}

/* Returns whether one is wanted, with the header's value in `text`. */
static bool ask_for_receipt(struct in_flight *in_flight, const struct wrapper *wrapper,
                            char text[RECEIPT_TEXT_BYTES])
{
    struct outage *outage =
        wrapper->outage.failures > 0 ? route_outage(in_flight->queue->route) : NULL;
    if (!outage && !wrapper->order.is_set)
        return false;
    if (outage)
        outage_take(outage, wrapper, instance_now_ms(in_flight->deliveries->instance));
    in_flight->has_taken_gate = outage != NULL;
    const struct account *account = &in_flight->queue->log->account;
    const struct receipt receipt = receipt_for(wrapper, outage ? outage->id : 0);
    receipt_format(&receipt, account->topic, account->partition, text);
    return true;
}

static void redeliver(struct in_flight *in_flight, const struct wrapper *wrapper, size_t size)
{
    struct deliveries *deliveries = in_flight->deliveries;
    struct instance *instance = deliveries->instance;
    if (log_gate_pass(&deliveries->released_gate, LOG_LEVEL_INFO))
        in_flight->log_fields = wrapper_log_fields(wrapper);
    bool alone = in_flight->queue->route->target->max_record_bytes < PRODUCER_BATCH_BYTES ||
                 size > PRODUCER_BATCH_BYTES;
    outgoing_redelivery(&deliveries->outgoing, wrapper, instance_now_ms(instance));
    char text[RECEIPT_TEXT_BYTES];
    if (ask_for_receipt(in_flight, wrapper, text))
        outgoing_add_header(&deliveries->outgoing, RECEIPT_HEADER, slice_of(text));
    producer_send(instance->producer, &deliveries->outgoing.record, alone, &in_flight->send);
}

/* Returns 1 if the record is cancelled, 0 if it is to be sent, and -1 if the store cannot tell. An
 * ordered one that is cancelled is sent as a marker. */
static int heed_cancel(const struct deliveries *deliveries, struct wrapper *wrapper,
                       const struct block_record *record)
{
    int is_cancelled =
        decisions_cancel_covers(deliveries->instance->decisions, wrapper, record->timestamp_ms);
    if (is_cancelled <= 0 || !wrapper->order.is_set)
        return is_cancelled;
    wrapper_make_marker(wrapper);
    return 0;
}

bool deliveries_send(struct deliveries *deliveries, struct queue *queue, const struct block *block,
                     const struct block_record *record, enum target_verdict verdict,
                     const char *cause)
{
    struct in_flight *in_flight = deliveries_reserve(deliveries, queue, block_span_of(block),
                                                     record->offset, record->wrapper.size);
    struct wrapper wrapper;
    bool is_dead = !decode(in_flight, record->wrapper, &wrapper) || !queue->route->target;
    int is_cancelled = is_dead ? 0 : heed_cancel(deliveries, &wrapper, record);
    if (is_cancelled != 0)
        deliveries_finish(in_flight, is_cancelled > 0);
    else if (is_dead)
        send_dead_letter(in_flight, &wrapper, DEAD_UNSPECIFIED, NULL);
    else if (verdict != TARGET_SEND)
        send_dead_letter(in_flight, &wrapper,
                         verdict == TARGET_REFUSED ? DEAD_REFUSED : DEAD_UNDELIVERABLE, cause);
    else
        redeliver(in_flight, &wrapper, record->wrapper.size);
    wrapper_clear(&wrapper);
    return is_cancelled >= 0;
}

void deliveries_cancel(struct in_flight *in_flight)
{
    struct instance *instance = in_flight->deliveries->instance;
    bool is_ordered = in_flight->queue->route->name.traits & ROUTE_ORDERED;
    struct block block;
    struct slice bytes =
        is_ordered && !instance->is_stopping ? load_again(in_flight, &block) : NO_SLICE;
    if (!bytes.data) {
        /* An ordered one that waits again gets its marker in its turn. */
        instance_check_store(instance);
        deliveries_finish(in_flight, !is_ordered);
        return;
    }
    struct wrapper wrapper;
    if (decode(in_flight, bytes, &wrapper)) {
        wrapper_make_marker(&wrapper);
        redeliver(in_flight, &wrapper, 0);
    } else {
        deliveries_finish(in_flight, false);
    }
    wrapper_clear(&wrapper);
    blocks_unload(&block);
}

static void on_copied(struct pending_send *send)
{
    struct in_flight *in_flight = (struct in_flight *)send;
    struct deliveries *deliveries = in_flight->deliveries;
    if (send->result != SEND_DONE && !deliveries->instance->is_stopping &&
        log_gate_pass(&deliveries->trouble_gate, LOG_LEVEL_WARN))
        log_warn("cannot copy a held record forward on %s: %s; trying again",
                 in_flight->queue->log->account.topic, send->problem);
    deliveries_finish(in_flight, send->result == SEND_DONE);
}

void deliveries_copy_forward(struct deliveries *deliveries, struct queue *queue,
                             const struct block *block, const struct block_record *record)
{
    struct in_flight *in_flight = deliveries_reserve(deliveries, queue, block_span_of(block),
                                                     record->offset, record->wrapper.size);
    struct instance *instance = deliveries->instance;
    struct wrapper wrapper;
    int is_cancelled = decode(in_flight, record->wrapper, &wrapper)
                           ? heed_cancel(deliveries, &wrapper, record)
                           : -1;
    if (is_cancelled == 0) {
        wrapper.delay_ms = (uint64_t)MAX(block->key.due_ms - instance_now_ms(instance), 0);
        outgoing_waiting(&deliveries->outgoing, &wrapper, queue->log->account.topic);
        deliveries->outgoing.record.partition = queue->log->account.partition;
        in_flight->send.done = on_copied;
        producer_send(instance->producer, &deliveries->outgoing.record, false, &in_flight->send);
        buffer_shrink(&deliveries->outgoing.bytes);
    } else {
        deliveries_finish(in_flight, is_cancelled > 0);
    }
    wrapper_clear(&wrapper);
}

struct deliveries *deliveries_new(struct backlog *backlog, struct progress *progress,
                                  const struct delivery_events *events, void *context)
{
    struct deliveries *deliveries = g_new(struct deliveries, 1);
    *deliveries = (struct deliveries){ backlog->instance, backlog, progress, events, context };
    outgoing_init(&deliveries->outgoing);
    return deliveries;
}

void deliveries_free(struct deliveries *deliveries)
{
    outgoing_clear(&deliveries->outgoing);
    g_free(deliveries);
}
