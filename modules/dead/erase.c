#include "dead/erase.h"

#include "cluster/decisions.h"
#include "cluster/purge.h"
#include "dead/claims.h"
#include "dead/marker.h"
#include "dead/query.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/erasure_rows.h"
#include "wire/edit.h"
#include "wire/job_record.h"
#include "wire/outgoing.h"

#define BUSY "one of them is being replayed, discarded or edited"

enum { WINDOW = 256, WINDOW_BYTES = 2 << 20, JOB_ROWS_MAX = 10000 };

struct dead_erase {
    struct claims *claims;
    struct instance *instance;
    struct erase_order order;
    struct dead_query *query;
    GPtrArray *refs; /* That the query has just found. */
    int64_t after_row;
    bool is_through, has_asked;
    int64_t count, under_way, bytes;
    struct error problem; /* The first; empty if there is none. */
    struct task run;
};

/* An edited dead letter, from its claim until it is resolved. */
struct letter {
    struct pending_send send;
    struct dead_erase *erase;
    char *ref;
    const char *claim;
    struct record_location death;
    GString *marker; /* Its wrapper, until the successor has been sent; or NULL. */
};

static void note_problem(struct dead_erase *erase, const char *problem)
{
    if (problem && !*erase->problem.text)
        error_format(&erase->problem, "%s", problem);
}

static void on_written(void *context, const char *problem)
{
    struct dead_erase *erase = context;
    note_problem(erase, problem);
    if (--erase->under_way == 0)
        task_soon(&erase->run);
}

static void on_claim_ended(void *context, const char *ignored)
{
    g_autofree struct letter *letter = context;
    g_autofree char *ref = letter->ref;
    if (letter->marker)
        g_string_free(letter->marker, TRUE);
    claims_drop(letter->erase->claims, ref);
    on_written(letter->erase, NULL);
}

static void end_letter(void *context, const char *problem)
{
    struct letter *letter = context;
    note_problem(letter->erase, problem);
    claims_end(letter->erase->claims, letter->claim, on_claim_ended, letter);
}

/* The successor goes first: a marker alone would have the consumer pass over a later replay. */
static void on_sent(struct pending_send *send)
{
    struct letter *letter = (struct letter *)send;
    struct instance *instance = letter->erase->instance;
    if (send->result != SEND_DONE) {
        end_letter(letter, send->problem);
        return;
    }
    if (marker_send_kept(instance, &letter->marker, send))
        return;
    letter->death.topic = instance->config->dead_letter_topic;
    decisions_make(instance->decisions, DECISION_RESOLVED, letter->ref,
                   decision_new("replaced", letter->erase->order.by, instance_now_ms(instance),
                                &letter->death),
                   end_letter, letter);
}

/* It must not have the old one's name, as after an edit of the headers alone, or inherit a
 * decision. Errors can quote the payload. */
static void make_successor(struct db *db, struct wrapper *wrapper, const char *ref)
{
    for (size_t i = 0; i < wrapper->failure_count; i++)
        wrapper->failures[i].message = slice_of("(erased)");
    for (;; wrapper->replays++) {
        g_autofree char *name = decision_dead_letter_name(wrapper);
        if (!g_str_equal(name, ref) && !decision_rows_have(db, DECISION_RESOLVED, name) &&
            !decision_rows_have(db, DECISION_EDIT, name))
            return;
    }
}

static void send_successor(struct letter *letter, const struct wrapper *wrapper)
{
    struct instance *instance = letter->erase->instance;
    g_autoptr(GString) bytes = g_string_new(NULL);
    wrapper_encode(wrapper, bytes);
    struct outgoing out;
    outgoing_init(&out);
    outgoing_dead_copy(&out, wrapper, slice_of_string(bytes), instance->config->dead_letter_topic,
                       letter->death.timestamp_ms);
    producer_send(instance->producer, &out.record, false, &letter->send);
    outgoing_clear(&out);
}

static void on_claimed(void *context, const char *problem)
{
    struct letter *letter = context;
    struct instance *instance = letter->erase->instance;
    struct db *db = instance->db;
    json_auto_t *edit = problem ? NULL : decision_rows_get_edit(db, letter->ref);
    struct dead_stored stored;
    if (!edit || !claims_give(letter->erase->claims, letter->claim, letter->ref) ||
        !dead_load(db, letter->ref, &stored)) {
        instance_check_store(instance);
        end_letter(letter, problem ? problem : BUSY);
        return;
    }
    g_autoptr(GString) bytes = stored.bytes;
    letter->death = stored.death;

    struct wrapper wrapper;
    struct error err = { "the store cannot be read" };
    int rc = edit_load(&wrapper, edit, &err);
    if (rc == 0) {
        make_successor(db, &wrapper, letter->ref);

        /* With another target it no longer knows its consumer's topic, so its key goes on now. */
        letter->marker = marker_of(slice_of_string(bytes), wrapper_target(&wrapper));
        if (letter->marker)
            wrapper.order = (struct retryd_order){ 0 };
    }
    if (instance_check_store(instance) == 0 && rc == 0)
        send_successor(letter, &wrapper);
    else
        end_letter(letter, err.text);
    wrapper_clear(&wrapper);
}

