#include "retry/survey.h"

#include "store/backlog.h"

void survey_init(struct survey *survey, int64_t now_ms, enum survey_depth depth)
{
    *survey = (struct survey){ .now_ms = now_ms,
                               .total.next_due_ms = NEVER,
                               .holdings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                               .depth = depth };
}

void survey_clear(void *survey)
{
    g_hash_table_unref(((struct survey *)survey)->holdings);
}

struct holding survey_holding(const struct survey *survey, const struct tally *tally)
{
    const struct holding *holding = g_hash_table_lookup(survey->holdings, tally);
    return holding ? *holding : (struct holding){ .next_due_ms = NEVER };
}

static void add(struct survey *survey, const struct queue *queue, struct holding more)
{
    struct holding *both[] = { &survey->total,
                               g_hash_table_lookup(survey->holdings, queue->tally) };
    if (!both[1]) {
        both[1] = g_memdup2(&(struct holding){ .next_due_ms = NEVER }, sizeof(struct holding));
        g_hash_table_insert(survey->holdings, queue->tally, both[1]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        both[i]->waiting += more.waiting;
        both[i]->overdue += more.overdue;
        both[i]->next_due_ms = MIN(both[i]->next_due_ms, more.next_due_ms);
    }
}

/* Counts some of the queue's rows from from_ms on. Returns false if none was left to count. */
static bool count_more(struct survey *survey, struct backlog *backlog, const struct queue *queue)
{
    int64_t overdue_ms = survey->now_ms - SURVEY_OVERDUE_AFTER_MS;
    if (survey->depth >= SURVEY_OVERDUE && survey->from_ms < overdue_ms) {
        int64_t count = backlog_count(backlog, queue, &survey->from_ms, overdue_ms);
        add(survey, queue, (struct holding){ 0, count, NEVER });
        return true;
    }
    if (survey->depth < SURVEY_UPCOMING ||
        survey->from_ms >= survey->now_ms + SURVEY_MINUTES * MINUTE_MS)
        return false;
    int64_t minute = MAX(survey->from_ms - survey->now_ms, 0) / MINUTE_MS;
    survey->upcoming[minute] +=
        backlog_count(backlog, queue, &survey->from_ms, survey->now_ms + (minute + 1) * MINUTE_MS);
    return true;
}

bool survey_step(struct survey *survey, struct instance *instance)
{
    g_autoptr(GPtrArray) queues = backlog_active_queues(instance->backlog, survey->queue_id);
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    for (guint i = 0; i < queues->len;) {
        struct queue *queue = queues->pdata[i];
        if (queue->id != survey->queue_id) {
            survey->queue_id = queue->id;
            survey->from_ms = backlog_head(instance->backlog, queue).due_ms;
            add(survey, queue, (struct holding){ queue_waiting(queue), 0, survey->from_ms });
        }
        i += !count_more(survey, instance->backlog, queue);
        if (clock_steady_us() > deadline_us && i < queues->len)
            return instance_check_store(instance) != 0;
    }
    return true;
}
