#include "node/erasure.h"
#include "node/fleet.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/compaction.h"
#include "cluster/decisions.h"
#include "dead/dead_letters.h"
#include "node/catch_up.h"
#include "retry/retry.h"
#include "store/erasure_rows.h"
#include "store/scrub.h"

enum { TICK_MS = 200, IDLE_TICK_MS = 2000, CATCH_UP_MS = 10000, BLOCKED_MS = 1000 };

#define ERASED_COUNTER "erased_up_to_ms"

struct erasure {
    struct node *node;
    struct instance *instance;
    struct purges purges;
    struct compaction *compaction;
    struct task tick;

    /* The erasures that it has read the dead letters as far as, and is doing so for. */
    int64_t caught_up_ms, catching_up_ms;

    int64_t scrubbing_ms; /* The erasure that the store is at; 0 for none. */
    struct scrub *scrub;  /* NULL while the blocks are being settled. */
    bool is_blocked;
    struct task scrub_step;
};

/* The store. */

static bool is_reviewing(const struct backlog *backlog)
{
    for (guint i = 0; i < backlog->logs->len; i++) {
        if (((const struct log *)backlog->logs->pdata[i])->is_reviewing)
            return true;
    }
    return false;
}

static void step_scrub(void *context)
{
    struct erasure *erasure = context;
    struct instance *instance = erasure->instance;
    if (!erasure->scrub && is_reviewing(erasure->node->retry->backlog)) {
        task_after(&erasure->scrub_step, TICK_MS);
        return;
    }
    if (!erasure->scrub)
        erasure->scrub = scrub_begin(instance->db);
    enum scrub_result result = scrub_step(erasure->scrub);
    if (result == SCRUB_DONE)
        db_set_counter(instance->db, ERASED_COUNTER, erasure->scrubbing_ms);
    erasure->is_blocked = result == SCRUB_BLOCKED;

    bool has_failed = instance_check_store(instance) != 0;
    if (has_failed || result == SCRUB_DONE)
        g_clear_pointer(&erasure->scrub, scrub_end);
    if (has_failed || erasure->is_blocked) {
        task_after(&erasure->scrub_step, BLOCKED_MS);
    } else if (result == SCRUB_GOES_ON) {
        task_soon(&erasure->scrub_step);
    } else {
        erasure->scrubbing_ms = 0;
        log_info("the store no longer holds anything that was erased");
    }
}

static bool store_is_left(const struct erasure *erasure, int64_t asked_ms)
{
    return db_counter(erasure->instance->db, ERASED_COUNTER) < asked_ms;
}

/* Blocks can still hold attempts that are done, above all those of other instances' partitions. */
static void tend_store(struct erasure *erasure)
{
    struct backlog *backlog = erasure->node->retry->backlog;
    if (erasure->scrubbing_ms != 0 || is_reviewing(backlog))
        return;
    for (guint i = 0; i < backlog->logs->len; i++)
        backlog_review(backlog, backlog->logs->pdata[i]);
    backlog_sweep(backlog);
    erasure->scrubbing_ms = erasure->purges.asked_ms;
    task_soon(&erasure->scrub_step);
}

/* The topics. */

static void tend_partition(struct erasure *erasure, struct partition *partition)
{
    struct reader *reader = &partition->reader;
    const struct account *account = &partition->log->account;
    struct purge *purge = purges_visit_partition(&erasure->purges, reader, account->lineage);
    if (!purge || !partition->is_proved)
        return;
    if (purge->goal == ABSENT)
        purge->goal = offset_set_end(&account->done);
    int64_t waiting = account_lowest_waiting(account);
    if (!purge_trim(purge, reader, waiting))
        error_format(&purge->problem,
                     "finished attempts stand behind a record that still waits, at offset %" PRId64
                     "; they go when it has left",
                     waiting);
}

static void on_caught_up(void *context, const struct partition_offset *behind, size_t count)
{
    struct erasure *erasure = context;
    if (count == 0)
        erasure->caught_up_ms = erasure->catching_up_ms;
    erasure->catching_up_ms = 0;
}

static void tend_shared_topics(struct erasure *erasure)
{
    struct purges *purges = &erasure->purges;
    const struct config *config = erasure->instance->config;
    struct purge *purge = purges_visit(purges, config->state_topic);
    if (purge)
        compaction_tend(erasure->compaction, purge);
    purge = purges_visit(purges, config->fleet_topic);
    if (purge)
        purge_empty(purge);

    if (erasure->caught_up_ms < purges->asked_ms && erasure->catching_up_ms == 0 &&
        dead_letters_are_indexed(erasure->node->dead_letters)) {
        erasure->catching_up_ms = purges->asked_ms;
        catch_up_start(erasure->node, false, CATCH_UP_MS, on_caught_up, erasure);
    }
    dead_letters_purge(erasure->node->dead_letters, purges, erasure->caught_up_ms);
}

static void tend_topics(struct erasure *erasure)
{
    const GPtrArray *partitions = erasure->node->retry->intake->partitions;
    for (guint i = 0; i < partitions->len; i++) {
        struct partition *partition = partitions->pdata[i];
        const struct reader *reader = &partition->reader;
        if (partition->adoption)
            continue;
        if (partition->log)
            tend_partition(erasure, partition);
        else
            purges_visit_partition(&erasure->purges, reader, 0);
    }
    if (fleet_is_leader(erasure->node->fleet))
        tend_shared_topics(erasure);
}

