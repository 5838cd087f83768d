#include "retry/shared_rates.h"

#include <inttypes.h>

#include "retry/copies.h"
#include "rules/fair_share.h"

enum { TICK_MS = 100, REPEAT_MS = 500, SILENCE_MS = 3000, AVERAGE_MAX_MS = 60000 };

/* Less of a rate than this is not worth telling of. */
#define NEGLIGIBLE 0.01

struct shared_rates {
    struct routes *routes;
    struct release *release;
    double (*tell)(void *context, json_t *wants);
    void *context;
    json_t *heard; /* By instance: {"at_ms", "wants"}. */
    json_t *told;
    double part;
    int64_t ticked_ms, told_ms;
    struct task tick;
};

static double share_of(const struct shared_rates *rates, const struct target *target)
{
    g_autoptr(GArray) wants = g_array_new(FALSE, FALSE, sizeof(double));
    const char *instance = NULL;
    json_t *word = NULL;
    json_object_foreach (rates->heard, instance, word) {
        const json_t *want = json_object_get(json_object_get(word, "wants"), target->name);
        if (json_is_number(want))
            g_array_append_vals(wants, &(double){ json_number_value(want) }, 1);
    }
    return fair_share(target->settings.rate_per_s * rates->part, (double *)(void *)wants->data,
                      wants->len);
}

/* Whether a record that was due by then still waits. */
static bool has_due(const struct route *route, int64_t by_ms)
{
    for (const struct queue *queue = route->queues; queue && !route->is_paused;
         queue = queue->next) {
        if (queue->next_due_ms <= by_ms && queue->saved.count > 0 &&
            copies_may_send_any(queue->log))
            return true;
    }
    return false;
}

/* A few that fall due together are no backlog, except that at first nothing else can be known. */
static bool holds_back(const struct target *target, const struct route *route, int64_t now_ms,
                       int64_t span_ms)
{
    const struct target_use *use = &target->use;
    bool is_new = clock_steady_ms() - use->since_ms < INT64_C(2) * TICK_MS;
    bool is_used_up = pace_wait_ms(&target->pace, clock_steady_us()) > 0 ||
                      (double)use->taken * target->pace.interval_us > 500.0 * (double)span_ms;
    return is_used_up && has_due(route, is_new ? now_ms : now_ms - TICK_MS);
}

static void measure(struct target *target, bool is_behind, int64_t span_ms, json_t *wants)
{
    struct target_use *use = &target->use;
    double rate_per_s = target->settings.rate_per_s;
    double average_ms = CLAMP(3000 / rate_per_s, REPEAT_MS, AVERAGE_MAX_MS);
    use->per_s = MIN(use->per_s * MAX(1 - (double)span_ms / average_ms, 0) +
                         (double)use->taken * 1000 / MAX(average_ms, (double)span_ms),
                     rate_per_s);
    use->taken = 0;
    if (is_behind || use->per_s > rate_per_s * NEGLIGIBLE)
        json_object_set_new(wants, target->name, json_real(is_behind ? WANTS_ALL : use->per_s));
    else if (clock_steady_ms() - use->since_ms > REPEAT_MS)
        *use = (struct target_use){ 0 };
}

/* Whether the others must hear of it at once. */
static bool differs(json_t *wants, const json_t *told)
{
    const char *topic = NULL;
    json_t *want = NULL;
    json_object_foreach (wants, topic, want) {
        const json_t *before = json_object_get(told, topic);
        if (!before || (json_real_value(want) < 0) != (json_real_value(before) < 0))
            return true;
    }
    return json_object_size(wants) != json_object_size(told);
}

/* By its address, the order would differ from run to run of a simulation's seed. */
static guint hash_name(const void *target)
{
    return g_str_hash(((const struct target *)target)->name);
}

