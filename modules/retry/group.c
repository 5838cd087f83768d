#include "retry/group.h"

#include "base/counters.h"
#include "base/log.h"
#include "cluster/decisions.h"
#include "retry/copies.h"

enum {
    TICK_MS = 500,
    /* After a rebalance, the blocks of partitions that have gone are dropped as soon as they may
     * be.
     */
    JUDGE_FOR_MS = 6000,
    HANDOVER_POLL_MS = 10,
    DRAIN_MS = 3000, /* For acknowledgements, and as long again for the last progress. */
    CATCH_UP_MS = 15000,
    FIRST_FETCH_MS = 3000,
    FREEZE_MS = 3000, /* A longer gap between ticks means that the process was not running. */
};

enum phase {
    PHASE_OUTSIDE,
    PHASE_CATCHING_UP, /* Has an assignment, and reads what its last owners have told. */
    PHASE_ASKING,      /* And then their checkpoints. */
    PHASE_OWNING,
    PHASE_DRAINING, /* Has been told to give it up, and waits for acknowledgements. */
    PHASE_COMMITTING,
};

struct group {
    struct instance *instance;
    struct backlog *backlog;
    struct intake *intake;
    struct progress *progress;
    const struct deliveries *deliveries;
    void (*on_change)(void *context);
    void *context;
    struct readers *readers;

    enum phase phase;
    int64_t phase_deadline_ms, ticket;
    bool has_joined;
    struct task tick;
    int64_t ticked_ms, taken_ms;
    int commits_pending;
    /* After a freeze, only a commit that was sent since proves that the partitions are ours. */
    enum { LEASE_HELD, LEASE_IN_DOUBT, LEASE_BEING_PROVED } lease;
    int64_t logged_ms;
};

static void hold_lease(struct group *group)
{
    group->lease = LEASE_HELD;
    group->on_change(group->context);
}

static void commit(struct group *group)
{
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(struct partition_offset));
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < group->intake->partitions->len; i++) {
        struct partition *partition = group->intake->partitions->pdata[i];
        if (!partition->is_proved ||
            (partition->committed_changes == partition->log->changes && group->lease == LEASE_HELD))
            continue;
        const struct checkpoint checkpoint = takeover_checkpoint(partition);
        char *text = checkpoint_format(&checkpoint);
        g_ptr_array_add(texts, text);
        const struct partition_offset offset = { partition->reader.topic,
                                                 partition->reader.partition, checkpoint.offset,
                                                 slice_of(text) };
        g_array_append_val(offsets, offset);
        partition->committed_changes = partition->log->changes;
    }

    if (offsets->len == 0) {
        if (group->lease != LEASE_HELD)
            hold_lease(group);
        return;
    }
    if (group->lease == LEASE_IN_DOUBT)
        group->lease = LEASE_BEING_PROVED;
    group->commits_pending++;
    consumer_commit(readers_consumer(group->readers),
                    (struct partition_offset *)(void *)offsets->data, offsets->len);
}

static void on_commit_done(void *context, enum commit_result result, const char *problem)
{
    struct group *group = context;
    group->commits_pending--;
    if (result == COMMIT_DONE) {
        if (group->lease == LEASE_BEING_PROVED)
            hold_lease(group);
        return;
    }

    group->instance->counters->commit_failures++;
    for (guint i = 0; i < group->intake->partitions->len; i++) {
        struct partition *partition = group->intake->partitions->pdata[i];
        partition->committed_changes = -1;
    }
    if (log_is_due(&group->logged_ms))
        log_warn("cannot commit the checkpoint: %s", problem);
}

static void give_up(struct group *group)
{
    group->phase = PHASE_OUTSIDE;
    readers_give_up(group->readers);
    intake_give_up(group->intake);
}