static bool is_all_held(const GPtrArray *left)
{
    for (guint i = 0; i < left->len; i++) {
        if (!*((const struct purge *)left->pdata[i])->problem.text)
            return false;
    }
    return true;
}

/* Returns false if it cannot tell what is left. */
static bool take_step(struct erasure *erasure)
{
    struct instance *instance = erasure->instance;
    struct purges *purges = &erasure->purges;
    g_ptr_array_set_size(purges->left, 0);
    purges->asked_ms = erasure_asked_ms(instance);
    bool has_store = store_is_left(erasure, purges->asked_ms);
    if (instance_check_store(instance) != 0 || instance->is_stopping)
        return false;
    if (purges->asked_ms == 0)
        return true;

    /* A member has read the decisions, and what is done. */
    bool is_member = group_may_release(erasure->node->retry->group);
    if (is_member && has_store)
        tend_store(erasure);
    if (is_member)
        tend_topics(erasure);
    if (!is_member || has_store || purges->left->len > 0)
        task_after(&erasure->tick,
                   has_store || !is_all_held(purges->left) ? TICK_MS : IDLE_TICK_MS);
    return instance_check_store(instance) == 0 && is_member;
}

void erasure_sweep(struct erasure *erasure)
{
    take_step(erasure);
}

static void tick(void *erasure)
{
    take_step(erasure);
}

/* The question. */

static void add_place(json_t *left, const struct erasure *erasure, const char *place,
                      const char *problem)
{
    json_array_append_new(
        left, json_pack("{s:o, s:o, s:o?}", "place", json_text(slice_of(place)), "instance",
                        json_text(slice_of(instance_name(erasure->instance))), "problem",
                        problem && *problem ? json_text(slice_of(problem)) : NULL));
}

static void answer_erasure(struct answer *answer)
{
    struct erasure *erasure = answer->node->erasure;
    int64_t asked_ms = json_integer_value(json_object_get(answer->question, "asked_ms"));
    bool is_known = take_step(erasure) && erasure->purges.asked_ms >= asked_ms;
    json_t *left = json_array();
    if (store_is_left(erasure, asked_ms) || !is_known)
        add_place(left, erasure, "store",
                  erasure->is_blocked ? "another process reads it, or it cannot be written" : NULL);
    instance_check_store(erasure->instance);

    g_auto(GStrv) files = erasure_rows_set_aside(erasure->instance->db);
    for (char **file = files; asked_ms > 0 && *file; file++)
        add_place(left, erasure, *file, "it is a damaged store that was set aside; delete it");
    for (guint i = 0; i < erasure->purges.left->len; i++) {
        const struct purge *purge = erasure->purges.left->pdata[i];
        add_place(left, erasure, purge->place, purge->problem.text);
    }
    answer_give(answer, json_pack("{s:o}", "left", left));
}

static json_t *view_beyond(const struct config *config)
{
    json_t *beyond =
        json_pack("[s, s, s, s, s]",
                  "The records' own topics, and those that their retries were delivered to",
                  "Records that still wait and the filters of jobs that still run, unless you "
                  "cancel them first",
                  "Exports, and copies of a store or of a topic",
                  "The store of an instance that is away, until that starts again",
                  "The brokers' files, which keep a deleted record until its whole segment goes");
    for (guint i = 0; i < config->adoptions->len; i++) {
        const struct adopt_config *adoption = config->adoptions->pdata[i];
        for (char **topic = adoption->topics; *topic; topic++)
            json_array_append_new(beyond, json_sprintf("The adopted topic %s", *topic));
    }
    return beyond;
}

static json_t *merge_erasure(struct node *node, const json_t *question, const json_t *answers)
{
    json_t *left = json_array();
    for (size_t i = 0; i < json_array_size(answers); i++)
        json_array_extend(left, json_object_get(json_array_get(answers, i), "left"));
    return json_pack("{s:O, s:o, s:o}", "asked_at_ms", json_object_get(question, "asked_ms"),
                     "left", left, "beyond", view_beyond(node->instance.config));
}

json_t *erasure_question_new(struct node *node)
{
    return json_pack("{s:I}", "asked_ms", JSON_IN(erasure_asked_ms(&node->instance)));
}

const struct question_kind erasure_question = { "erasure", QUESTION_GLANCE, answer_erasure,
                                                merge_erasure };

struct erasure *erasure_new(struct node *node)
{
    struct erasure *erasure = g_new(struct erasure, 1);
    *erasure =
        (struct erasure){ node, &node->instance, .compaction = compaction_new(&node->instance) };
    purges_init(&erasure->purges, &node->instance);
    task_init(&erasure->tick, tick, erasure);
    task_init(&erasure->scrub_step, step_scrub, erasure);
    return erasure;
}

void erasure_free(struct erasure *erasure)
{
    if (!erasure)
        return;
    task_stop(&erasure->scrub_step);
    task_stop(&erasure->tick);
    scrub_end(erasure->scrub);
    compaction_free(erasure->compaction);
    purges_clear(&erasure->purges);
    g_free(erasure);
}
