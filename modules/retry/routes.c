#include "retry/routes.h"

#include "base/counters.h"
#include "store/decision_rows.h"

enum { IDLE_LIFE_MS = 600000, IDLE_KEPT_MAX = 5000 };

static guint name_hash(const void *pointer)
{
    const struct route_name *name = pointer;
    uint32_t crc =
        slice_crc32(slice_crc32(slice_crc32(0, name->source), name->group), name->target);
    return name->traits == 0 ? crc : slice_crc32(crc + (uint32_t)name->traits, name->dependency);
}

static gboolean name_equal(const void *first, const void *second)
{
    const struct route_name *a = first, *b = second;
    return slice_equal(a->target, b->target) && slice_equal(a->group, b->group) &&
           slice_equal(a->source, b->source) && a->traits == b->traits &&
           slice_equal(a->dependency, b->dependency);
}

static void route_free(void *pointer)
{
    struct route *route = pointer;
    if (route->target) {
        route->source->routes--;
        route->target->routes--;
    }
    g_free(route);
}

struct route *routes_find(const struct routes *routes, const struct route_name *name)
{
    return g_hash_table_lookup(routes->by_name, name);
}

static bool has_pause(const struct routes *routes, const char *topic, const char *group)
{
    g_autofree char *narrow = decision_pause_name(topic, group);
    return g_hash_table_contains(routes->pauses, topic) ||
           g_hash_table_contains(routes->pauses, narrow);
}

bool routes_are_paused(const struct routes *routes, const char *source, const char *group,
                       const char *target)
{
    return g_hash_table_size(routes->pauses) > 0 &&
           (has_pause(routes, source, group) || has_pause(routes, target, group));
}

static void read_pause(const struct routes *routes, struct route *route)
{
    const struct route_name *name = &route->name;
    route->is_paused = route->target && routes_are_paused(routes, name->source.data,
                                                          name->group.data, name->target.data);
}

static struct slice copy_to(char *place, struct slice text)
{
    memcpy(place, slice_data(text), text.size);
    place[text.size] = '\0';
    return slice_of(place);
}

struct route *routes_add(struct routes *routes, const struct route_name *name)
{
    struct route *route = g_malloc(sizeof *route + name->group.size + name->dependency.size + 2);
    *route = (struct route){
        .name = { .source = slice_of(""), .target = slice_of(""), .traits = name->traits },
        .routes = routes,
        .tally =
            counters_tally(routes->instance->counters, name->source, name->group, name->target),
        .wake_ms = NEVER,
    };
    route->name.group = copy_to(route->texts, name->group);
    route->name.dependency = copy_to(route->texts + name->group.size + 1, name->dependency);
    if (name->traits != ROUTE_DEAD) {
        route->source = targets_get(routes->targets, name->source);
        route->target = targets_get(routes->targets, name->target);
        route->source->routes++;
        route->target->routes++;
        route->name.source = slice_of(route->source->name);
        route->name.target = slice_of(route->target->name);
        target_refresh(route->target);
    }
    read_pause(routes, route);
    g_ptr_array_add(routes->all, route);
    g_hash_table_insert(routes->by_name, &route->name, route);
    return route;
}

void routes_reload(struct routes *routes)
{
    targets_reload(routes->targets);
    g_autoptr(GHashTable) pauses = decision_rows_names(routes->instance->db, DECISION_PAUSE);
    routes->knows_pauses = instance_check_store(routes->instance) == 0;
    if (!routes->knows_pauses)
        return;

    g_hash_table_unref(routes->pauses);
    routes->pauses = g_steal_pointer(&pauses);
    for (guint i = 0; i < routes->all->len; i++)
        read_pause(routes, routes->all->pdata[i]);
}

