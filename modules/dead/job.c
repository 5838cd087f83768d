#include "dead/job.h"

#include <inttypes.h>

#include "base/log.h"
#include "dead/count.h"
#include "dead/job_letters.h"
#include "dead/snapshot.h"
#include "store/job_rows.h"
#include "wire/edit.h"

enum { WAIT_MS = 20, AGAIN_MS = 200, BACKOFF_MS = 1000, CLAIM_BYTES = 32 << 10 };

/* How often `done` alone is worth telling. */
enum { TELL_DONE_MS = 10000 };

enum phase { PHASE_COUNTING, PHASE_RUNNING, PHASE_ENDING, PHASE_YIELDING, PHASE_OVER };

struct job {
    const struct job_setting *setting;
    struct instance *instance;
    int64_t id;
    json_t *order, *snapshot;
    struct job_spec spec;
    enum phase phase;
    bool is_cancelled;
    struct task run;

    struct dead_count count;
    struct dead_scan scan;
    struct job_letters letters;
    int64_t done_before; /* The last run may still be resolving some while this one counts. */
    bool had_all;        /* The index had all of the snapshot when this pass began. */
    char *paused;        /* A topic for which this pass has left some, or NULL. */
    bool may_be_resumed;
    bool has_passed_over; /* One that another action had claimed. */

    int64_t total;
    int64_t skipped; /* Counted, and gone or dead anew by the time that it came to them. */
    int64_t began_at_ms, began_with; /* For the estimate. */
    json_t *told;
    int64_t told_done, tell_after_ms, told_ms;
    bool is_telling;
};

static int64_t done_count(const struct job *job)
{
    return job_rows_done(job->instance->db, job->letters.mark);
}

/* Telling how it stands. */

static void on_told(void *context, const char *problem)
{
    struct job *job = context;
    job->is_telling = false;
    if (problem) {
        g_clear_pointer(&job->told, json_decref);
        job->tell_after_ms = clock_steady_ms() + BACKOFF_MS;
    }
    task_soon(&job->run);
}

static json_t *view_progress(const struct job *job, bool is_final)
{
    const char *unfinished = job->began_at_ms == 0 ? "counting" : "running";
    const char *state = !is_final ? unfinished : job->is_cancelled ? "cancelled" : "done";
    return json_pack(
        "{s:s, s:I, s:I, s:I, s:o, s:s*, s:I, s:I}", "state", state, "total", JSON_IN(job->total),
        "skipped", JSON_IN(job->skipped), "failed", JSON_IN(job->letters.failed), "problem",
        json_text(slice_of(job->letters.problem.text)), "waits_for", job->paused, "began_at_ms",
        JSON_IN(job->began_at_ms), "began_with", JSON_IN(job->began_with));
}

/* Returns whether the state topic has it. */
static bool tell(struct job *job, bool is_final)
{
    struct instance *instance = job->instance;
    int64_t now_ms = clock_steady_ms();
    if (job->is_telling || now_ms < job->tell_after_ms)
        return false;
    json_auto_t *progress = view_progress(job, is_final);
    int64_t done = done_count(job);
    if (instance_check_store(instance) != 0)
        return false;
    if (json_equal(progress, job->told) &&
        (is_final || done == job->told_done || now_ms - job->told_ms < TELL_DONE_MS))
        return true;

    json_t *value = decision_new("progress", job->letters.by, instance_now_ms(instance), NULL);
    json_object_update(value, progress);
    json_object_update_new(value, json_pack("{s:I, s:I}", "done", JSON_IN(done), "finished_at_ms",
                                            JSON_IN(is_final ? instance_now_ms(instance) : 0)));
    json_decref(job->told);
    job->told = json_incref(progress);
    job->told_done = done;
    job->told_ms = now_ms;
    job->is_telling = true;
    g_autofree char *name = job_record_name(job->letters.mark, JOB_PROGRESS);
    decisions_make(instance->decisions, DECISION_JOB, name, value, on_told, job);
    return false;
}

char *job_explain_absence(struct db *db, const struct filter *filter)
{
    /* A decision does not say whose the dead letter was. */
    if ((!filter->ref.data && !filter->id.data) || scope_is_limited(filter->scope))
        return NULL;
    json_auto_t *decision = filter->ref.data
                                ? decision_rows_get(db, DECISION_RESOLVED, filter->ref.data)
                                : decision_rows_last_resolution(db, filter->id);
    return !decision ? NULL
                     : g_strdup_printf("it was %.20s by %.100s",
                                       json_string_value(json_object_get(decision, "action")),
                                       json_string_value(json_object_get(decision, "by")));
}

/* Finding its dead letters. */

