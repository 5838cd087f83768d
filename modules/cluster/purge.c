#include "cluster/purge.h"

#include "cluster/decisions.h"
#include "io/admin.h"
#include "store/decision_rows.h"

enum { AFTER_TRIM_MS = 1000, AFTER_REFUSAL_MS = 10000 };

int64_t erasure_asked_ms(struct instance *instance)
{
    return MAX(decision_rows_covers_ms(instance->db, DECISION_ERASURE, ERASURE_ASKED), 0);
}

static void purge_free(void *purge)
{
    g_free(((struct purge *)purge)->place);
    g_free(purge);
}

void purges_init(struct purges *purges, struct instance *instance)
{
    *purges = (struct purges){ instance, 0,
                               g_hash_table_new_full(g_str_hash, g_str_equal, NULL, purge_free),
                               g_ptr_array_new() };
}

void purges_clear(struct purges *purges)
{
    g_ptr_array_unref(purges->left);
    g_hash_table_unref(purges->all);
}

static void start_over(struct purge *purge, int64_t erasure_ms)
{
    purge->erasure_ms = erasure_ms;
    purge->goal = purge->head = ABSENT;
    purge->rest_until_ms = 0;
    *purge->problem.text = '\0';
}

struct purge *purges_visit(struct purges *purges, const char *place)
{
    json_auto_t *note = decision_rows_get(purges->instance->db, DECISION_ERASURE, place);
    int64_t done_ms = json_integer_value(json_object_get(note, "erasure_ms"));
    if (done_ms >= purges->asked_ms)
        return NULL;
    struct purge *purge = g_hash_table_lookup(purges->all, place);
    if (!purge) {
        purge = g_new(struct purge, 1);
        *purge = (struct purge){ purges->instance, g_strdup(place) };
        g_hash_table_insert(purges->all, purge->place, purge);
    }
    if (purge->erasure_ms <= done_ms && !purge->is_busy)
        start_over(purge, purges->asked_ms);
    g_ptr_array_add(purges->left, purge);
    return purge;
}

struct purge *purges_visit_partition(struct purges *purges, const struct reader *reader,
                                     int64_t log)
{
    g_autofree char *place = g_strdup_printf("%s/%d", reader->topic, reader->partition);
    struct purge *purge = purges_visit(purges, place);
    if (purge && purge->log != log) {
        purge->log = log;
        start_over(purge, purges->asked_ms);
    }
    return purge;
}

bool purge_is_due(const struct purge *purge)
{
    return !purge->is_busy && clock_steady_ms() >= purge->rest_until_ms &&
           !db_has_failed(purge->instance->db);
}

void purge_put_off(struct purge *purge, const char *what, const char *why)
{
    error_format(&purge->problem, "%s: %s", what, why);
    purge->rest_until_ms = clock_steady_ms() + AFTER_REFUSAL_MS;
}

static void on_noted(void *context, const char *problem)
{
    ((struct purge *)context)->is_busy = false;
}

void purge_finish(struct purge *purge)
{
    json_t *note = decision_new("erased", "retryd", instance_now_ms(purge->instance), NULL);
    json_object_set_new(note, "erasure_ms", json_integer(purge->erasure_ms));
    purge->is_busy = true;
    *purge->problem.text = '\0';
    decisions_make(purge->instance->decisions, DECISION_ERASURE, purge->place, note, on_noted,
                   purge);
}

static void on_trimmed(void *context, const struct admin_answer *answer)
{
    struct purge *purge = context;
    purge->is_busy = false;
    purge->rest_until_ms = clock_steady_ms() + AFTER_TRIM_MS;
    if (answer->result == ADMIN_DENIED)
        purge_put_off(purge, "retryd may not trim it, for which it needs the Delete right",
                      answer->problem);
    else if (answer->result != ADMIN_DONE)
        error_format(&purge->problem, "it cannot be trimmed: %s", answer->problem);
    else
        *purge->problem.text = '\0';
}

bool purge_trim(struct purge *purge, struct reader *reader, int64_t kept)
{
    int64_t low = MAX(reader_low_offset(reader), 0), head = MIN(kept, purge->goal);
    if (!purge_is_due(purge))
        return true;
    if (low >= purge->goal) {
        purge_finish(purge);
        return true;
    }
    if (head <= low)
        return false;

    /* In a log that was created again, these offsets would be other records. */
    if (purge->head == ABSENT) {
        purge->head = head;
        reader->check.proved = 0;
    }
    if (reader->check.proved < purge->head) {
        reader_check(reader);
        return true;
    }
    const struct partition_offset below = { reader->topic, reader->partition,
                                            MIN(purge->head, head) };
    purge->head = ABSENT;
    purge->is_busy = true;
    admin_trim(purge->instance->admin, &below, 1, on_trimmed, purge);
    return true;
}

static void on_emptied(void *context, const struct admin_answer *answer)
{
    on_trimmed(context, answer);
    if (answer->result == ADMIN_DONE)
        purge_finish(context);
}

static void on_end_found(void *context)
{
    struct purge *purge = context;
    if (purge->end.offset >= 0)
        admin_trim(purge->instance->admin, &purge->end, 1, on_emptied, purge);
    else
        on_trimmed(purge,
                   &(struct admin_answer){ ADMIN_FAILED, .problem = "its end is not known" });
}

void purge_empty(struct purge *purge)
{
    if (!purge_is_due(purge))
        return;
    purge->is_busy = true;
    purge->end = (struct partition_offset){ purge->place, 0, -1 };
    admin_list_ends(purge->instance->admin, &purge->end, 1, on_end_found, purge);
}