static void want(GArray *wanted, const char *topic, int32_t partition)
{
    const struct partition_offset fresh = { g_intern_string(topic), partition };
    for (guint i = 0; i < wanted->len; i++) {
        const struct partition_offset *other = &g_array_index(wanted, struct partition_offset, i);
        if (other->topic == fresh.topic && other->partition == partition)
            return;
    }
    g_array_append_val(wanted, fresh);
}

/* Asks for the checkpoints of the partitions that it has yet to take over, and of those that others
 * own and the store has blocks of. Returns false if there are none. */
static bool ask(struct group *group)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(struct partition_offset));
    for (guint i = 0; i < group->intake->partitions->len; i++) {
        const struct partition *partition = group->intake->partitions->pdata[i];
        if (!partition->log)
            want(wanted, partition->reader.topic, partition->reader.partition);
    }
    for (guint i = 0; i < group->backlog->logs->len; i++) {
        struct log *log = group->backlog->logs->pdata[i];
        const struct account *account = &log->account;
        if (!copies_are_kept(log) || log->is_refuted)
            continue;
        if (config_is_source(group->instance->config, account->topic))
            want(wanted, account->topic, account->partition);
        else
            log_replace(log); /* Nobody reads it any more. */
    }
    if (wanted->len > 0)
        consumer_ask_committed(readers_consumer(group->readers),
                               (struct partition_offset *)(void *)wanted->data, wanted->len);
    return wanted->len > 0;
}

static void start_owning(struct group *group)
{
    for (guint i = 0; i < group->backlog->logs->len; i++) {
        struct log *log = group->backlog->logs->pdata[i];
        log->was_owned = log->is_owned;
    }
    intake_accept(group->intake, group->readers);
    log_info("owns %u partitions", group->intake->partitions->len);
    group->phase = PHASE_OWNING;
    group->ticked_ms = group->taken_ms = clock_steady_ms();
    task_after(&group->tick, TICK_MS / 2);
    hold_lease(group);
}

static void ask_or_own(struct group *group)
{
    group->phase = PHASE_ASKING;
    if (!ask(group))
        start_owning(group);
}

static void take_checkpoint(struct group *group, const struct partition_offset *committed)
{
    struct checkpoint checkpoint;
    checkpoint_parse(&checkpoint, committed->offset, committed->metadata);
    struct partition *partition =
        intake_find(group->intake, committed->topic, committed->partition);
    bool is_taken = partition && !partition->log;
    if (is_taken)
        takeover_begin(group->backlog, partition, &checkpoint);
    for (guint i = 0; i < group->backlog->logs->len; i++) {
        struct log *log = group->backlog->logs->pdata[i];
        if (log_is(log, committed->topic, committed->partition) && copies_are_kept(log))
            copies_judge(group->backlog, log, &checkpoint);
    }
    if (!is_taken)
        checkpoint_clear(&checkpoint);
}

static void on_committed(void *context, const struct partition_offset *partitions, size_t count,
                         const char *problem)
{
    struct group *group = context;
    if (group->phase != PHASE_ASKING && group->phase != PHASE_OWNING)
        return;
    if (problem) {
        if (log_is_due(&group->logged_ms))
            log_warn("cannot read the checkpoints of group %s: %s",
                     group->instance->config->group_id, problem);
        if (group->phase == PHASE_ASKING)
            task_after(&group->tick, TICK_MS);
        return;
    }

    /* A partition with no answer waits by itself, and the sweep asks again. */
    for (size_t i = 0; i < count; i++) {
        if (!partitions[i].problem)
            take_checkpoint(group, &partitions[i]);
        else if (log_is_due(&group->logged_ms))
            log_warn("cannot read the checkpoint of topic %s, so it is not read: %s",
                     partitions[i].topic, partitions[i].problem);
    }
    if (group->phase == PHASE_ASKING) {
        start_owning(group);
    } else {
        intake_resume(group->intake);
        group->on_change(group->context);
    }
}

