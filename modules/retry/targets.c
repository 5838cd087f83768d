#include "retry/targets.h"

#include "base/counters.h"
#include "base/log.h"
#include "io/admin.h"
#include "io/loop.h"
#include "io/producer.h"
#include "retry/release.h"
#include "store/decision_rows.h"

enum {
    QUESTIONS_MAX = 64,
    PROFILE_LIFE_MS = 30000,
    MISSING_LIFE_MS = 500, /* A target that has just been created must not be called missing. */
    IDLE_LIFE_MS = 600000,
    PURGE_ROWS = 1000,
};

static void target_free(void *pointer)
{
    struct target *target = pointer;
    g_ptr_array_unref(target->queues);
    g_free(target->name);
    g_free(target);
}

static void read_settings(struct target *target)
{
    struct instance *instance = target->instance;
    if (!*target->name)
        return;
    target->settings = config_target(instance->config, target->name);
    pace_set(&target->pace, target->settings.rate_per_s);
    if (config_check_target(instance->config, slice_of(target->name), &target->refusal) == 0)
        target->refusal.text[0] = '\0';
    target->is_paused = decision_rows_have(instance->db, DECISION_PAUSE, target->name);
}

static void attach(struct targets *targets, struct queue *queue)
{
    struct target *target = g_hash_table_lookup(targets->by_name, queue->target_name.data);
    if (!target) {
        target = g_new0(struct target, 1);
        target->instance = targets->instance;
        target->name = g_strdup(queue->target_name.data);
        target->queues = g_ptr_array_new();
        target->wake_ms = NEVER;
        read_settings(target);
        g_ptr_array_add(targets->all, target);
        g_hash_table_insert(targets->by_name, target->name, target);
    }
    g_ptr_array_add(target->queues, queue);
    queue->target = target;
    queue->tally = counters_tally(targets->instance->counters, queue->target_name, queue->group);
    queue->cursor = PLACE_FIRST;
    queue->next_due_ms = NEVER;
}

struct queue *targets_queue(struct targets *targets, struct source *source, struct slice target,
                            struct slice group)
{
    struct backlog *backlog = targets->instance->backlog;
    struct queue *queue = backlog_find_queue(backlog, source, target, group);
    if (queue)
        return queue;

    g_autofree char *name = slice_to_text(target);
    if (*name &&
        (g_hash_table_size(backlog->queues) >= BACKLOG_QUEUES_MAX ||
         (targets->all->len >= TARGETS_MAX && !g_hash_table_contains(targets->by_name, name))))
        return NULL;
    queue = backlog_add_queue(backlog, source, target, group);
    attach(targets, queue);
    target_refresh(queue->target);
    return queue;
}

void targets_reload(struct targets *targets)
{
    for (guint i = 0; i < targets->all->len; i++) {
        struct target *target = targets->all->pdata[i];
        bool was_paused = target->is_paused;
        read_settings(target);
        /* The sweep reads it again. */
        if (instance_check_store(targets->instance) != 0)
            target->is_paused = was_paused;
        release_wake(targets->instance->release, target);
    }
}

static void purge(void *context)
{
    struct targets *targets = context;
    struct backlog *backlog = targets->instance->backlog;
    for (guint i = 0; i < backlog->sources->len; i++) {
        struct source *source = backlog->sources->pdata[i];
        for (guint q = 0; source->saved.role == SOURCE_DROPPED && q < source->queues->len; q++) {
            struct queue *queue = source->queues->pdata[q];
            if (queue_waiting(queue) == 0)
                continue;
            struct error err;
            backlog_purge(backlog, queue, PURGE_ROWS);
            if (backlog_commit(backlog, &err) == 0)
                task_soon(&targets->purge);
            else
                instance_store_failed(targets->instance, &err);
            return;
        }
    }
}

void targets_sweep(struct targets *targets)
{
    int64_t now_ms = clock_steady_ms();
    for (guint i = targets->all->len; i-- > 0;) {
        struct target *target = targets->all->pdata[i];
        if (target->queues->len > 0)
            target->used_ms = now_ms;
        /* A record that falls due is judged by the last answer, without waiting for another. */
        if (target->profile == TARGET_PRESENT && target_stored_bytes(target) > 0)
            target_refresh(target);
        for (guint q = target->queues->len; q-- > 0;) {
            struct queue *queue = target->queues->pdata[q];
            if (queue_waiting(queue) == 0 && queue->flights == 0) {
                g_ptr_array_remove_index_fast(target->queues, q);
                backlog_forget_queue(targets->instance->backlog, queue);
            }
        }

        bool is_spent = now_ms - target->used_ms > IDLE_LIFE_MS ||
                        target->profile == TARGET_MISSING || targets->all->len > TARGETS_MAX / 2;
        if (target->queues->len == 0 && !target->is_asking && is_spent) {
            g_hash_table_remove(targets->by_name, target->name);
            g_ptr_array_remove_index_fast(targets->all, i);
        }
    }
    targets_reload(targets);
    task_soon(&targets->purge);
}

