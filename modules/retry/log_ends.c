#include "retry/log_ends.h"

#include "io/admin.h"

enum { POLL_MS = 2, SLOW_POLL_MS = 50, ASK_GAP_MS = 20, ASK_AGAIN_MS = 500, PATIENCE_MS = 10000 };

/* One for each partition that has been asked about, so that a slow one holds up no other. */
struct question {
    struct log_ends *ends;
    struct log *log;
    struct partition_offset end;
    int64_t asked_ms, steady_ms;
    struct task look;
};

struct log_ends {
    struct intake *intake;
    void (*on_current)(void *context, struct log *log);
    void *context;
    GHashTable *by_log;
};

static void question_free(void *question)
{
    task_stop(&((struct question *)question)->look);
    g_free(question);
}

static void look(void *context)
{
    struct question *question = context;
    struct log_ends *ends = question->ends;
    struct log *log = question->log;
    const struct partition *partition =
        intake_find(ends->intake, log->account.topic, log->account.partition);
    int64_t waited_ms = clock_steady_ms() - question->steady_ms;
    bool may_come = partition && partition->log == log && question->end.offset >= 0;
    if (may_come && log->current_ms < question->asked_ms && partition->is_reading &&
        reader_has_reached(&partition->reader, question->end.offset)) {
        log->current_ms = question->asked_ms;
        ends->on_current(ends->context, log);
    }

    int64_t rest_ms = (may_come ? ASK_GAP_MS : ASK_AGAIN_MS) - waited_ms;
    if (may_come && log->current_ms < question->asked_ms && waited_ms < PATIENCE_MS) {
        task_after(&question->look, waited_ms < SLOW_POLL_MS ? POLL_MS : SLOW_POLL_MS);
    } else if (rest_ms > 0) {
        task_after(&question->look, rest_ms);
    } else {
        g_hash_table_remove(ends->by_log, log);
        ends->on_current(ends->context, log);
    }
}

static void on_answer(void *question)
{
    task_soon(&((struct question *)question)->look);
}

void log_ends_ask(struct log_ends *ends, struct log *log)
{
    struct instance *instance = ends->intake->instance;
    if (g_hash_table_contains(ends->by_log, log) || instance->is_stopping)
        return;
    struct question *question = g_new(struct question, 1);
    *question = (struct question){ ends,
                                   log,
                                   { log->account.topic, log->account.partition, -1 },
                                   instance_now_ms(instance),
                                   clock_steady_ms() };
    task_init(&question->look, look, question);
    g_hash_table_insert(ends->by_log, log, question);
    admin_list_ends(instance->admin, &question->end, 1, on_answer, question);
}

struct log_ends *log_ends_new(struct intake *intake,
                              void (*on_current)(void *context, struct log *log), void *context)
{
    struct log_ends *ends = g_new(struct log_ends, 1);
    *ends = (struct log_ends){ intake, on_current, context,
                               g_hash_table_new_full(NULL, NULL, NULL, question_free) };
    return ends;
}

void log_ends_free(struct log_ends *ends)
{
    g_hash_table_unref(ends->by_log);
    g_free(ends);
}