/* A progress topic that refuses writes may still be read, and knows what was done and released. */
static bool may_yet_read_progress(const struct group *group)
{
    int64_t assigned_ms = group->phase_deadline_ms - CATCH_UP_MS;
    return progress_problem(group->progress) && !progress_is_followed(group->progress) &&
           clock_steady_ms() < assigned_ms + FIRST_FETCH_MS;
}

/* One partition without a leader must not stop all deliveries. An instance that has been following
 * the progress topic knows nearly all, so in the end it goes by that. */
void group_proceed(struct group *group)
{
    if (group->phase != PHASE_CATCHING_UP)
        return;
    bool has_caught_up = progress_has_caught_up(group->progress, group->ticket);
    bool is_late = clock_steady_ms() >= group->phase_deadline_ms;
    if (!has_caught_up && is_late && log_is_due(&group->logged_ms))
        log_warn("cannot catch up with %s, so a takeover waits or repeats more",
                 group->instance->config->progress_topic);
    if (!decisions_are_current(group->instance->decisions) || may_yet_read_progress(group) ||
        !(has_caught_up || (is_late && progress_is_followed(group->progress)))) {
        task_after(&group->tick, TICK_MS);
        return;
    }
    task_stop(&group->tick);
    ask_or_own(group);
}

static void on_assigned(void *context, const struct partition_offset *partitions, size_t count)
{
    struct group *group = context;
    intake_give_up(group->intake);
    if (group->instance->is_stopping) {
        give_up(group);
        return;
    }
    intake_assign(group->intake, partitions, count);
    group->phase = PHASE_CATCHING_UP;
    group->phase_deadline_ms = clock_steady_ms() + CATCH_UP_MS;
    group->ticket = progress_ask(group->progress);
    group_proceed(group);
}

static void enter(struct group *group, enum phase phase)
{
    group->phase = phase;
    group->phase_deadline_ms =
        clock_steady_ms() + MIN(DRAIN_MS, group->instance->config->drain_timeout_ms / 3);
}

static void on_revoked(void *context, bool is_lost)
{
    struct group *group = context;
    if (is_lost)
        log_warn("lost its partitions, having been out of touch with the group for too long");
    if (!is_lost && group->phase == PHASE_OWNING) {
        enter(group, PHASE_DRAINING);
        task_soon(&group->tick);
        return;
    }
    give_up(group);

    /* The next owner sends these. They must not go out as well when the brokers are back. */
    if (is_lost && !deliveries_are_idle(group->deliveries))
        producer_abandon(group->instance->producer);
}

static void tick_owning(struct group *group)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms - group->ticked_ms > FREEZE_MS)
        group->lease = LEASE_IN_DOUBT;
    group->ticked_ms = now_ms;

    if (group->commits_pending == 0)
        commit(group);
    if (now_ms - group->taken_ms < JUDGE_FOR_MS)
        ask(group);
    if (copies_tick(group->backlog, group->progress))
        group->on_change(group->context);
    task_after(&group->tick, TICK_MS);
}

static void tick_handover(struct group *group)
{
    int64_t now_ms = clock_steady_ms();
    bool is_late = now_ms > group->phase_deadline_ms;
    if (group->phase == PHASE_DRAINING &&
        (is_late || !deliveries_are_awaited(group->deliveries, now_ms - DRAIN_MS))) {
        commit(group);
        group->ticket = progress_ask(group->progress);
        enter(group, PHASE_COMMITTING);
    } else if (group->phase == PHASE_COMMITTING &&
               (is_late || (group->commits_pending == 0 &&
                            progress_is_written(group->progress, group->ticket)))) {
        give_up(group);
        return;
    }
    task_after(&group->tick, HANDOVER_POLL_MS);
}

static void tick(void *context)
{
    struct group *group = context;
    if (group->phase == PHASE_CATCHING_UP)
        group_proceed(group);
    else if (group->phase == PHASE_ASKING)
        ask_or_own(group);
    else if (group->phase == PHASE_OWNING)
        tick_owning(group);
    else if (group->phase >= PHASE_DRAINING)
        tick_handover(group);
}

