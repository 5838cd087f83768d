#include "retry/outages.h"

#include <inttypes.h>

#include "wire/outgoing.h"

enum {
    TICK_MS = 1000,
    QUIET_TICKS = 3, /* A probe that has failed is back within this. */
    FRESH_MS = 5000, /* An older failure, as is read at a takeover, says nothing of now. */
    ERROR_MAX_BYTES = 300,
    /* What gates leave of BACKLOG_QUEUES_MAX, so that they cost no other route its queue. */
    QUEUES_KEPT = 10000,
};

static void outage_free(void *pointer)
{
    struct outage *outage = pointer;
    for (struct route *route = outage->routes; route; route = route->next_at_gate)
        route->gate = NULL;
    g_clear_pointer(&outage->error, g_ref_string_release);
    g_free(outage);
}

int64_t route_waiting(const struct route *route)
{
    int64_t count = 0;
    for (const struct queue *queue = route->queues; queue; queue = queue->next)
        count += log_is_listed(queue->log) ? queue_waiting(queue) : 0;
    return count;
}

int64_t outage_next_probe_ms(const struct outage *outage, int64_t now_ms)
{
    int64_t due_ms = NEVER;
    for (const struct route *route = outage->routes; route; route = route->next_at_gate) {
        for (const struct queue *queue = route->queues; queue && !route->is_paused;
             queue = queue->next) {
            if (queue->log->is_owned)
                due_ms = MIN(due_ms, queue->next_due_ms);
        }
    }
    return MAX(due_ms, now_ms + gate_wait_ms(&outage->gate, clock_steady_ms()));
}

int64_t outage_waiting(const struct outage *outage)
{
    int64_t count = 0;
    for (const struct route *route = outage->routes; route; route = route->next_at_gate)
        count += route_waiting(route);
    return count;
}

static int compare_ages(const void *first, const void *second)
{
    const struct outage *a = *(const struct outage *const *)first,
                        *b = *(const struct outage *const *)second;
    int64_t difference = a->since_ms != b->since_ms ? a->since_ms - b->since_ms : a->id - b->id;
    return (difference > 0) - (difference < 0);
}

static void add_if_on(void *id, void *outage, void *all)
{
    if (((const struct outage *)outage)->is_on)
        g_ptr_array_add(all, outage);
}

GPtrArray *outages_by_age(const struct outages *outages)
{
    GPtrArray *all = g_ptr_array_new();
    g_hash_table_foreach(outages->by_id, add_if_on, all);
    g_ptr_array_sort(all, compare_ages);
    return all;
}

static void tell(struct outages *outages, const struct outage *outage, const char *text)
{
    const struct route_name *name = outage_name(outage);
    if (log_gate_pass(&outages->log_gate, LOG_LEVEL_INFO))
        log_write(LOG_LEVEL_INFO,
                  json_pack("{s:o, s:o}", "group", json_text(name->group), "dependency",
                            json_text(name->dependency)),
                  "%s", text);
}

static void turn_on(struct outages *outages, struct outage *outage)
{
    outage->quiet_ticks = 0;
    if (outage->is_on)
        return;
    outage->is_on = true;
    tell(outages, outage, "an outage has begun; its records wait, and spend no attempt");
}

static void turn_off(struct outages *outages, struct outage *outage)
{
    g_autofree char *text = g_strdup_printf("nothing waits for an outage here any more; %" PRId64
                                            " records got through",
                                            outage->recovered);
    tell(outages, outage, text);
    outage->is_on = false;
    outage->recovered = outage->recovered_before = 0;
    outage->recovered_per_s = 0;
    gate_init(&outage->gate, clock_steady_ms());
}

/* Lets go of its routes that have no queue, but for one. Returns whether any has a queue. */
static bool prune_routes(struct outage *outage)
{
    for (struct route **link = &outage->routes; outage->routes->next_at_gate && *link;) {
        struct route *route = *link;
        if (route->queues) {
            link = &route->next_at_gate;
        } else {
            route->gate = NULL;
            *link = route->next_at_gate;
        }
    }
    return outage->routes->queues != NULL;
}

/* Returns whether it is to be forgotten. */
static gboolean tend(void *id, void *pointer, void *outages)
{
    struct outage *outage = pointer;
    double lately = (double)(outage->recovered - outage->recovered_before) * 1000 / TICK_MS;
    outage->recovered_per_s = (outage->recovered_per_s + lately) / 2;
    outage->recovered_before = outage->recovered;

    const struct gate *gate = &outage->gate;
    bool awaits_answer =
        gate->unanswered > 0 && clock_steady_ms() < gate->heard_ms + gate->silence_ms;
    if (outage_waiting(outage) > 0)
        turn_on(outages, outage);
    else if (outage->is_on && !awaits_answer && ++outage->quiet_ticks >= QUIET_TICKS)
        turn_off(outages, outage);
    return !prune_routes(outage) && !outage->is_on;
}

