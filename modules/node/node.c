#include "node/node.h"

#include "base/counters.h"
#include "base/log.h"
#include "cluster/clock_guard.h"
#include "cluster/decisions.h"
#include "cluster/reader.h"
#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "io/admin.h"
#include "io/loop.h"
#include "io/producer.h"
#include "retry/group.h"
#include "retry/intake.h"
#include "retry/overflow.h"
#include "retry/release.h"
#include "retry/targets.h"

enum { STOP_POLL_MS = 20 };

/* Enough for correctness by itself: it assumes nothing about what the other timers have done. */
static void sweep(void *context)
{
    struct instance *instance = context;
    clock_guard_sweep(instance->clock);
    readers_sweep(instance->readers);
    decisions_sweep(instance->decisions);
    dead_letters_sweep(instance->dead_letters);
    targets_sweep(instance->targets);
    group_sweep(instance->group);
    release_sweep(instance->release);
    overflow_wake(instance->overflow);
    db_shrink(instance->db);
    instance_check_store(instance);
    task_after(&instance->sweep, instance->config->sweep_interval_ms);
}

static void watch_stop(void *context)
{
    struct instance *instance = context;
    if (group_has_left(instance->group) && dead_letters_are_idle(instance->dead_letters)) {
        instance_end(instance, INSTANCE_STOPPED);
    } else if (clock_steady_ms() >= instance->stop_deadline_ms) {
        log_warn("the broker did not answer within [retry] drain_timeout; nothing is lost, but the "
                 "last releases may be repeated");
        instance_end(instance, INSTANCE_GAVE_UP);
    } else {
        task_after(&instance->stop, STOP_POLL_MS);
    }
}

static void on_topics_checked(void *context, bool are_safe)
{
    struct instance *instance = context;
    if (are_safe) {
        clock_guard_start(instance->clock);
        return;
    }
    log_error("not starting, because a topic's settings would lose records; mend them as above");
    instance_end(instance, INSTANCE_FAILED);
}

static void on_clock_set(void *context)
{
    struct instance *instance = context;
    instance->started_ms = MIN(instance->started_ms, instance_now_ms(instance));
    if (instance->is_stopping)
        return;
    decisions_start(instance->decisions);
    group_join(instance->group);
}

static void on_decisions_current(void *context)
{
    struct instance *instance = context;
    dead_letters_start(instance->dead_letters);
    release_sweep(instance->release);
}

static void on_pause(void *context)
{
    targets_reload(((struct instance *)context)->targets);
}

static void on_resolved(void *context, const char *name, int64_t covers_ms, const json_t *value)
{
    dead_letters_resolve(((struct instance *)context)->dead_letters, name, covers_ms, value);
}

static bool is_fetching(void *context)
{
    return group_is_fetching(((struct instance *)context)->group);
}

static int open_parts(struct instance *instance, struct error *err)
{
    static const struct decisions_events events = { on_decisions_current, on_pause, on_resolved };
    const struct config *config = instance->config;
    instance->db = db_open(config->store_path, config->store_max_bytes, err);
    instance->backlog = instance->db ? backlog_open(instance->db, err) : NULL;
    instance->admin = instance->backlog ? admin_open(config, err) : NULL;
    instance->producer = instance->admin ? producer_open(config, err) : NULL;
    if (!instance->producer)
        return -1;

    instance->clock = clock_guard_new(config, instance->producer, on_clock_set, instance);
    instance->started_ms = instance_now_ms(instance);
    instance->readers = readers_open(config, NULL, NULL, err);
    if (!instance->readers)
        return -1;
    instance->release = release_new(instance);
    instance->intake = intake_new(instance);
    instance->overflow = overflow_new(instance);
    instance->topics = topics_new(config, instance->admin, on_topics_checked, instance);
    instance->decisions = decisions_open(instance, &events, instance, err);
    instance->group = instance->decisions ? group_open(instance, err) : NULL;
    if (!instance->group)
        return -1;
    instance->targets = targets_new(instance);
    instance->dead_letters = dead_letters_open(instance, is_fetching, instance);
    return db_check(instance->db, err);
}

struct instance *node_open(struct config *config, struct error *err)
{
    struct instance *instance = g_new0(struct instance, 1);
    instance->config = config;
    instance->counters = counters_new();
    task_init(&instance->sweep, sweep, instance);
    task_init(&instance->stop, watch_stop, instance);

    if (open_parts(instance, err) != 0) {
        bool is_corrupt = instance->db && db_is_corrupt(instance->db);
        if (!is_corrupt) {
            node_close(instance);
            return NULL;
        }
        instance->end = INSTANCE_CORRUPT;
        return instance;
    }

    task_soon(&instance->sweep);
    return instance;
}

void node_stop(struct instance *instance)
{
    if (instance->is_stopping)
        return;
    instance->is_stopping = true;
    instance->stop_deadline_ms = clock_steady_ms() + instance->config->drain_timeout_ms;
    task_stop(&instance->sweep);
    task_soon(&instance->stop);
    group_leave(instance->group);
}

void node_close(struct instance *instance)
{
    instance->is_stopping = true;

    /* First, because it fails what is still on its way, and the parts hear of that. */
    producer_close(instance->producer);
    admin_close(instance->admin);
    decisions_close(instance->decisions);
    dead_letters_close(instance->dead_letters);
    overflow_free(instance->overflow);
    group_close(instance->group);
    topics_free(instance->topics);
    readers_close(instance->readers);
    clock_guard_free(instance->clock);
    intake_free(instance->intake);
    release_free(instance->release);
    targets_free(instance->targets);
    counters_free(instance->counters);
    backlog_close(instance->backlog);
    db_close(instance->db);
    task_stop(&instance->sweep);
    task_stop(&instance->stop);
    g_free(instance);
}

void node_reload(struct instance *instance, struct config *fresh)
{
    GPtrArray *old = instance->config->targets;
    instance->config->targets = fresh->targets;
    fresh->targets = old;
    targets_reload(instance->targets);
}

const char *node_unready_reason(const struct instance *instance)
{
    if (instance->is_stopping)
        return "it is stopping";
    if (!topics_are_checked(instance->topics))
        return "it has not reached the broker yet";
    if (!decisions_are_current(instance->decisions))
        return "it has not read the state topic to its end yet";
    if (!group_is_member(instance->group))
        return "it is joining its consumer group";
    return intake_pause_reason(instance->intake);
}