void group_sweep(struct group *group)
{
    const char *fatal = consumer_fatal_error(readers_consumer(group->readers));
    if (fatal) {
        log_error("the consumer has failed for good: %s", fatal);
        instance_end(group->instance, INSTANCE_FAILED);
    }
    if (group->phase != PHASE_OWNING)
        return;

    for (guint i = 0; i < group->intake->partitions->len; i++) {
        const struct partition *partition = group->intake->partitions->pdata[i];
        const struct reader *reader = &partition->reader;
        if (!partition->log)
            continue;

        /* A store may have the last copy of one that is not done, and needs its cancellation. */
        int64_t done_below = offset_set_next_gap(&partition->log->account.done, 0);
        decisions_expire_below(group->instance->decisions, reader->topic, reader->partition,
                               MIN(reader_low_offset(reader), done_below));
    }
    readers_sweep(group->readers);
    ask(group);
}

struct group *group_open(struct intake *intake, struct progress *progress,
                         const struct deliveries *deliveries, void (*on_change)(void *context),
                         void *context, struct error *err)
{
    static const struct consumer_events events = { .assigned = on_assigned,
                                                   .revoked = on_revoked,
                                                   .commit_done = on_commit_done,
                                                   .committed = on_committed };
    struct backlog *backlog = intake->backlog;
    struct group *group = g_new(struct group, 1);
    *group = (struct group){ backlog->instance, backlog,   intake, progress,
                             deliveries,        on_change, context };
    task_init(&group->tick, tick, group);
    group->readers = readers_open(group->instance->config, &events, group, err);
    if (group->readers)
        return group;
    g_free(group);
    return NULL;
}

void group_close(struct group *group)
{
    if (!group)
        return;
    task_stop(&group->tick);
    if (!group_has_left(group))
        give_up(group);
    readers_close(group->readers);
    g_free(group);
}

void group_join(struct group *group)
{
    group->has_joined = true;
    consumer_join(readers_consumer(group->readers), group->instance->config);
}

void group_leave(struct group *group)
{
    if (group->phase == PHASE_CATCHING_UP || group->phase == PHASE_ASKING)
        give_up(group);
    if (group->has_joined)
        consumer_leave(readers_consumer(group->readers));
}

bool group_has_left(const struct group *group)
{
    return !group->has_joined || consumer_has_left(readers_consumer(group->readers));
}

bool group_is_member(const struct group *group)
{
    return group->phase == PHASE_OWNING;
}

bool group_is_fetching(const struct group *group)
{
    bool is_early = clock_steady_ms() - group->taken_ms <= FIRST_FETCH_MS;
    for (guint i = 0; is_early && i < group->intake->partitions->len; i++) {
        if (!((struct partition *)group->intake->partitions->pdata[i])->is_proved)
            return false;
    }
    return group_is_member(group);
}

bool group_may_release(const struct group *group)
{
    return group->phase == PHASE_OWNING && group->lease == LEASE_HELD &&
           !group->instance->is_stopping && clock_steady_ms() - group->ticked_ms <= FREEZE_MS;
}

int64_t group_assignment(const struct group *group)
{
    return group_may_release(group) ? group->taken_ms : 0;
}

int32_t group_partition_count(const struct group *group, const char *topic)
{
    int32_t count = 0;
    for (guint i = 0; i < group->intake->partitions->len; i++) {
        const struct reader *reader =
            &((struct partition *)group->intake->partitions->pdata[i])->reader;
        if (g_str_equal(reader->topic, topic))
            count = MAX(count, reader->partition + 1);
    }
    while (group->has_joined && !group->instance->is_stopping &&
           consumer_knows_partition(readers_consumer(group->readers), topic, count))
        count++;
    return count;
}

char *group_member_id(const struct group *group)
{
    return consumer_member_id(readers_consumer(group->readers));
}