static void tick(void *context)
{
    struct outages *outages = context;
    g_hash_table_foreach_remove(outages->by_id, tend, outages);
    outages->is_ticking = g_hash_table_size(outages->by_id) > 0;
    if (outages->is_ticking)
        task_after(&outages->tick, TICK_MS);
}

void outages_limit(const struct outages *outages, const struct log *log, struct route_name *name)
{
    const struct backlog *backlog = outages->backlog;
    int64_t id = receipt_gate_id(name->group, name->dependency);
    bool has_gate = g_hash_table_size(outages->by_id) < OUTAGES_MAX ||
                    g_hash_table_contains(outages->by_id, &id);
    bool has_queue = backlog_queue_count(backlog) < BACKLOG_QUEUES_MAX - QUEUES_KEPT ||
                     backlog_find_queue(backlog, queues_id(log->account.lineage, name));
    if (!has_gate || !has_queue)
        name->dependency = NO_SLICE;
}

static struct outage *attach(struct outages *outages, struct route *route)
{
    int64_t id = receipt_gate_id(route->name.group, route->name.dependency);
    struct outage *outage = g_hash_table_lookup(outages->by_id, &id);
    if (!outage) {
        outage = g_new(struct outage, 1);
        *outage = (struct outage){ .id = id };
        g_hash_table_insert(outages->by_id, &outage->id, outage);
    }
    route->next_at_gate = outage->routes;
    outage->routes = route;
    route->gate = &outage->gate;
    if (!outages->is_ticking)
        task_after(&outages->tick, TICK_MS);
    outages->is_ticking = true;
    return outage;
}

static int64_t patience_end_ms(const struct wrapper *wrapper)
{
    return clock_add(MAX(wrapper->outage.since_ms, 0), wrapper->outage.patience_ms);
}

void outages_note(struct outages *outages, struct route *route, const struct wrapper *wrapper,
                  int64_t timestamp_ms)
{
    struct outage *outage = route->gate ? route_outage(route) : attach(outages, route);
    int64_t now_ms = instance_now_ms(outages->backlog->instance);
    if (!outage->is_on) {
        gate_init(&outage->gate, clock_steady_ms());
        outage->since_ms = now_ms;
        outage->patience_ends_ms = NEVER;
    }
    turn_on(outages, outage);
    outage->since_ms = MIN(outage->since_ms, MAX(wrapper->outage.since_ms, 0));
    outage->patience_ends_ms = MIN(outage->patience_ends_ms, patience_end_ms(wrapper));

    /* One that has failed before came through a gate, and has its receipt. */
    if (wrapper->outage.failures == 1 && timestamp_ms > now_ms - FRESH_MS)
        gate_note_failure(&outage->gate, clock_steady_ms());

    g_autoptr(GString) error = g_string_new(NULL);
    wrapper_last_error(wrapper, error);
    g_autofree char *text = slice_to_text(slice_cut(slice_of_string(error), ERROR_MAX_BYTES));
    if (g_strcmp0(outage->error, text) != 0) {
        g_clear_pointer(&outage->error, g_ref_string_release);
        outage->error = g_ref_string_new_intern(text);
    }
}

void outage_take(struct outage *outage, const struct wrapper *wrapper, int64_t now_ms)
{
    /* Behind a shut gate, the record with the least patience stays until that has ended. */
    if (!gate_is_shut(&outage->gate) || outage->patience_ends_ms <= now_ms)
        outage->patience_ends_ms = patience_end_ms(wrapper);
    gate_take(&outage->gate, clock_steady_ms());
}

static void wake(struct outages *outages, const struct outage *outage)
{
    for (struct route *route = outage->routes; route; route = route->next_at_gate)
        outages->has_room(outages->context, route);
}

void outages_answer(struct outages *outages, const struct receipt *receipt)
{
    struct outage *outage = g_hash_table_lookup(outages->by_id, &receipt->gate_id);
    if (!outage || !gate_answer(&outage->gate, !receipt->is_unavailable, clock_steady_ms()))
        return;
    outage->recovered += !receipt->is_unavailable;
    wake(outages, outage);
}

void outages_probe(struct outages *outages, struct outage *outage)
{
    gate_probe_now(&outage->gate);
    wake(outages, outage);
}

struct outages *outages_new(struct backlog *backlog,
                            void (*has_room)(void *context, struct route *route), void *context)
{
    struct outages *outages = g_new(struct outages, 1);
    *outages =
        (struct outages){ g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, outage_free),
                          backlog, has_room, context };
    task_init(&outages->tick, tick, outages);
    return outages;
}

void outages_free(struct outages *outages)
{
    task_stop(&outages->tick);
    g_hash_table_unref(outages->by_id);
    g_free(outages);
}