/* The targets whose rates are in use, each with whether it holds records back. */
static GHashTable *find_used(const struct shared_rates *rates, int64_t span_ms)
{
    const struct routes *routes = rates->routes;
    GHashTable *used = g_hash_table_new(hash_name, NULL);
    int64_t now_ms = instance_now_ms(routes->instance);
    for (guint i = 0; i < routes->all->len; i++) {
        struct route *route = routes->all->pdata[i];
        struct target *ends[] = { route->source, route->target };
        for (size_t e = 0; route->target && e < G_N_ELEMENTS(ends); e++) {
            if (ends[e]->use.since_ms != 0 && !g_hash_table_lookup(used, ends[e]))
                g_hash_table_insert(used, ends[e],
                                    holds_back(ends[e], route, now_ms, span_ms) ? route : NULL);
        }
    }
    return used;
}

static void share_out(struct shared_rates *rates)
{
    const GPtrArray *routes = rates->routes->all;
    for (guint i = 0; i < routes->len; i++) {
        struct route *route = routes->pdata[i];
        if (!route->target ||
            (route->source->use.since_ms == 0 && route->target->use.since_ms == 0))
            continue;
        pace_set(&route->source->pace, share_of(rates, route->source));
        pace_set(&route->target->pace, share_of(rates, route->target));
        release_wake(rates->release, route);
    }
}

static void tick(void *context)
{
    struct shared_rates *rates = context;
    int64_t now_ms = clock_steady_ms(), span_ms = CLAMP(now_ms - rates->ticked_ms, 1, SILENCE_MS);
    rates->ticked_ms = now_ms;
    const char *instance = NULL;
    json_t *word = NULL;
    void *next = NULL;
    json_object_foreach_safe(rates->heard, next, instance, word)
    {
        if (now_ms - json_integer_value(json_object_get(word, "at_ms")) > SILENCE_MS)
            json_object_del(rates->heard, instance);
    }

    g_autoptr(GHashTable) used = find_used(rates, span_ms);
    json_auto_t *wants = json_object();
    GHashTableIter all;
    g_hash_table_iter_init(&all, used);
    for (void *target = NULL, *route = NULL; g_hash_table_iter_next(&all, &target, &route);)
        measure(target, route != NULL, span_ms, wants);

    if (differs(wants, rates->told) ||
        (json_object_size(wants) > 0 && now_ms - rates->told_ms >= REPEAT_MS)) {
        json_decref(rates->told);
        rates->told = json_incref(wants);
        rates->told_ms = now_ms;
        rates->part = rates->tell(rates->context, wants);
    }
    share_out(rates);
    if (g_hash_table_size(used) > 0 || json_object_size(rates->heard) > 0)
        task_after(&rates->tick, TICK_MS);
}

static void on_first_use(void *context, struct target *target)
{
    struct shared_rates *rates = context;
    pace_set(&target->pace, share_of(rates, target));
    task_soon(&rates->tick);
}

void shared_rates_hear(struct shared_rates *rates, int64_t from, json_t *wants)
{
    g_autofree char *instance = g_strdup_printf("%" PRId64, from);
    json_object_set_new(
        rates->heard, instance,
        json_pack("{s:I, s:O}", "at_ms", JSON_IN(clock_steady_ms()), "wants", wants));
    share_out(rates);
    if (clock_steady_ms() - rates->ticked_ms > REPEAT_MS)
        task_soon(&rates->tick);
}

struct shared_rates *shared_rates_new(struct routes *routes, struct release *release,
                                      double (*tell)(void *context, json_t *wants), void *context)
{
    struct shared_rates *rates = g_new(struct shared_rates, 1);
    *rates = (struct shared_rates){ routes, release, tell, context, json_object(), .part = 1 };
    task_init(&rates->tick, tick, rates);
    routes->on_first_use = on_first_use;
    routes->context = rates;
    return rates;
}

void shared_rates_free(struct shared_rates *rates)
{
    if (!rates)
        return;
    rates->routes->on_first_use = NULL;
    task_stop(&rates->tick);
    json_decref(rates->heard);
    json_decref(rates->told);
    g_free(rates);
}
