#include "retry/group.h"

#include "base/counters.h"
#include "base/log.h"
#include "io/loop.h"
#include "io/producer.h"
#include "retry/audit.h"
#include "retry/custody.h"
#include "retry/intake.h"
#include "retry/release.h"

enum {
    COMMIT_INTERVAL_MS = 500,
    /* A crash repeats what was released since the last commit, so a busy instance commits sooner,
     * as long as working out the checkpoints takes a small share of its time. */
    BUSY_INTERVAL_MS = 100,
    BUSY_RECORDS = 20,
    BUSY_COST_FACTOR = 20,
    /* After a rebalance, the rows of partitions that have gone are dropped as soon as they may be.
     * Should their log be deleted first, they would be delivered twice. */
    JUDGE_FOR_MS = 5000,
    HANDOVER_POLL_MS = 10,
    DRAIN_MS = 3000, /* For acknowledgements, and as long again for the last commit. */
    ASK_AGAIN_MS = 500,
    FIRST_FETCH_MS = 3000,
    FREEZE_MS = 3000, /* A longer gap between ticks means that the process was not running. */
};

enum phase {
    PHASE_OUTSIDE,
    PHASE_ASKING, /* Has an assignment, and waits for its checkpoints. */
    PHASE_OWNING,
    PHASE_DRAINING, /* Has been told to give it up, and waits for acknowledgements. */
    PHASE_COMMITTING,
};

struct group {
    struct instance *instance;
    struct consumer *consumer;
    enum phase phase;
    int64_t phase_deadline_ms;
    bool has_joined;
    GArray *assigned; /* struct partition_offset, with interned topics. */
    GPtrArray *owned;
    struct owned *last_found;
    struct task tick;
    int64_t ticked_ms, committed_ms, asked_ms, taken_ms;
    int64_t committed_releases;
    int commits_pending;
    bool omits_marks;
    /* After a freeze, only a commit that was sent since proves that the partitions are ours. */
    enum { LEASE_HELD, LEASE_IN_DOUBT, LEASE_BEING_PROVED } lease;
    int64_t logged_ms;
};

static void commit(struct group *group)
{
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(struct partition_offset));
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < group->owned->len; i++) {
        struct owned *owned = group->owned->pdata[i];
        const struct source *source = owned->source;
        if ((owned->committed_changes == source->changes && group->lease == LEASE_HELD) ||
            custody_update_checkpoint(group->instance, owned) != 0)
            continue;

        struct checkpoint sent = owned->checkpoint;
        if (group->omits_marks)
            sent.mark_count = 0;
        char *text = checkpoint_format(&sent);
        g_ptr_array_add(texts, text);
        g_array_append_vals(offsets,
                            &(struct partition_offset){ source->topic, source->partition,
                                                        sent.offset, slice_of(text) },
                            1);
        owned->committed_changes = source->changes;
    }

    if (group->lease == LEASE_IN_DOUBT)
        group->lease = group->owned->len > 0 ? LEASE_BEING_PROVED : LEASE_HELD;
    if (offsets->len > 0) {
        group->commits_pending++;
        consumer_commit(group->consumer, (struct partition_offset *)(void *)offsets->data,
                        offsets->len);
    }
}

static void on_commit_done(void *context, enum commit_result result, const char *problem)
{
    struct group *group = ((struct instance *)context)->group;
    group->commits_pending--;
    if (result == COMMIT_DONE) {
        if (group->lease == LEASE_BEING_PROVED) {
            group->lease = LEASE_HELD;
            release_sweep(group->instance->release);
        }
        return;
    }

    group->instance->counters->commit_failures++;
    for (guint i = 0; i < group->owned->len; i++)
        ((struct owned *)group->owned->pdata[i])->committed_changes = -1;
    group->omits_marks |= result == COMMIT_TOO_LARGE;
    if (log_is_due(&group->logged_ms))
        log_warn("cannot commit the checkpoint, so a takeover would repeat more: %s", problem);
}

static void disown(struct group *group)
{
    for (guint i = 0; i < group->owned->len; i++)
        ((struct owned *)group->owned->pdata[i])->source->is_owned = false;
    g_ptr_array_set_size(group->owned, 0);
    group->last_found = NULL;
}

static void give_up(struct group *group)
{
    disown(group);
    group->phase = PHASE_OUTSIDE;
    consumer_give_up(group->consumer);
}

