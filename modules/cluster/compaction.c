#include "cluster/compaction.h"

#include "cluster/decisions.h"
#include "io/admin.h"
#include "store/decision_rows.h"

enum { READ_AGAIN_MS = 2000, AFTER_PROBLEM_MS = 20000, PATIENCE_MS = 120000 };

#define LAG_SETTING "max.compaction.lag.ms"
#define LAG_LOWERED "2000"
#define LAG_DEFAULT ""

/* Stands on the state topic while the setting is lowered, for whoever has to put it back. */
#define LOWERED_NOTE "lag"

struct compaction {
    struct instance *instance;
    struct purge *purge;
    int64_t lowered_ms; /* By the steady clock; 0 if this instance has not lowered it. */

    struct consumer *consumer; /* From its first use on: closing one would hold the loop. */
    struct partition_offset start;
    GHashTable *keys; /* Whose latest record so far can hold a payload. */
    bool has_ended, has_found;
    struct task next;
};

static void on_record(void *context, const struct record *record)
{
    struct compaction *compaction = context;
    char *key = slice_to_text(record->key);
    if (g_hash_table_remove(compaction->keys, key))
        compaction->has_found |= record->timestamp_ms <= compaction->purge->erasure_ms;
    if (decision_may_hold_payload(record->value))
        g_hash_table_add(compaction->keys, key);
    else
        g_free(key);
}

static void on_end(void *context, const struct partition_offset *end)
{
    struct compaction *compaction = context;
    compaction->has_ended |= end->partition == compaction->start.partition;
}

static void on_batch_end(void *context)
{
    struct compaction *compaction = context;
    if (compaction->has_ended)
        task_soon(&compaction->next);
}

static void read_partition(struct compaction *compaction, int32_t partition)
{
    compaction->start =
        (struct partition_offset){ compaction->instance->config->state_topic, partition, -1 };
    g_hash_table_remove_all(compaction->keys);
    consumer_follow(compaction->consumer, &compaction->start);
}

static void rest(struct compaction *compaction)
{
    struct purge *purge = compaction->purge;
    purge->is_busy = false;
    purge->rest_until_ms =
        clock_steady_ms() + (*purge->problem.text ? AFTER_PROBLEM_MS : READ_AGAIN_MS);
}

static void set_lag(struct compaction *compaction, const char *lag, admin_callback *callback)
{
    admin_alter(compaction->instance->admin, compaction->instance->config->state_topic,
                (const char *const[]){ LAG_SETTING, lag, NULL }, false, callback, compaction);
}

static void on_lowered(void *context, const struct admin_answer *answer)
{
    struct compaction *compaction = context;
    struct error *problem = &compaction->purge->problem;
    if (answer->result == ADMIN_DONE) {
        compaction->lowered_ms = clock_steady_ms();
        *problem->text = '\0';
    } else if (answer->result == ADMIN_DENIED) {
        error_format(
            problem,
            "old edits stay until Kafka compacts it, and retryd may not lower its " LAG_SETTING
            " (%s)",
            answer->lacks_right ? "it needs the AlterConfigs right" : answer->problem);
    }
    rest(compaction);
}

/* Any write will do: it ends the segment, which compaction passes over while it is written to. */
static void on_written(void *context, const char *problem)
{
    struct compaction *compaction = context;
    if (!problem && compaction->lowered_ms == 0) {
        set_lag(compaction, LAG_LOWERED, on_lowered);
        return;
    }
    if (!problem && clock_steady_ms() - compaction->lowered_ms > PATIENCE_MS)
        error_format(&compaction->purge->problem,
                     "old edits stay, since Kafka does not compact it; look at its cleanup.policy, "
                     "and at the brokers' log cleaner");
    rest(compaction);
}

static void on_note_removed(void *context, const char *problem)
{
    struct compaction *compaction = context;
    rest(compaction);
    if (!problem)
        purge_finish(compaction->purge);
}

static void on_raised(void *context, const struct admin_answer *answer)
{
    struct compaction *compaction = context;
    compaction->lowered_ms = 0;
    if (answer->result == ADMIN_FAILED)
        rest(compaction);
    else
        decisions_make(compaction->instance->decisions, DECISION_ERASURE, LOWERED_NOTE, NULL,
                       on_note_removed, compaction);
}

static void read_next(void *context)
{
    struct compaction *compaction = context;
    struct instance *instance = compaction->instance;
    const char *topic = compaction->start.topic;
    int32_t partition = compaction->start.partition;
    bool has_more = consumer_knows_partition(compaction->consumer, topic, partition + 1);
    consumer_unfollow(compaction->consumer, topic, partition);
    compaction->has_ended = false;
    if (has_more && !compaction->has_found) {
        read_partition(compaction, partition + 1);
        return;
    }
    g_hash_table_remove_all(compaction->keys);

    bool is_lowered = decision_rows_have(instance->db, DECISION_ERASURE, LOWERED_NOTE);
    if (instance_check_store(instance) != 0)
        rest(compaction);
    else if (compaction->has_found)
        decisions_make(instance->decisions, DECISION_ERASURE, LOWERED_NOTE,
                       decision_new("compacting", "retryd", instance_now_ms(instance), NULL),
                       on_written, compaction);
    else if (is_lowered)
        set_lag(compaction, LAG_DEFAULT, on_raised);
    else
        on_note_removed(compaction, NULL);
}

void compaction_tend(struct compaction *compaction, struct purge *purge)
{
    static const struct consumer_events events = { on_record, on_end, on_batch_end };
    if (!purge_is_due(purge))
        return;
    compaction->purge = purge;
    if (!compaction->consumer)
        compaction->consumer =
            consumer_open(compaction->instance->config, &events, compaction, &purge->problem);
    if (!compaction->consumer) {
        rest(compaction);
        return;
    }
    purge->is_busy = true;
    compaction->has_found = false;
    read_partition(compaction, 0);
}

struct compaction *compaction_new(struct instance *instance)
{
    struct compaction *compaction = g_new(struct compaction, 1);
    *compaction =
        (struct compaction){ instance,
                             .keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
    task_init(&compaction->next, read_next, compaction);
    return compaction;
}

void compaction_free(struct compaction *compaction)
{
    consumer_close(compaction->consumer);
    task_stop(&compaction->next);
    g_hash_table_unref(compaction->keys);
    g_free(compaction);
}
