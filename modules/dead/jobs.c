#include "dead/jobs.h"

#include "store/dead.h"
#include "store/job_rows.h"

enum { DECISIONS_MAX = 100 * JOBS_KEPT_MAX, LOOK_AGAIN_MS = 500 };

struct jobs {
    struct job_setting setting;
    struct instance *instance;
    GPtrArray *runs; /* struct job */
    bool is_stale;   /* The runs may not be those that the state topic asks for. */
    int forgetting;  /* Tombstones on their way. */
    struct task look;
};

/* All jobs, as the store has them. */
struct records {
    json_t *decisions;
    GArray *jobs;
};

static struct records records_read(const struct jobs *jobs)
{
    json_t *decisions = decision_rows_list(jobs->instance->db, DECISION_JOB, DECISIONS_MAX);
    return (struct records){ decisions, job_records_in(decisions) };
}

static const struct job_record *record_at(const struct records *records, guint index)
{
    return &g_array_index(records->jobs, struct job_record, index);
}

static void records_clear(struct records *records)
{
    g_array_unref(records->jobs);
    json_decref(records->decisions);
}

static bool is_leader(const struct jobs *jobs)
{
    return jobs->setting.host.is_leader(jobs->setting.host.context);
}

static struct job *find_run(const struct jobs *jobs, int64_t mark)
{
    for (guint i = 0; i < jobs->runs->len; i++) {
        if (job_mark(jobs->runs->pdata[i]) == mark)
            return jobs->runs->pdata[i];
    }
    return NULL;
}

/* Returns whether any claim stands that is not this instance's. */
static bool take_over_claims(struct jobs *jobs)
{
    struct claims *claims = jobs->setting.claims;
    bool has_others = false;
    const char *name = NULL;
    json_t *claim = NULL;
    json_object_foreach (claims_standing(claims), name, claim) {
        has_others |= !g_hash_table_contains(claims->own, name);
        struct job *run = find_run(jobs, claims_job_of(claim));
        if (claims_is_abandoned(claims, name, claim) && !(run && job_adopt(run, name, claim)))
            claims_end(claims, claims_adopt(claims, name), NULL, NULL);
    }
    return has_others;
}

static void open_runs(struct jobs *jobs)
{
    struct records records = records_read(jobs);
    jobs->is_stale = instance_check_store(jobs->instance) != 0;
    for (guint i = 0; !jobs->is_stale && i < records.jobs->len; i++) {
        const struct job_record *record = record_at(&records, i);
        struct job *run = find_run(jobs, record->mark);
        if (run && record->cancel)
            job_cancel(run);
        else if (!run && !job_record_is_final(record))
            g_ptr_array_add(jobs->runs, job_open(&jobs->setting, record));
    }
    records_clear(&records);
}

static void look(void *context)
{
    struct jobs *jobs = context;
    for (guint i = jobs->runs->len; i-- > 0;) {
        bool is_over = job_is_over(jobs->runs->pdata[i]);
        jobs->is_stale |= is_over;
        if (is_over)
            g_ptr_array_remove_index(jobs->runs, i);
        else
            job_wake(jobs->runs->pdata[i]);
    }
    if (!is_leader(jobs))
        return;
    if (jobs->is_stale)
        open_runs(jobs);
    bool looks_again = jobs->is_stale || take_over_claims(jobs);
    if (instance_check_store(jobs->instance) != 0 || looks_again)
        task_after(&jobs->look, LOOK_AGAIN_MS);
}

void jobs_note_claims(struct jobs *jobs)
{
    task_soon(&jobs->look);
}

void jobs_wake(struct jobs *jobs)
{
    jobs->is_stale = true;
    task_soon(&jobs->look);
}

void jobs_note_pauses(struct jobs *jobs)
{
    for (guint i = 0; i < jobs->runs->len; i++)
        job_note_pauses(jobs->runs->pdata[i]);
}

static void on_forgotten(void *context, const char *problem)
{
    ((struct jobs *)context)->forgetting--;
}

static void forget(struct jobs *jobs, enum decision_kind kind, const char *name)
{
    jobs->forgetting++;
    decisions_make(jobs->instance->decisions, kind, name, NULL, on_forgotten, jobs);
}

/* An order goes first. Without the rest, it would look like a job that has yet to run. */
static void forget_old_jobs(struct jobs *jobs)
{
    struct db *db = jobs->instance->db;
    struct records records = records_read(jobs);
    g_autoptr(GPtrArray) names = decision_rows_older(
        db, DECISION_JOB, instance_now_ms(jobs->instance) - HOUR_MS, DECISIONS_MAX);
    bool has_failed = instance_check_store(jobs->instance) != 0;
    for (guint i = 0; !has_failed && i + JOBS_KEPT_MAX < records.jobs->len; i++) {
        g_autofree char *name = job_record_name(record_at(&records, i)->mark, JOB_ORDER);
        if (job_record_is_final(record_at(&records, i)))
            forget(jobs, DECISION_JOB, name);
    }
    for (guint i = 0; !has_failed && i < names->len; i++) {
        g_autofree char *order = job_record_name(job_record_mark(names->pdata[i]), JOB_ORDER);
        if (!json_object_get(records.decisions, order))
            forget(jobs, DECISION_JOB, names->pdata[i]);
    }
    records_clear(&records);
}

