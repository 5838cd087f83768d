#include "node/answers.h"

#include "node/catch_up.h"
#include "retry/retry.h"
#include "rules/coverage.h"

enum { REMEMBER_MS = 15000, AT_WORK_MAX = 1000 };

struct work {
    struct answer answer;
    struct answers *answers;
    struct asking asking;
    int64_t assignment, asked_ms;
    void (*clear)(void *state);
    json_t *reply; /* NULL when it is not at work. */
    bool is_given;
    struct task wake;
};

struct answers {
    struct node *node;
    void (*on_reply)(void *context, int64_t to, json_t *reply);
    void *context;
    GHashTable *all; /* struct work, by the question's id. */
    int at_work;
    GQueue turns;
    struct task take_turn;
};

json_t *answers_share(const struct node *node)
{
    const struct config *config = node->instance.config;
    const struct group *group = node->retry->group;
    json_t *sizes = json_object(), *share = json_pack("{s:o}", "sizes", sizes);
    for (const char **topic = config->sources; *topic; topic++)
        json_object_set_new(sizes, *topic, json_integer(group_partition_count(group, *topic)));
    const GPtrArray *own = node->retry->intake->partitions;
    for (guint i = 0; group_assignment(group) != 0 && i < own->len; i++) {
        const struct reader *reader = &((struct partition *)own->pdata[i])->reader;
        share_add(share, "owns", reader->topic, reader->partition);
    }
    return share;
}

static void queue_turn(void *context)
{
    struct work *work = context;
    if (!g_queue_find(&work->answers->turns, work))
        g_queue_push_tail(&work->answers->turns, work);
    task_soon(&work->answers->take_turn);
}

void answer_again(struct answer *answer, int64_t delay_ms)
{
    struct work *work = (struct work *)answer;
    if (delay_ms > 0)
        task_after(&work->wake, delay_ms);
    else
        queue_turn(work);
}

void answer_give(struct answer *answer, json_t *json)
{
    struct work *work = (struct work *)answer;
    INVARIANT(!work->is_given);
    work->is_given = true;
    if (json)
        json_object_set_new(work->reply, "answer", json);
    queue_turn(work);
}

static void vouch_for_nothing(struct work *work, const char *problem)
{
    json_t *share = json_object_get(work->reply, "share");
    json_t *owns = json_object_get(share, "owns");
    if (owns)
        json_object_set(share, "behind", owns);
    json_object_set_new(work->reply, "problem", json_text(slice_of(problem)));
}

void answer_fail(struct answer *answer, json_t *json, const char *problem)
{
    vouch_for_nothing((struct work *)answer, problem);
    answer_give(answer, json);
}

void *answer_keep(struct answer *answer, size_t size, void (*clear)(void *state))
{
    INVARIANT(!answer->state);
    ((struct work *)answer)->clear = clear;
    return answer->state = g_malloc0(size);
}

static void end_work(struct work *work)
{
    if (work->clear && work->answer.state)
        work->clear(work->answer.state);
    g_clear_pointer(&work->answer.state, g_free);
    g_clear_pointer(&work->answer.question, json_decref);
    g_clear_pointer(&work->reply, json_decref);
    task_stop(&work->wake);
}

static void take_turn(void *context)
{
    struct answers *answers = context;
    struct work *work = g_queue_pop_head(&answers->turns);
    if (!work)
        return;
    task_soon(&answers->take_turn);
    if (!work->is_given) {
        work->asking.kind->answer(&work->answer);
        return;
    }

    /* Its partitions have moved meanwhile, so only what it has changed is worth telling. */
    json_auto_t *reply = json_incref(work->reply);
    bool has_moved = work->assignment != group_assignment(answers->node->retry->group);
    if (has_moved)
        json_object_del(reply, "share");
    end_work(work);
    answers->at_work--;
    if (has_moved)
        work->assignment = ABSENT;
    if (!has_moved || work->asking.kind->manner == QUESTION_CHANGE)
        answers->on_reply(answers->context, work->asking.from, reply);
}

static void on_caught_up(void *context, const struct partition_offset *behind, size_t count)
{
    struct work *work = context;
    const struct config *config = work->answer.node->instance.config;
    for (size_t i = 0; i < count; i++) {
        if (config_is_source(config, behind[i].topic))
            share_add(json_object_get(work->reply, "share"), "behind", behind[i].topic,
                      behind[i].partition);
    }
    queue_turn(work);
}

static void begin_work(struct work *work, const struct asking *asking, int64_t assignment)
{
    struct node *node = work->answers->node;
    work->answers->at_work++;
    work->asking = (struct asking){ asking->from, asking->id, asking->kind };
    work->assignment = assignment;
    work->is_given = false;
    work->answer = (struct answer){ node, json_incref(asking->question) };
    work->reply = json_pack("{s:I, s:o, s:o}", "id", JSON_IN(asking->id), "name",
                            json_text(slice_of(instance_name(&node->instance))), "share",
                            answers_share(node));
    enum question_manner manner = asking->kind->manner;
    if (manner == QUESTION_GLANCE || assignment == 0)
        queue_turn(work);
    else
        catch_up_start(node, true,
                       manner == QUESTION_CHANGE ? CATCH_UP_CHANGE_MS : CATCH_UP_EXACT_MS,
                       on_caught_up, work);
}

bool answers_ask(struct answers *answers, const struct asking *asking, bool regardless)
{
    int64_t assignment = group_assignment(answers->node->retry->group);
    struct work *work = g_hash_table_lookup(answers->all, &asking->id);
    if (!work) {
        work = g_new(struct work, 1);
        *work = (struct work){ .answers = answers, .asking.id = asking->id, .assignment = ABSENT };
        task_init(&work->wake, queue_turn, work);
        g_hash_table_insert(answers->all, &work->asking.id, work);
    }
    work->asked_ms = clock_steady_ms();
    if (!work->reply && work->assignment != assignment && (assignment != 0 || regardless) &&
        answers->at_work < AT_WORK_MAX)
        begin_work(work, asking, assignment);
    return work->reply != NULL;
}

static gboolean is_over(void *id, void *pointer, void *unused)
{
    const struct work *work = pointer;
    return !work->reply && clock_steady_ms() - work->asked_ms > REMEMBER_MS;
}

void answers_sweep(struct answers *answers)
{
    g_hash_table_foreach_remove(answers->all, is_over, NULL);
}

static void work_free(void *work)
{
    end_work(work);
    g_free(work);
}

struct answers *answers_new(struct node *node,
                            void (*on_reply)(void *context, int64_t to, json_t *reply),
                            void *context)
{
    struct answers *answers = g_new(struct answers, 1);
    *answers =
        (struct answers){ node, on_reply, context,
                          g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, work_free) };
    task_init(&answers->take_turn, take_turn, answers);
    return answers;
}

void answers_free(struct answers *answers)
{
    g_hash_table_unref(answers->all);
    g_queue_clear(&answers->turns);
    task_stop(&answers->take_turn);
    g_free(answers);
}