static void start_pass(struct job *job)
{
    dead_count_clear(&job->count);
    dead_count_init(&job->count, job->instance->schemas, &job->spec.filter, INT64_MAX);
    job->count.scan.snapshot = job->snapshot;
    job->scan = job->count.scan;
    job->had_all = snapshot_is_indexed(job->snapshot, job->setting->index);
    job->done_before = done_count(job);
    job->letters.has_missed = job->may_be_resumed = job->has_passed_over = false;
    g_clear_pointer(&job->paused, g_free);
}

/* A job never guesses whether a payload has its text: it waits for the schema registry. */
static int64_t wait_for_schema(struct job *job, const struct dead_scan *scan)
{
    if (scan->wait_ms > 0 && *scan->problem.text)
        job->letters.problem = scan->problem;
    return scan->wait_ms;
}

static int64_t count(struct job *job)
{
    bool is_full = job->setting->index->is_full;
    if (!job->count.counts || !(job->had_all || is_full))
        start_pass(job);
    if (!job->had_all && !is_full)
        return instance_check_store(job->instance) == 0 ? WAIT_MS : BACKOFF_MS;
    bool is_complete = dead_count_step(&job->count, job->instance->db);
    int64_t done = job->done_before;
    if (instance_check_store(job->instance) != 0) {
        dead_count_clear(&job->count);
        return BACKOFF_MS;
    }
    if (is_complete) {
        job->total = MAX(job->total, done + job->count.total);
        job->skipped = job->had_all ? job->total - done - job->count.total : 0;
        if (job->began_at_ms == 0 || done != job->began_with) {
            job->began_with = done;
            job->began_at_ms = instance_now_ms(job->instance);
        }
        job->letters.failed = 0;
        job->phase = PHASE_RUNNING;
    }
    return wait_for_schema(job, &job->count.scan);
}

/* What it sent to a paused target would pile up, and go at once whatever the job's rate. */
static bool is_paused(struct job *job)
{
    const struct job_host *host = &job->setting->host;
    if (!job->spec.is_replay || !host->has_pauses(host->context))
        return false;
    json_auto_t *edit = decision_rows_get_edit(job->instance->db, job->scan.letter.name);
    struct wrapper wrapper;
    struct error err;
    bool is_read = (edit ? edit_load(&wrapper, edit, &err)
                         : wrapper_decode(&wrapper, dead_scan_bytes(&job->scan), &err)) == 0;
    g_autofree char *source = slice_to_text(wrapper.original.topic);
    g_autofree char *group = slice_to_text(wrapper.group);
    g_autofree char *target =
        slice_to_text(job->spec.target ? slice_of(job->spec.target) : wrapper_target(&wrapper));
    wrapper_clear(&wrapper);
    if (!is_read || !host->is_paused(host->context, source, group, target))
        return false;
    if (!job->paused)
        job->paused =
            g_strdup(host->is_paused(host->context, source, group, source) ? source : target);
    return true;
}

/* Claims the next ones. Returns how long to wait before more. */
static int64_t take_letters(struct job *job)
{
    struct dead_scan *scan = &job->scan;
    int64_t wait_ms = NEVER;
    size_t room = job_letters_room(&job->letters, &wait_ms), bytes = 0;
    if (room == 0)
        return wait_ms;

    /* What its last run had claimed comes first. */
    if (claims_has_foreign(job->setting->claims, job->letters.mark))
        return WAIT_MS;

    json_auto_t *names = json_array();
    dead_scan_start(scan, job->instance->db);
    while (json_array_size(names) < room && bytes < CLAIM_BYTES && dead_scan_next(scan)) {
        if (is_paused(job))
            continue;
        if (!claims_take(job->setting->claims, scan->letter.name)) {
            job->has_passed_over = true;
            continue;
        }
        bytes += strlen(scan->letter.name);
        json_array_append_new(names, json_text(slice_of(scan->letter.name)));
    }
    dead_scan_end(scan);
    if (json_array_size(names) > 0)
        job_letters_claim(&job->letters, json_incref(names));
    if (instance_check_store(job->instance) == 0)
        return wait_for_schema(job, scan);
    job->letters.has_missed = true;
    return BACKOFF_MS;
}

static int64_t conclude(struct job *job)
{
    int64_t done = done_count(job);
    g_autofree char *why =
        done == 0 ? job_explain_absence(job->instance->db, &job->spec.filter) : NULL;
    if (instance_check_store(job->instance) != 0)
        return BACKOFF_MS;
    job->total = MAX(job->total, done + job->letters.failed);
    job->skipped = job->total - done - job->letters.failed;
    if (done + job->letters.failed == 0 && (why || job->total == 0))
        error_format(&job->letters.problem, "%s", why ? why : "no dead letter matches");
    job->phase = PHASE_ENDING;
    return 0;
}

/* One that was let go, or was paused, is taken before the later ones, so that they keep their
 * order. */