static void replace_letter(struct dead_erase *erase, const char *ref)
{
    if (!claims_take(erase->claims, ref)) {
        note_problem(erase, BUSY);
        return;
    }
    struct letter *letter = g_new(struct letter, 1);
    *letter = (struct letter){ { .done = on_sent }, erase, g_strdup(ref) };
    erase->under_way++;
    letter->claim = claims_make(erase->claims, json_pack("[o]", json_text(slice_of(ref))), 0,
                                erase->order.by, on_claimed, letter);
}

static bool collect(void *context, const struct dead_entry *entry)
{
    struct dead_erase *erase = context;
    erase->count += entry->is_edited;
    if (entry->is_edited && !erase->order.is_dry_run) {
        g_ptr_array_add(erase->refs, g_strdup(entry->ref));
        erase->bytes += (int64_t)entry->bytes.size;
    }
    return erase->refs->len < WINDOW && erase->bytes < WINDOW_BYTES;
}

static void replace_letters(struct dead_erase *erase)
{
    erase->bytes = 0;
    g_ptr_array_set_size(erase->refs, 0);
    erase->is_through = dead_query_walk(erase->query, collect, erase);
    note_problem(erase, dead_query_hindrance(erase->query).problem);
    for (guint i = 0; i < erase->refs->len; i++)
        replace_letter(erase, erase->refs->pdata[i]);
}

/* These come before the erasure on the state topic, so a store that has read that has lost them. */
static void end_void_edits(struct dead_erase *erase)
{
    struct instance *instance = erase->instance;
    g_autoptr(GPtrArray) names = erasure_rows_next_edits(instance->db, &erase->after_row, WINDOW);
    erase->is_through = names->len < WINDOW;
    for (guint i = 0; i < names->len; i++) {
        if (decision_rows_have_edit(instance->db, names->pdata[i]) || db_has_failed(instance->db))
            continue;
        erase->under_way++;
        decisions_make(instance->decisions, DECISION_EDIT, names->pdata[i], NULL, on_written,
                       erase);
    }
}

static void forget_job_part(struct dead_erase *erase, int64_t mark, enum job_part part)
{
    g_autofree char *name = job_record_name(mark, part);
    erase->under_way++;
    decisions_make(erase->instance->decisions, DECISION_JOB, name, NULL, on_written, erase);
}

/* Whoever selects by key or text puts a part of the payload in the job. So does its `about`, which
 * can outlast its order. */
static void forget_telling_jobs(struct dead_erase *erase)
{
    struct instance *instance = erase->instance;
    json_auto_t *decisions = decision_rows_list(instance->db, DECISION_JOB, JOB_ROWS_MAX);
    g_autoptr(GArray) jobs = job_records_in(decisions);
    g_autoptr(GString) order = g_string_new(NULL);
    for (guint i = 0; i < jobs->len; i++) {
        const struct job_record *job = &g_array_index(jobs, struct job_record, i);
        json_append(g_string_truncate(order, 0), job->order);
        if (job_record_is_final(job) && decision_may_hold_payload(slice_of_string(order)))
            forget_job_part(erase, job->mark, JOB_ORDER);
    }
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (decisions, name, value) {
        if (json_object_get(value, "about"))
            forget_job_part(erase, job_record_mark(name), JOB_ABOUT);
    }
}

static void ask(struct dead_erase *erase)
{
    struct instance *instance = erase->instance;
    erase->has_asked = true;
    erase->under_way++;
    decisions_make(instance->decisions, DECISION_ERASURE, ERASURE_ASKED,
                   decision_new("erase", erase->order.by, instance_now_ms(instance), NULL),
                   on_written, erase);
}

/* A window at a time. */
static void run(void *context)
{
    struct dead_erase *erase = context;
    if (erase->instance->is_stopping)
        note_problem(erase, "retryd is stopping");
    if (*erase->problem.text || (erase->is_through && (erase->query || erase->has_asked))) {
        erase->order.done(erase->order.context, erase->count,
                          *erase->problem.text ? erase->problem.text : NULL);
        return;
    }
    (erase->is_through ? ask : erase->query ? replace_letters : end_void_edits)(erase);
    if (erase->is_through && !erase->query && !erase->has_asked)
        forget_telling_jobs(erase);
    if (instance_check_store(erase->instance) != 0)
        note_problem(erase, "the store cannot be read");
    if (erase->under_way == 0)
        task_soon(&erase->run);
}

struct dead_erase *dead_erase_start(struct claims *claims, const struct erase_order *order)
{
    struct dead_erase *erase = g_new(struct dead_erase, 1);
    *erase = (struct dead_erase){ claims, claims->instance, *order,
                                  .refs = g_ptr_array_new_with_free_func(g_free) };
    if (order->filter)
        erase->query = dead_query_new(claims->instance, order->filter,
                                      (struct dead_query_options){ .is_closed = true });
    task_init(&erase->run, run, erase);
    task_soon(&erase->run);
    return erase;
}

void dead_erase_free(struct dead_erase *erase)
{
    if (!erase)
        return;
    task_stop(&erase->run);
    dead_query_free(erase->query);
    g_ptr_array_unref(erase->refs);
    g_free(erase);
}