void routes_reload_pause(struct routes *routes, const char *name,
                         void (*on_route)(void *context, struct route *route), void *context)
{
    bool stands = decision_rows_covers_ms(routes->instance->db, DECISION_PAUSE, name) != ABSENT;
    routes->knows_pauses &= instance_check_store(routes->instance) == 0;
    if (!routes->knows_pauses)
        return;

    if (stands)
        g_hash_table_add(routes->pauses, g_strdup(name));
    else
        g_hash_table_remove(routes->pauses, name);
    struct target *topic = targets_get(routes->targets, (struct slice){ name, strcspn(name, "/") });
    for (guint i = 0; topic->routes > 0 && i < routes->all->len; i++) {
        struct route *route = routes->all->pdata[i];
        if (route->source == topic || route->target == topic) {
            read_pause(routes, route);
            on_route(context, route);
        }
    }
}

void routes_sweep(struct routes *routes)
{
    int64_t now_ms = clock_steady_ms();
    for (guint i = routes->all->len; i-- > 0;) {
        struct route *route = routes->all->pdata[i];
        struct target *target = route->target;
        if (route->queues || route->gate) {
            route->used_ms = now_ms;
            /* A record that falls due is judged by the last answer, with no wait for another. */
            if (target && target->profile == TARGET_PRESENT)
                target_refresh(target);
        } else if (now_ms - route->used_ms > IDLE_LIFE_MS || routes->all->len > IDLE_KEPT_MAX ||
                   (target && target->profile == TARGET_MISSING)) {
            g_hash_table_remove(routes->by_name, &route->name);
            g_ptr_array_remove_index_fast(routes->all, i);
        }
    }
    targets_sweep(routes->targets);
    if (!routes->knows_pauses)
        routes_reload(routes);
}

double route_rate_per_s(const struct route *route)
{
    if (!route->target)
        return 0;
    return lower_rate(route->source->settings.rate_per_s, route->target->settings.rate_per_s);
}

int64_t route_pace_wait_ms(const struct route *route, int64_t now_us)
{
    if (!route->target)
        return 0;
    int64_t source_ms = pace_wait_ms(&route->source->pace, now_us);
    int64_t target_ms = pace_wait_ms(&route->target->pace, now_us);
    return MAX(source_ms, target_ms);
}

static void take_turn(const struct routes *routes, struct target *target, int64_t now_us)
{
    if (target->settings.rate_per_s > 0 && target->use.since_ms == 0 && routes->on_first_use) {
        target->use.since_ms = now_us / 1000;
        routes->on_first_use(routes->context, target);
    }
    target->use.taken += target->use.since_ms != 0;
    pace_take(&target->pace, now_us);
}

void route_pace_take(struct route *route, int64_t now_us)
{
    if (route->target)
        take_turn(route->routes, route->target, now_us);
    if (route->source != route->target)
        take_turn(route->routes, route->source, now_us);
}

struct route_load route_load(const struct route *route)
{
    struct route_load load = route->load;
    double rate_per_s = route_rate_per_s(route);
    if (route->is_paused || (route->problem && load.stored_bytes > 0) ||
        (route->name.traits & ROUTE_FOLLOWERS))
        load.sendable_count = 0;
    else if (rate_per_s == 0)
        load.sendable_count = INT64_MAX;
    else if (route_pace_wait_ms(route, clock_steady_us()) <= ADMISSION_SOON_MS)
        load.sendable_count = 1 + (int64_t)(rate_per_s * ADMISSION_SOON_MS / 1000);
    if (route->gate)
        load.sendable_count = MIN(load.sendable_count, route->gate->window);
    return load;
}

struct routes *routes_new(struct instance *instance)
{
    struct routes *routes = g_new(struct routes, 1);
    *routes = (struct routes){ instance, targets_new(instance),
                               g_ptr_array_new_with_free_func(route_free),
                               g_hash_table_new(name_hash, name_equal),
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
    routes_reload(routes);
    return routes;
}

void routes_free(struct routes *routes)
{
    g_hash_table_unref(routes->pauses);
    g_hash_table_unref(routes->by_name);
    g_ptr_array_unref(routes->all);
    targets_free(routes->targets);
    g_free(routes);
}