/* Asks for the checkpoints of a new assignment, and of what the store has of other partitions. */
static void ask(struct group *group)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(struct partition_offset));
    if (group->phase == PHASE_ASKING)
        g_array_append_vals(wanted, group->assigned->data, group->assigned->len);

    const GPtrArray *sources = group->instance->backlog->sources;
    for (guint i = 0; i < sources->len; i++) {
        const struct source *source = sources->pdata[i];
        bool is_wanted = source->saved.role == SOURCE_READING && !source->is_owned;
        const char *topic = g_intern_string(source->topic);
        for (guint w = 0; w < wanted->len && is_wanted; w++) {
            const struct partition_offset *other =
                &g_array_index(wanted, struct partition_offset, w);
            is_wanted = other->topic != topic || other->partition != source->partition;
        }
        if (is_wanted)
            g_array_append_vals(wanted, &(struct partition_offset){ topic, source->partition }, 1);
    }
    group->asked_ms = clock_steady_ms();
    if (wanted->len > 0)
        consumer_ask_committed(group->consumer, (struct partition_offset *)(void *)wanted->data,
                               wanted->len);
}

static struct partition_offset start_of(struct owned *owned)
{
    struct source *source = owned->source;
    owned->sought_anchor = source->now.bookmark.anchor.offset;
    int64_t offset = bookmark_resume(&source->now.bookmark);
    source->saved.bookmark.is_resuming = true;
    return (struct partition_offset){ source->topic, source->partition, offset > 0 ? offset : -1 };
}

static void start_owning(struct group *group)
{
    struct partition_offset *starts = g_new(struct partition_offset, group->owned->len + 1);
    for (guint i = 0; i < group->owned->len; i++)
        starts[i] = start_of(group->owned->pdata[i]);
    consumer_accept(group->consumer, starts, group->owned->len);
    g_free(starts);

    log_info("owns %u partitions", group->owned->len);
    group->phase = PHASE_OWNING;
    group->lease = LEASE_HELD;
    group->ticked_ms = group->taken_ms = clock_steady_ms();
    group->committed_ms = 0;
    task_soon(&group->tick);
    intake_restart(group->instance->intake);
    release_sweep(group->instance->release);
}

static bool is_assigned(const struct group *group, const struct partition_offset *partition)
{
    const char *topic = g_intern_string(partition->topic);
    for (guint i = 0; i < group->assigned->len; i++) {
        const struct partition_offset *mine =
            &g_array_index(group->assigned, struct partition_offset, i);
        if (mine->topic == topic && mine->partition == partition->partition)
            return true;
    }
    return false;
}

static void own(struct source *source)
{
    source->is_owned = true;
    source->now.bookmark.is_audited = source->saved.bookmark.is_audited = true;
}

static void take(struct group *group, const struct partition_offset *partition,
                 const struct checkpoint *checkpoint)
{
    struct instance *instance = group->instance;
    struct source *source =
        custody_take(instance, partition->topic, partition->partition, checkpoint);
    if (!source) {
        log_error("a store takes at most %d partitions; run more instances", BACKLOG_SOURCES_MAX);
        instance_end(instance, INSTANCE_FAILED);
        return;
    }
    own(source);
    struct owned *owned = g_new(struct owned, 1);
    *owned = (struct owned){ source, *checkpoint, config_adoption(instance->config, source->topic),
                             -1, -1 };
    g_ptr_array_add(group->owned, owned);
}

static void on_committed(void *context, const struct partition_offset *partitions, size_t count,
                         const char *problem)
{
    struct instance *instance = context;
    struct group *group = instance->group;
    bool is_taking = group->phase == PHASE_ASKING;
    if (!is_taking && group->phase != PHASE_OWNING)
        return;

    for (size_t i = 0; i < count; i++) {
        struct checkpoint checkpoint;
        checkpoint_parse(&checkpoint, partitions[i].offset, partitions[i].metadata);
        if (is_taking && is_assigned(group, &partitions[i]))
            take(group, &partitions[i], &checkpoint);
        custody_judge(instance, partitions[i].topic, partitions[i].partition, &checkpoint);
    }

    struct error err;
    bool has_failed = backlog_commit(instance->backlog, &err) != 0;
    if (has_failed)
        instance_store_failed(instance, &err);
    else if (problem && log_is_due(&group->logged_ms))
        log_warn("cannot read the checkpoints of group %s: %s", instance->config->group_id,
                 problem);

    if (is_taking && (has_failed || problem || group->owned->len != group->assigned->len)) {
        disown(group);
        backlog_discard_unstored(instance->backlog);
        task_after(&group->tick, ASK_AGAIN_MS);
    } else if (is_taking) {
        start_owning(group);
    } else {
        release_sweep(instance->release);
    }
}

