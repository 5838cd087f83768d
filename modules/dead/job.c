#include "dead/job.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/decisions.h"
#include "dead/count.h"
#include "io/loop.h"
#include "io/producer.h"
#include "rules/pace.h"
#include "store/decision_rows.h"
#include "store/job_rows.h"
#include "wire/edit.h"
#include "wire/job_spec.h"
#include "wire/outgoing.h"

/* The window also bounds how many replays a crash can repeat. */
enum { WINDOW_LETTERS = 512, WINDOW_BYTES = 2 << 20, WAIT_MS = 20, BACKOFF_MS = 1000 };

enum job_state { JOB_COUNTING, JOB_RUNNING, JOB_DONE, JOB_CANCELLED };

static const char *const state_names[] = { "counting", "running", "done", "cancelled" };

struct job {
    struct claims *claims;
    struct instance *instance;
    json_t *saved;
    struct job_spec spec;
    json_int_t id, mark, last_serial, created_at_ms, finished_at_ms, total, failed;
    json_int_t skipped; /* Counted, and gone or dead anew by the time that it came to them. */
    const char *by;
    enum job_state state;
    struct error problem; /* The last one; empty if there has been none. */

    struct dead_count count;
    struct dead_scan scan;
    struct pace pace;
    struct task run;
    int64_t letters, letter_bytes; /* On their way. */
    GQueue undecided;              /* Those of them whose decision has to be written again. */
    int64_t backoff_until_ms;
    bool needs_second_pass;
    int64_t began_ms, began_with; /* For the estimate: when this run began, and how far it was. */
    struct outgoing outgoing;
};

/* A dead letter from its claim until its decision has been read back. */
struct letter {
    struct pending_send send;
    struct job *job;
    char *name;
    int64_t partition, offset, died_ms, decided_ms, size;
};

/* The dead letters that its own decisions have resolved. */
static json_int_t done_count(const struct job *job)
{
    return job_rows_done(job->instance->db, job->id);
}

static void save(struct job *job)
{
    json_object_update_new(
        job->saved, json_pack("{s:i, s:I, s:I, s:I, s:I, s:s}", "state", (int)job->state,
                              "finished_at_ms", job->finished_at_ms, "total", job->total, "skipped",
                              job->skipped, "failed", job->failed, "problem", job->problem.text));
    job_rows_put(job->instance->db, job->id, job->saved);
    instance_check_store(job->instance);
}

static void finish(struct job *job, enum job_state state)
{
    json_int_t done = done_count(job);
    if (instance_check_store(job->instance) == 0 && state == JOB_DONE)
        job->skipped = MAX(job->total - done - job->failed, 0);
    job->state = state;
    job->finished_at_ms = instance_now_ms(job->instance);
    save(job);
    log_info("job %" PRId64 " is %s: %" PRId64 " of %" PRId64 " done, %" PRId64 " failed",
             (int64_t)job->id, state_names[state], (int64_t)done, (int64_t)job->total,
             (int64_t)job->failed);
}

static void back_off(struct job *job, const char *problem)
{
    error_format(&job->problem, "%s", problem);
    job->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
}

/* What failed stays a dead letter. After a passing trouble, the job comes back for it. */
static void end_letter(struct letter *letter, const char *problem, bool is_final)
{
    struct job *job = letter->job;
    if (problem && is_final) {
        error_format(&job->problem, "%s", problem);
        job->failed++;
    } else if (problem) {
        back_off(job, problem);
        job->needs_second_pass = true;
    }
    job->letters--;
    job->letter_bytes -= letter->size;
    claims_drop(job->claims, letter->name);
    g_free(letter->name);
    g_free(letter);
    task_soon(&job->run);
}

/* Only the decision is tried again: the replay has been sent. */
static void on_decided(void *context, const char *problem)
{
    struct letter *letter = context;
    struct job *job = letter->job;
    if (!problem) {
        end_letter(letter, NULL, false);
        return;
    }
    back_off(job, problem);
    g_queue_push_tail(&job->undecided, letter);
    task_soon(&job->run);
}

static void resolve(struct letter *letter)
{
    const struct job *job = letter->job;
    const struct record_location where = { job->instance->config->dead_letter_topic,
                                           letter->partition, letter->offset, letter->died_ms };
    bool is_repeat = letter->decided_ms != 0;
    if (!is_repeat)
        letter->decided_ms = instance_now_ms(job->instance);
    json_t *value = decision_new(job->spec.is_replay ? "replayed" : "discarded", job->by,
                                 letter->decided_ms, &where);
    json_object_set_new(value, "job", json_integer(job->mark));
    if (is_repeat)
        decision_mark_copy(value, MAX(letter->decided_ms, letter->died_ms));
    decisions_make(job->instance->decisions, DECISION_RESOLVED, letter->name, value, on_decided,
                   letter);
}