static void on_described(void *context, const struct admin_answer *answer)
{
    struct target *target = context;
    struct instance *instance = target->instance;
    target->is_asking = false;
    instance->targets->questions--;
    if (answer->result == ADMIN_FAILED)
        return;

    int64_t now_ms = clock_steady_ms();
    if (target->profile != TARGET_MISSING)
        target->missing_since_ms = now_ms;
    target->profile = answer->result == ADMIN_DONE       ? TARGET_PRESENT
                      : answer->result == ADMIN_NO_TOPIC ? TARGET_MISSING
                                                         : TARGET_HIDDEN;
    target->described_ms = now_ms;
    target->is_compacted = answer->is_compacted;
    target->max_record_bytes = answer->max_record_bytes;

    if (target->profile == TARGET_HIDDEN && !instance->targets->told_hidden) {
        instance->targets->told_hidden = true;
        log_warn("cannot describe targets such as %s (%s), so a compacted one is not refused",
                 target->name, answer->problem);
    }
    if (target->profile != TARGET_MISSING)
        producer_prepare(instance->producer, target->name);
    release_wake(instance->release, target);
}

static bool is_fresh(const struct target *target)
{
    int64_t life_ms = target->profile == TARGET_MISSING ? MISSING_LIFE_MS : PROFILE_LIFE_MS;
    return target->profile != TARGET_UNKNOWN && clock_steady_ms() - target->described_ms < life_ms;
}

void target_refresh(struct target *target)
{
    struct targets *targets = target->instance->targets;
    if (!*target->name || *target->refusal.text || target->is_asking || is_fresh(target) ||
        targets->questions == QUESTIONS_MAX)
        return;
    target->is_asking = true;
    targets->questions++;
    admin_describe(target->instance->admin, target->name, on_described, target);
}

enum target_verdict target_judge(struct target *target, struct error *cause)
{
    if (!*target->name)
        return TARGET_SEND;
    if (*target->refusal.text) {
        *cause = target->refusal;
        return TARGET_REFUSED;
    }

    target_refresh(target);
    if (target->profile == TARGET_UNKNOWN)
        return TARGET_WAIT;
    if (target->profile == TARGET_MISSING) {
        int64_t missing_ms = target->described_ms - target->missing_since_ms;
        if (!is_fresh(target) || missing_ms < target->instance->config->missing_target_grace_ms)
            return TARGET_WAIT;
        error_format(cause, "the target topic %s does not exist", target->name);
        return TARGET_UNDELIVERABLE;
    }
    if (target->is_compacted && !target->settings.allow_compacted) {
        error_format(cause,
                     "the target %s is compacted, so a late retry would overwrite a newer value; "
                     "set allow_compacted in [target:%s] to allow that",
                     target->name, target->name);
        return TARGET_REFUSED;
    }
    return TARGET_SEND;
}

int64_t target_stored_bytes(const struct target *target)
{
    int64_t bytes = 0;
    for (guint i = 0; i < target->queues->len; i++)
        bytes += ((const struct queue *)target->queues->pdata[i])->now.bytes;
    return bytes;
}

struct targets *targets_new(struct instance *instance)
{
    struct targets *targets = g_new0(struct targets, 1);
    targets->instance = instance;
    targets->all = g_ptr_array_new_with_free_func(target_free);
    targets->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    task_init(&targets->purge, purge, targets);

    GHashTableIter queues;
    g_hash_table_iter_init(&queues, instance->backlog->queues);
    for (void *queue = NULL; g_hash_table_iter_next(&queues, &queue, NULL);)
        attach(targets, queue);
    return targets;
}

void targets_free(struct targets *targets)
{
    if (!targets)
        return;
    task_stop(&targets->purge);
    g_hash_table_unref(targets->by_name);
    g_ptr_array_unref(targets->all);
    g_free(targets);
}