static void on_assigned(void *context, const struct partition_offset *partitions, size_t count)
{
    struct group *group = ((struct instance *)context)->group;
    disown(group);
    g_array_set_size(group->assigned, 0);
    for (size_t i = 0; i < count; i++)
        g_array_append_vals(group->assigned,
                            &(struct partition_offset){ g_intern_string(partitions[i].topic),
                                                        partitions[i].partition },
                            1);

    if (group->instance->is_stopping) {
        give_up(group);
    } else if (count == 0) {
        start_owning(group);
    } else {
        group->phase = PHASE_ASKING;
        task_stop(&group->tick);
        ask(group);
    }
}

static void enter(struct group *group, enum phase phase)
{
    group->phase = phase;
    group->phase_deadline_ms =
        clock_steady_ms() + MIN(DRAIN_MS, group->instance->config->drain_timeout_ms / 3);
}

static void on_revoked(void *context, bool is_lost)
{
    struct group *group = ((struct instance *)context)->group;
    if (is_lost)
        log_warn("lost its partitions, having been out of touch with the group for too long");
    /* The next owner sends these. They must not go out as well when the brokers are back. */
    if (is_lost && !release_is_idle(group->instance->release))
        producer_abandon(group->instance->producer);
    if (is_lost || group->phase != PHASE_OWNING) {
        give_up(group);
        return;
    }
    enter(group, PHASE_DRAINING);
    task_soon(&group->tick);
}

static void tick_owning(struct group *group)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms - group->ticked_ms > FREEZE_MS)
        group->lease = LEASE_IN_DOUBT;
    group->ticked_ms = now_ms;

    int64_t releases = release_count(group->instance->release);
    bool has_released = releases > group->committed_releases;
    if (group->commits_pending == 0 &&
        (now_ms - group->committed_ms >= COMMIT_INTERVAL_MS || group->lease == LEASE_IN_DOUBT ||
         releases - group->committed_releases >= BUSY_RECORDS)) {
        group->committed_ms = now_ms;
        group->committed_releases = releases;
        commit(group);
    }
    if (now_ms - group->taken_ms < JUDGE_FOR_MS && now_ms - group->asked_ms >= ASK_AGAIN_MS)
        ask(group);

    int64_t busy_ms = MAX(BUSY_INTERVAL_MS, BUSY_COST_FACTOR * (clock_steady_ms() - now_ms));
    int64_t left_ms = MAX(group->committed_ms + COMMIT_INTERVAL_MS - now_ms, BUSY_INTERVAL_MS);
    task_after(&group->tick, has_released ? MIN(busy_ms, left_ms) : left_ms);
}

static void tick_handover(struct group *group)
{
    bool is_late = clock_steady_ms() > group->phase_deadline_ms;
    if (group->phase == PHASE_DRAINING && (is_late || release_is_idle(group->instance->release))) {
        commit(group);
        enter(group, PHASE_COMMITTING);
    } else if (group->phase == PHASE_COMMITTING && (is_late || group->commits_pending == 0)) {
        give_up(group);
        return;
    }
    task_after(&group->tick, HANDOVER_POLL_MS);
}

static void tick(void *context)
{
    struct group *group = context;
    if (group->phase == PHASE_ASKING)
        ask(group);
    else if (group->phase == PHASE_OWNING)
        tick_owning(group);
    else if (group->phase != PHASE_OUTSIDE)
        tick_handover(group);
}

void group_sweep(struct group *group)
{
    struct instance *instance = group->instance;
    const char *fatal = consumer_fatal_error(group->consumer);
    if (fatal) {
        log_error("the consumer has failed for good: %s", fatal);
        instance_end(instance, INSTANCE_FAILED);
    }
    if (group->phase != PHASE_OWNING)
        return;

    for (guint i = instance->backlog->sources->len; i-- > 0;) {
        struct source *source = instance->backlog->sources->pdata[i];
        struct error err;
        if (!source->is_owned && source->queues->len == 0 &&
            backlog_forget_source(instance->backlog, source, &err) != 0)
            instance_store_failed(instance, &err);
    }
    audit_sweep(instance);
    ask(group);
}

void group_rewind(struct group *group, struct owned *owned)
{
    struct partition_offset start = start_of(owned);
    consumer_seek(group->consumer, &start);
}