static void give_up_undecided(struct job *job)
{
    while (job->undecided.head)
        end_letter(g_queue_pop_head(&job->undecided), NULL, false);
}

static void on_replayed(struct pending_send *send)
{
    if (send->result == SEND_DONE)
        resolve((struct letter *)send);
    else
        end_letter((struct letter *)send, send->problem, send->result == SEND_REFUSED);
}

static void replay(struct letter *letter)
{
    struct job *job = letter->job;
    struct instance *instance = job->instance;
    struct slice bytes = dead_scan_bytes(&job->scan);
    json_auto_t *edit = decision_rows_get_edit(instance->db, letter->name);
    if (db_has_failed(instance->db)) {
        end_letter(letter, "the store cannot be read", false);
        return;
    }

    struct wrapper wrapper;
    struct error err;
    if ((edit ? edit_load(&wrapper, edit, &err) : wrapper_decode(&wrapper, bytes, &err)) == 0 &&
        outgoing_replay(&job->outgoing, &wrapper, instance->config->topics[0], job->spec.target,
                        instance_now_ms(instance), &err) == 0) {
        letter->size = (int64_t)job->outgoing.record.value.size;
        job->letter_bytes += letter->size;
        producer_send(instance->producer, &job->outgoing.record, false, &letter->send);
        buffer_shrink(&job->outgoing.bytes);
    } else {
        end_letter(letter, err.text, true);
    }
    wrapper_clear(&wrapper);
}

static bool has_window(const struct job *job)
{
    return job->letters < WINDOW_LETTERS && job->letter_bytes < WINDOW_BYTES;
}

/* A job never guesses whether a payload has its text: it waits for the schema registry. */
static int64_t wait_for_schema(struct job *job, const struct dead_scan *scan)
{
    if (scan->wait_ms > 0 && *scan->problem.text)
        job->problem = scan->problem;
    return scan->wait_ms;
}

/* Takes a slice's worth. Returns how long to wait before the next. */
static int64_t take_letters(struct job *job)
{
    struct dead_scan *scan = &job->scan;
    int64_t now_us = clock_steady_us(), wait_ms = 0;
    dead_scan_start(scan, job->instance->db);
    while (has_window(job) && (wait_ms = pace_wait_ms(&job->pace, now_us)) == 0 &&
           dead_scan_next(scan)) {
        if (!claims_take(job->claims, scan->letter.name)) {
            scan->cursor--;
            wait_ms = WAIT_MS;
            break;
        }
        struct letter *letter = g_new(struct letter, 1);
        *letter = (struct letter){ { .done = on_replayed },     job,
                                   g_strdup(scan->letter.name), scan->letter.partition,
                                   scan->letter.offset,         dead_time_ms(scan->letter.seq) };
        job->letters++;
        pace_take(&job->pace, now_us);
        if (job->spec.is_replay)
            replay(letter);
        else
            resolve(letter);
    }
    dead_scan_end(scan);
    if (instance_check_store(job->instance) == 0)
        return MAX(wait_ms, wait_for_schema(job, scan));
    job->needs_second_pass = true;
    return BACKOFF_MS;
}

static void start_pass(struct job *job)
{
    dead_count_clear(&job->count);
    dead_count_init(&job->count, job->instance->schemas, &job->spec.filter, job->last_serial);
    job->scan = job->count.scan;
    job->state = JOB_COUNTING;
    job->needs_second_pass = false;
    task_soon(&job->run);
}

static void count(struct job *job)
{
    bool is_complete = dead_count_step(&job->count, job->instance->db);
    json_int_t done = done_count(job);
    if (instance_check_store(job->instance) != 0) {
        job->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
        start_pass(job);
        return;
    }
    if (is_complete) {
        job->total = MAX(job->total, done + job->count.total);
        job->skipped = job->total - done - job->count.total;
        job->began_with = done;
        job->failed = 0;
        job->began_ms = clock_steady_ms();
        job->state = JOB_RUNNING;
        save(job);
    }
    task_after(&job->run, wait_for_schema(job, &job->count.scan));
}

static void run(void *context)
{
    struct job *job = context;
    int64_t wait_ms = job->backoff_until_ms - clock_steady_ms();
    if (job->state == JOB_CANCELLED || job->instance->is_stopping)
        give_up_undecided(job);
    if (job->state == JOB_CANCELLED && job->letters == 0)
        save(job);
    if (job->state >= JOB_DONE || job->instance->is_stopping)
        return;

    /* Replays that were sent before this instance can release them would all go at once. */
    bool is_early = !decisions_are_current(job->instance->decisions) ||
                    (job->spec.is_replay && !job->claims->is_fetching(job->claims->context));
    if (wait_ms > 0 || is_early) {
        task_after(&job->run, MAX(wait_ms, WAIT_MS));
    } else if (job->undecided.head) {
        while (job->undecided.head)
            resolve(g_queue_pop_head(&job->undecided));
    } else if (job->state == JOB_COUNTING) {
        count(job);
    } else if (!job->scan.is_finished) {
        if (has_window(job))
            task_after(&job->run, take_letters(job));
    } else if (job->letters == 0 && job->needs_second_pass) {
        start_pass(job);
    } else if (job->letters == 0) {
        finish(job, JOB_DONE);
    }
}