static int64_t advance(struct job *job)
{
    bool starts_over = job->letters.has_missed || (job->paused && job->may_be_resumed);
    if (job->phase == PHASE_COUNTING)
        return count(job);
    if (!job->scan.is_finished && !starts_over)
        return take_letters(job);
    if (!job_letters_are_idle(&job->letters) ||
        (job->paused && !starts_over && !job->has_passed_over))
        return NEVER;
    if (!starts_over && !job->has_passed_over && job->had_all)
        return conclude(job);
    dead_count_clear(&job->count);
    job->phase = PHASE_COUNTING;
    return starts_over ? WAIT_MS : AGAIN_MS;
}

static void end(struct job *job)
{
    if (job->phase == PHASE_ENDING)
        log_info("job %" PRId64 " is %s: %" PRId64 " of %" PRId64 " done, %" PRId64 " failed",
                 job->id, job->is_cancelled ? "cancelled" : "done", job->told_done, job->total,
                 job->letters.failed);
    job->phase = PHASE_OVER;
    task_soon(job->setting->on_over);
}

static int64_t wind_up(struct job *job)
{
    bool is_ending = job->phase == PHASE_ENDING;
    job_letters_stop(&job->letters, is_ending);
    int64_t wait_ms = job_letters_step(&job->letters);
    if (!job_letters_are_idle(&job->letters) || job->is_telling)
        return wait_ms;
    if (is_ending && !tell(job, true))
        return BACKOFF_MS;
    end(job);
    return NEVER;
}

static void run(void *context)
{
    struct job *job = context;
    const struct job_host *host = &job->setting->host;
    if (job->phase == PHASE_OVER)
        return;
    if (!host->is_leader(host->context))
        job->phase = PHASE_YIELDING;

    int64_t wait_ms = WAIT_MS;
    if (job->phase >= PHASE_ENDING) {
        wait_ms = wind_up(job);
    } else if (!job->spec.is_replay || host->is_fetching(host->context)) {
        int64_t letters_ms = job_letters_step(&job->letters), scan_ms = advance(job);
        wait_ms = MIN(letters_ms, scan_ms);
        bool has_news = job->phase == PHASE_RUNNING ||
                        (job->phase == PHASE_COUNTING && job->count.scan.wait_ms > 0);
        if (has_news && !tell(job, false))
            wait_ms = MIN(wait_ms, BACKOFF_MS);
    }
    if (wait_ms != NEVER)
        task_after(&job->run, wait_ms);
}

struct job *job_open(const struct job_setting *setting, const struct job_record *record)
{
    const json_t *order = record->order;
    json_t *snapshot = json_object_get(order, "snapshot");
    struct job *job = g_new(struct job, 1);
    *job = (struct job){ setting, setting->claims->instance, job_record_id(record),
                         json_incref(record->order), snapshot };
    task_init(&job->run, run, job);
    task_soon(&job->run);

    struct error err;
    int rc = job_spec_parse(&job->spec, json_object_get(order, "spec"), job->instance->config,
                            snapshot_at_ms(snapshot), &err);
    job->letters = (struct job_letters){ setting->claims,
                                         &job->spec,
                                         record->mark,
                                         json_string_value(json_object_get(order, "by")),
                                         json_integer_value(json_object_get(snapshot, "latest_ms")),
                                         &job->run };
    job_letters_init(&job->letters);
    const char *problem = "";
    json_unpack(record->progress, "{s?I, s?I, s?I, s?s}", "total", JSON_OUT(job->total), "skipped",
                JSON_OUT(job->skipped), "failed", JSON_OUT(job->letters.failed), "problem",
                &problem);
    job->total = MAX(job->total, json_integer_value(json_object_get(order, "counted")));
    error_format(&job->letters.problem, "%s", rc == 0 ? problem : err.text);
    if (rc != 0 || record->cancel)
        job_cancel(job);
    return job;
}

void job_free(void *pointer)
{
    struct job *job = pointer;
    job_letters_clear(&job->letters);
    task_stop(&job->run);
    dead_count_clear(&job->count);
    g_free(job->paused);
    json_decref(job->told);
    json_decref(job->order);
    g_free(job);
}

int64_t job_mark(const struct job *job)
{
    return job->letters.mark;
}

bool job_is_over(const struct job *job)
{
    return job->phase == PHASE_OVER;
}

void job_cancel(struct job *job)
{
    if (job->phase >= PHASE_ENDING)
        return;
    job->is_cancelled = true;
    job->phase = PHASE_ENDING;
    task_soon(&job->run);
}

bool job_adopt(struct job *job, const char *claim, const json_t *value)
{
    /* Until the index has them, its dead letters would seem to be gone. */
    if (job->phase == PHASE_RUNNING)
        job_letters_adopt(&job->letters, claim, value);
    return job->phase != PHASE_ENDING;
}

void job_wake(struct job *job)
{
    task_soon(&job->run);
}

void job_note_pauses(struct job *job)
{
    job->may_be_resumed = job->paused != NULL;
    task_soon(&job->run);
}