int group_break_reading(struct group *group, struct owned *owned, bool is_same_log,
                        int64_t position, struct error *err)
{
    struct backlog *backlog = group->instance->backlog;
    struct source *old = owned->source;
    struct source *fresh = backlog_add_source(backlog, old->topic, old->partition, position);
    if (!fresh)
        return FAIL(err, "the store has its limit of %d partitions", BACKLOG_SOURCES_MAX);
    fresh->adopted_at_ms = old->adopted_at_ms;
    backlog_change_source(backlog, fresh);
    custody_orphan(group->instance, old);
    if (backlog_commit(backlog, err) != 0) {
        backlog_discard_unstored(backlog);
        return -1;
    }

    old->is_owned = false;
    own(fresh);
    owned->source = fresh;
    owned->committed_changes = -1;
    if (!is_same_log) {
        checkpoint_parse(&owned->checkpoint, -1, NO_SLICE);
        group_rewind(group, owned);
    }
    return 0;
}

struct owned *group_find(const struct group *group, const char *topic, int64_t partition)
{
    /* Records come in long runs from one partition. */
    struct owned *owned = group->last_found;
    for (guint i = 0; !owned || owned->source->partition != partition ||
                      !g_str_equal(owned->source->topic, topic);
         i++) {
        if (i == group->owned->len)
            return NULL;
        owned = group->owned->pdata[i];
    }
    return ((struct group *)group)->last_found = owned;
}

static const struct consumer_events events = {
    .record = audit_on_record,
    .end = audit_on_end,
    .batch_end = intake_on_batch_end,
    .missing = intake_on_missing,
    .assigned = on_assigned,
    .revoked = on_revoked,
    .commit_done = on_commit_done,
    .committed = on_committed,
};

struct group *group_open(struct instance *instance, struct error *err)
{
    struct consumer *consumer = consumer_open(instance->config, &events, instance, err);
    if (!consumer)
        return NULL;
    struct group *group = g_new0(struct group, 1);
    group->instance = instance;
    group->consumer = consumer;
    group->assigned = g_array_new(FALSE, FALSE, sizeof(struct partition_offset));
    group->owned = g_ptr_array_new_with_free_func(g_free);
    task_init(&group->tick, tick, group);
    return group;
}

void group_close(struct group *group)
{
    if (!group)
        return;
    task_stop(&group->tick);
    if (group->has_joined && !consumer_has_left(group->consumer))
        consumer_give_up(group->consumer);
    consumer_close(group->consumer);
    g_ptr_array_unref(group->owned);
    g_array_unref(group->assigned);
    g_free(group);
}

void group_join(struct group *group)
{
    group->has_joined = true;
    consumer_join(group->consumer, group->instance->config);
}

void group_leave(struct group *group)
{
    if (group->phase == PHASE_ASKING)
        give_up(group);
    if (group->has_joined)
        consumer_leave(group->consumer);
}

bool group_has_left(const struct group *group)
{
    return !group->has_joined || consumer_has_left(group->consumer);
}

bool group_is_member(const struct group *group)
{
    return group->phase == PHASE_OWNING;
}

bool group_is_fetching(const struct group *group)
{
    bool is_early = clock_steady_ms() - group->taken_ms <= FIRST_FETCH_MS;
    for (guint i = 0; is_early && i < group->owned->len; i++) {
        if (((struct owned *)group->owned->pdata[i])->source->now.bookmark.is_resuming)
            return false;
    }
    return group_is_member(group);
}

bool group_may_release(const struct group *group)
{
    return group->phase == PHASE_OWNING && group->lease == LEASE_HELD &&
           !group->instance->is_stopping && clock_steady_ms() - group->ticked_ms <= FREEZE_MS;
}

const GPtrArray *group_owned(const struct group *group)
{
    return group->owned;
}

int64_t group_unread(const struct group *group, const struct owned *only)
{
    int64_t count = 0;
    for (guint i = 0; i < (only ? 1 : group->owned->len); i++) {
        const struct source *source =
            (only ? only : (struct owned *)group->owned->pdata[i])->source;
        int64_t low = 0, high = 0;
        consumer_watermarks(group->consumer, source->topic, source->partition, &low, &high);
        count += MAX(high - MAX(low, source->saved.bookmark.position), 0);
    }
    return count;
}

struct consumer *group_consumer(const struct group *group)
{
    return group->consumer;
}