struct job *job_open(struct claims *claims, json_t *saved)
{
    struct instance *instance = claims->instance;
    struct job *job = g_new0(struct job, 1);
    job->claims = claims;
    job->instance = instance;
    job->saved = json_incref(saved);
    task_init(&job->run, run, job);
    outgoing_init(&job->outgoing);

    json_t *spec = NULL;
    json_int_t counted_at_ms = 0;
    int state = JOB_COUNTING;
    const char *problem = "";
    struct error err = { "it is damaged" };
    if (json_unpack(saved, "{s:I, s:o, s:s, s:I, s:I, s:I, s:I, s?i, s?I, s?I, s?I, s?I, s?s}",
                    "id", &job->id, "spec", &spec, "by", &job->by, "created_at_ms",
                    &job->created_at_ms, "counted_at_ms", &counted_at_ms, "last_serial",
                    &job->last_serial, "mark", &job->mark, "state", &state, "finished_at_ms",
                    &job->finished_at_ms, "total", &job->total, "skipped", &job->skipped, "failed",
                    &job->failed, "problem", &problem) != 0 ||
        job_spec_parse(&job->spec, spec, instance->config, counted_at_ms, &err) != 0) {
        if (state < JOB_DONE)
            log_warn("cannot resume job %" PRId64 ": %s", (int64_t)job->id, err.text);
        job_free(job);
        return NULL;
    }

    error_format(&job->problem, "%s", problem);
    pace_set(&job->pace, job->spec.rate_per_s);
    if (state == JOB_DONE || state == JOB_CANCELLED) {
        job->state = (enum job_state)state;
    } else if (json_integer_value(json_object_get(saved, "generation")) <
               dead_generation(instance->db)) {
        error_format(&job->problem, "the dead letters were indexed anew; start the job again");
        finish(job, JOB_CANCELLED);
    } else {
        start_pass(job);
    }
    return job;
}

void job_free(void *pointer)
{
    struct job *job = pointer;
    give_up_undecided(job);
    task_stop(&job->run);
    dead_count_clear(&job->count);
    outgoing_clear(&job->outgoing);
    json_decref(job->saved);
    g_free(job);
}

int64_t job_id(const struct job *job)
{
    return job->id;
}

int64_t job_mark(const struct job *job)
{
    return job->mark;
}

bool job_is_over(const struct job *job)
{
    return job->state >= JOB_DONE && job->letters == 0;
}

void job_cancel(struct job *job)
{
    if (job->state < JOB_DONE)
        finish(job, JOB_CANCELLED);
    task_soon(&job->run);
}

static json_t *estimate_ms(const struct job *job, json_int_t done)
{
    double left = (double)(job->total - done - job->skipped - job->failed);
    double taken = (double)(done + job->failed - job->began_with);
    double elapsed_ms = (double)(clock_steady_ms() - job->began_ms);
    if (job->state != JOB_RUNNING || (taken == 0 && job->spec.rate_per_s == 0))
        return json_null();
    double each_ms = MAX(job->pace.interval_us / 1000, taken > 0 ? elapsed_ms / taken : 0);
    return json_integer((json_int_t)(MAX(left, 0) * each_ms));
}

json_t *job_describe(const struct job *job)
{
    json_int_t done = done_count(job);
    json_t *filter = json_object_get(json_object_get(job->saved, "spec"), "filter");
    return json_pack(
        "{s:I, s:s, s:o, s:s?, s:o?, s:s, s:s, s:I, s:I, s:I, s:I, s:s?, s:I, s:o?, s:o}", "id",
        job->id, "action", job->spec.is_replay ? "replay" : "discard", "filter",
        filter ? json_incref(filter) : json_object(), "target", job->spec.target, "rate_per_s",
        job->spec.rate_per_s > 0 ? json_real(job->spec.rate_per_s) : NULL, "by", job->by, "state",
        state_names[job->state], "total", job->total, "done", done, "skipped", job->skipped,
        "failed", job->failed, "problem", *job->problem.text ? job->problem.text : NULL,
        "created_at_ms", job->created_at_ms, "finished_at_ms",
        job->finished_at_ms ? json_integer(job->finished_at_ms) : NULL, "eta_ms",
        estimate_ms(job, done));
}
