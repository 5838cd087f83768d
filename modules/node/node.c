#include "node/node.h"

#include "base/counters.h"
#include "base/log.h"
#include "base/units.h"
#include "cluster/clock_guard.h"
#include "cluster/decisions.h"
#include "cluster/reader.h"
#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "io/admin.h"
#include "io/loop.h"
#include "io/producer.h"
#include "node/erasure.h"
#include "node/fleet.h"
#include "node/job_host.h"
#include "node/questions.h"
#include "retry/retry.h"
#include "retry/waiting_count.h"
#include "schema/cache.h"
#include "store/file.h"

enum { STOP_POLL_MS = 20, SWEEPS_PER_COUNT = 30, SHRINKS_PER_SWEEP = 64 };

static void end_count(struct node *node)
{
    if (node->count)
        waiting_count_clear(node->count);
    g_clear_pointer(&node->count, g_free);
}

/* A pause, a rate, a gate or a key can hold a record for longer than its retry topic would keep it.
 */
static void find_oldest(void *context)
{
    struct node *node = context;
    if (!node->count) {
        node->count = g_new(struct waiting_count, 1);
        waiting_count_init(node->count, node->retry->backlog, COUNT_HEADS);
    }
    if (!waiting_count_step(node->count)) {
        task_soon(&node->find_oldest);
        return;
    }
    if (instance_check_store(&node->instance) == 0)
        topics_keep_overdue(node->instance.topics,
                            node->count->now_ms - MAX(node->count->oldest_due_ms, 0));
    end_count(node);
}

/* A busy store would soon need its unused pages again, so some stay and the rest go slowly. */
static void shrink(void *context)
{
    struct node *node = context;
    struct instance *instance = &node->instance;
    if (db_shrink(instance->db, 64 * MIB))
        task_after(&node->shrink, instance->config->sweep_interval_ms / SHRINKS_PER_SWEEP);
    instance_check_store(instance);
}

/* Enough for correctness by itself: it assumes nothing about what the other timers have done. */
static void sweep(void *context)
{
    struct node *node = context;
    struct instance *instance = &node->instance;
    clock_guard_sweep(instance->clock);
    readers_sweep(instance->readers);
    decisions_sweep(instance->decisions);
    dead_letters_sweep(node->dead_letters);
    retry_sweep(node->retry);
    fleet_sweep(node->fleet);
    erasure_sweep(node->erasure);
    if (++node->sweeps % SWEEPS_PER_COUNT == 0)
        task_soon(&node->find_oldest);
    shrink(node);
    task_after(&node->sweep, instance->config->sweep_interval_ms);
}