void jobs_sweep(struct jobs *jobs)
{
    jobs_wake(jobs);
    job_rows_sweep(jobs->instance->db);
    if (instance_check_store(jobs->instance) != 0 || !is_leader(jobs) || jobs->forgetting > 0)
        return;
    g_autoptr(GPtrArray) snapshots = snapshots_expired(jobs->instance);
    for (guint i = 0; i < snapshots->len; i++)
        forget(jobs, DECISION_SNAPSHOT, snapshots->pdata[i]);
    forget_old_jobs(jobs);
}

json_t *jobs_find_snapshot(struct jobs *jobs, const json_t *body, struct error *err)
{
    const json_t *named = json_object_get(body, "snapshot");
    error_format(err, "snapshot must be from a dry run of the last day; count again");
    return json_is_integer(named) ? snapshot_find(jobs->instance, json_integer_value(named))
                                  : snapshot_take(jobs->setting.index);
}

bool jobs_have_indexed(const struct jobs *jobs, const json_t *snapshot)
{
    return snapshot_is_indexed(snapshot, jobs->setting.index);
}

int jobs_count_running(const struct jobs *jobs)
{
    struct records records = records_read(jobs);
    int running = 0;
    for (guint i = 0; i < records.jobs->len; i++)
        running += !job_record_has_ended(record_at(&records, i));
    records_clear(&records);
    return running;
}

int64_t jobs_start(struct jobs *jobs, const json_t *body, const json_t *snapshot, const char *by,
                   decisions_callback *callback, void *context)
{
    int64_t mark = random_id();
    g_autofree char *name = job_record_name(mark, JOB_ORDER);
    json_t *order = decision_new("ordered", by, instance_now_ms(jobs->instance), NULL);
    json_object_update_new(
        order,
        json_pack("{s:O, s:{s:O, s:O?, s:O?}, s:I}", "spec", body, "snapshot", "at_ms",
                  json_object_get(snapshot, "at_ms"), "ends", json_object_get(snapshot, "ends"),
                  "latest_ms", json_object_get(snapshot, "latest_ms"), "counted",
                  JSON_IN(snapshot_counted(snapshot, json_object_get(body, "filter")))));
    decisions_make(jobs->instance->decisions, DECISION_JOB, name, order, callback, context);
    return mark;
}

void jobs_name(struct jobs *jobs, int64_t mark, json_t *about, const char *by,
               decisions_callback *callback, void *context)
{
    g_autofree char *name = job_record_name(mark, JOB_ABOUT);
    json_t *value = decision_new("named", by, instance_now_ms(jobs->instance), NULL);
    json_object_set(value, "about", about);
    decisions_make(jobs->instance->decisions, DECISION_JOB, name, value, callback, context);
}

void jobs_cancel(struct jobs *jobs, int64_t mark, const char *by, decisions_callback *callback,
                 void *context)
{
    g_autofree char *name = job_record_name(mark, JOB_CANCEL);
    decisions_make(jobs->instance->decisions, DECISION_JOB, name,
                   decision_new("cancelled", by, instance_now_ms(jobs->instance), NULL), callback,
                   context);
}

int64_t jobs_find(const struct jobs *jobs, int64_t id)
{
    struct records records = records_read(jobs);
    int64_t mark = 0;
    for (guint i = 0; i < records.jobs->len; i++) {
        if (job_record_id(record_at(&records, i)) == id)
            mark = record_at(&records, i)->mark;
    }
    records_clear(&records);
    return mark;
}

static int64_t count_on_way(const struct jobs *jobs, int64_t mark)
{
    int64_t count = 0;
    const char *name = NULL;
    json_t *claim = NULL;
    json_object_foreach (claims_standing(jobs->setting.claims), name, claim) {
        const json_t *names = claims_job_of(claim) == mark ? json_object_get(claim, "names") : NULL;
        for (size_t i = 0; i < json_array_size(names); i++)
            count += dead_is_listed(jobs->instance->db,
                                    slice_data(json_slice(json_array_get(names, i))));
    }
    return count;
}

/* Of all, newest first, or of the one with this mark. */
static json_t *describe(const struct jobs *jobs, int64_t mark)
{
    struct records records = records_read(jobs);
    json_t *items = json_array();
    for (guint i = records.jobs->len; i-- > 0;) {
        const struct job_record *record = record_at(&records, i);
        bool is_kept = json_array_size(items) < JOBS_KEPT_MAX || !job_record_has_ended(record);
        if (mark == 0 ? is_kept : record->mark == mark)
            json_array_append_new(
                items, job_record_describe(record, job_rows_done(jobs->instance->db, record->mark),
                                           count_on_way(jobs, record->mark),
                                           instance_now_ms(jobs->instance)));
    }
    records_clear(&records);
    return items;
}

json_t *jobs_describe(const struct jobs *jobs, int64_t mark)
{
    json_auto_t *items = mark > 0 ? describe(jobs, mark) : NULL;
    return json_incref(json_array_get(items, 0));
}

json_t *jobs_describe_all(const struct jobs *jobs)
{
    return describe(jobs, 0);
}

struct jobs *jobs_new(struct claims *claims, const struct dead_index *index, struct job_host host)
{
    struct jobs *jobs = g_new(struct jobs, 1);
    *jobs = (struct jobs){ { claims, index, host, &jobs->look },
                           claims->instance,
                           g_ptr_array_new_with_free_func(job_free) };
    task_init(&jobs->look, look, jobs);
    return jobs;
}

void jobs_free(struct jobs *jobs)
{
    g_ptr_array_unref(jobs->runs);
    task_stop(&jobs->look);
    g_free(jobs);
}