static void watch_stop(void *context)
{
    struct node *node = context;
    struct instance *instance = &node->instance;
    if (group_has_left(node->retry->group) && dead_letters_are_idle(node->dead_letters)) {
        instance_end(instance, INSTANCE_STOPPED);
    } else if (clock_steady_ms() >= node->stop_deadline_ms) {
        log_warn("the broker did not answer within [retry] drain_timeout; nothing is lost, but the "
                 "last releases may be repeated");
        instance_end(instance, INSTANCE_GAVE_UP);
    } else {
        task_after(&node->stop, STOP_POLL_MS);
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
    struct node *node = context;
    struct instance *instance = &node->instance;
    instance->started_ms = MIN(instance->started_ms, instance_now_ms(instance));
    if (instance->is_stopping)
        return;
    decisions_start(instance->decisions);
    fleet_start(node->fleet);
    retry_start(node->retry);
}

static void on_decisions_current(void *context)
{
    struct node *node = context;
    dead_letters_start(node->dead_letters);
    retry_reload(node->retry);
}

static void on_pause(void *context, const char *name)
{
    retry_reload_pause(((struct node *)context)->retry, name);
}

static void on_decisions(void *context, unsigned kinds)
{
    struct node *node = context;
    struct jobs *jobs = dead_letters_jobs(node->dead_letters);
    if (kinds & 1U << DECISION_RATE)
        retry_reload(node->retry);
    if (kinds & 1U << DECISION_PAUSE)
        jobs_note_pauses(jobs);
    if (kinds & 1U << DECISION_CLAIM)
        dead_letters_note_claims(node->dead_letters);
    if (kinds & 1U << DECISION_JOB)
        jobs_wake(jobs);
}

static void on_resolved(void *context, const char *name, int64_t covers_ms)
{
    dead_letters_resolve(((struct node *)context)->dead_letters, name, covers_ms);
}

static void on_retry_change(void *context)
{
    struct node *node = context;
    fleet_note_change(node->fleet);
    jobs_wake(dead_letters_jobs(node->dead_letters));
}

static int open_parts(struct node *node, struct error *err)
{
    struct instance *instance = &node->instance;
    static const struct decisions_events events = { on_decisions_current, on_pause, on_decisions,
                                                    on_resolved };
    const struct config *config = instance->config;
    instance->db = store_open(config->store_path, config->store_max_bytes, err);
    instance->admin = instance->db ? admin_open(config, err) : NULL;
    instance->producer = instance->admin ? producer_open(config, err) : NULL;
    if (!instance->producer)
        return -1;

    instance->clock = clock_guard_new(config, instance->producer, on_clock_set, node);
    instance->started_ms = instance_now_ms(instance);
    instance->readers = readers_open(config, NULL, NULL, err);
    if (!instance->readers)
        return -1;
    instance->topics = topics_new(config, instance->admin, on_topics_checked, instance);
    instance->decisions = decisions_open(instance, &events, node, err);
    node->retry = instance->decisions ? retry_open(instance, err) : NULL;
    if (!node->retry)
        return -1;
    instance->schemas = schemas_new(config);
    node->dead_letters = dead_letters_open(instance, job_host_of(node));
    node->erasure = erasure_new(node);
    node->fleet = fleet_new(node, all_questions);
    node->retry->on_change = on_retry_change;
    node->retry->context = node;
    return db_check(instance->db, err);
}

struct node *node_open(struct config *config, struct error *err)
{
    struct node *node = g_new0(struct node, 1);
    struct instance *instance = &node->instance;
    instance->config = config;
    instance->counters = counters_new();
    task_init(&node->sweep, sweep, node);
    task_init(&node->find_oldest, find_oldest, node);
    task_init(&node->shrink, shrink, node);
    task_init(&node->stop, watch_stop, node);

    if (open_parts(node, err) != 0) {
        bool is_corrupt = instance->db && db_is_corrupt(instance->db);
        if (!is_corrupt) {
            node_close(node);
            return NULL;
        }
        instance->end = INSTANCE_CORRUPT;
        return node;
    }

    task_soon(&node->sweep);
    return node;
}

void node_stop(struct node *node)
{
    struct instance *instance = &node->instance;
    if (instance->is_stopping)
        return;
    instance->is_stopping = true;
    node->stop_deadline_ms = clock_steady_ms() + instance->config->drain_timeout_ms;
    task_stop(&node->sweep);
    task_soon(&node->stop);
    group_leave(node->retry->group);
}

void node_close(struct node *node)
{
    struct instance *instance = &node->instance;
    instance->is_stopping = true;

    /* First, because it fails what is still on its way, and the parts hear of that. */
    producer_close(instance->producer);
    instance->producer = NULL;
    admin_close(instance->admin);
    decisions_close(instance->decisions);
    if (node->retry)
        node->retry->on_change = NULL;
    fleet_free(node->fleet);
    erasure_free(node->erasure);
    dead_letters_close(node->dead_letters);
    schemas_free(instance->schemas);
    readers_close(instance->readers);
    retry_close(node->retry);
    topics_free(instance->topics);
    clock_guard_free(instance->clock);
    counters_free(instance->counters);
    store_close(instance->db);
    task_stop(&node->sweep);
    task_stop(&node->stop);
    task_stop(&node->find_oldest);
    task_stop(&node->shrink);
    end_count(node);
    g_free(node);
}

void node_reload(struct node *node, struct config *fresh)
{
    struct instance *instance = &node->instance;
    GPtrArray *old = instance->config->targets;
    instance->config->targets = fresh->targets;
    fresh->targets = old;
    retry_reload(node->retry);
}

const char *node_unready_reason(const struct node *node)
{
    const struct instance *instance = &node->instance;
    if (instance->is_stopping)
        return "it is stopping";
    if (!topics_are_checked(instance->topics))
        return topics_hindrance(instance->topics) ? topics_hindrance(instance->topics)
                                                  : "it has not reached the broker yet";
    if (!decisions_are_current(instance->decisions))
        return "it has not read the state topic to its end yet";
    if (!group_is_member(node->retry->group))
        return "it is joining its consumer group";
    return node->retry->intake->has_failed ? "its store cannot be written" : NULL;
}
