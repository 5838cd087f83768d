/* Bulk actions on dead letters. */
#include "http/api.h"
#include "http/team.h"
#include "io/admin.h"

/* How long a cancellation waits for what is on its way. */
enum { SETTLE_MS = 2000, POLL_MS = 10 };

struct job_request {
    struct job_spec spec;
    json_t *snapshot;
    struct job_about about;
    int64_t mark;

    /* Of a dry run. */
    struct dead_query *query;
    int64_t count, snapshot_id;

    /* Of a cancellation. */
    int64_t deadline_ms;
    struct task settle;
};

static struct jobs *jobs_of(const struct request *request)
{
    return dead_letters_jobs(request->node->dead_letters);
}

/* NULL for another team's too. */
static json_t *describe(const struct request *request, int64_t mark)
{
    json_auto_t *job = jobs_describe(jobs_of(request), mark);
    return team_has_job(&request->caller, job) ? json_incref(job) : NULL;
}

static void clear_job_request(void *state)
{
    struct job_request *asked = state;
    if (asked->deadline_ms != 0)
        task_stop(&asked->settle);
    dead_query_free(asked->query);
    job_about_clear(&asked->about);
    json_decref(asked->snapshot);
}

static void on_counted(void *context, const char *problem)
{
    struct request *request = context;
    const struct job_request *asked = request->state;
    g_autofree char *note =
        asked->count == 0 ? job_explain_absence(request->instance->db, &asked->spec.filter) : NULL;
    if (api_check_store(request) != 0)
        return;
    if (problem)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "cannot keep what was counted on %s: %s; try again",
                     request->instance->config->state_topic, problem);
    else
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:I, s:O?, s:I, s:o?}", "matched", JSON_IN(asked->count), "about",
                                asked->about.words, "snapshot", JSON_IN(asked->snapshot_id), "note",
                                note ? json_text(slice_of(note)) : NULL));
}

static void step_dry_run(struct request *request)
{
    struct job_request *asked = request->state;
    asked->count = dead_query_count(asked->query);
    if (api_check_store(request) != 0)
        return;
    if (asked->count < 0)
        api_continue_query(request, asked->query, step_dry_run);
    else if (asked->snapshot_id != 0)
        on_counted(request, NULL);
    else
        asked->snapshot_id = snapshot_keep(request->instance, asked->snapshot,
                                           json_object_get(request->body, "filter"), asked->count,
                                           request->who, on_counted, request);
}

/* Answers with the job, or that there is none. An action is logged without the filter's values,
 * which may hold a key or part of a payload. */
static void reply_job(struct request *request, unsigned status, int64_t mark, const char *action)
{
    json_auto_t *job = describe(request, mark);
    if (api_check_store(request) != 0 || (!job && api_need_all_read(request) != 0))
        return;
    if (!job) {
        request_fail(request, MHD_HTTP_NOT_FOUND, "there is no job %.30s; the latest %d are kept",
                     request->argument, JOBS_KEPT_MAX);
        return;
    }
    if (action) {
        json_t *names = json_array(), *value = NULL;
        const char *name = NULL;
        json_object_foreach (json_object_get(job, "filter"), name, value)
            json_array_append_new(names, json_string(name));
        api_log_action(request, action,
                       json_pack("{s:O, s:o, s:O}", "job", json_object_get(job, "id"),
                                 "filtered_by", names, "target", json_object_get(job, "target")));
    }
    request_reply(request, status, json_incref(job));
}

/* The job runs, whether or not it could be named. */
static void on_named(void *context, const char *ignored)
{
    struct request *request = context;
    const struct job_request *asked = request->state;
    reply_job(request, MHD_HTTP_ACCEPTED, asked->mark,
              asked->spec.is_replay ? "replay" : "discard");
}

static void on_started(void *context, const char *problem)
{
    struct request *request = context;
    const struct job_request *asked = request->state;
    if (problem)
        api_fail_decision(request, problem);
    else if (asked->about.words)
        jobs_name(jobs_of(request), asked->mark, asked->about.words, request->who, on_named,
                  request);
    else
        on_named(request, NULL);
}

static void count_or_start(struct request *request)
{
    struct job_request *asked = request->state;
    struct jobs *jobs = jobs_of(request);
    bool has_words = job_about_step(&asked->about, request->instance, &asked->spec.filter);
    bool is_full = !asked->spec.is_dry_run && jobs_count_running(jobs) >= JOBS_RUNNING_MAX;
    if (api_check_store(request) != 0)
        return;
    if (!has_words)
        request_step(request, count_or_start);
    else if (asked->spec.is_dry_run)
        step_dry_run(request);
    else if (is_full)
        request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                     "%d jobs are running; wait for one, or cancel one", JOBS_RUNNING_MAX);
    else
        asked->mark =
            jobs_start(jobs, request->body, asked->snapshot, request->who, on_started, request);
}

static void on_target_described(void *context, const struct admin_answer *answer)
{
    struct request *request = context;
    const char *target = ((struct job_request *)request->state)->spec.target;
    if (answer->result == ADMIN_NO_TOPIC)
        request_fail(request, MHD_HTTP_BAD_REQUEST,
                     "the topic %s does not exist, so nothing was replayed", target);
    else if (answer->result == ADMIN_FAILED)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "cannot tell whether the topic %s exists: %s; try again", target,
                     answer->problem);
    else
        count_or_start(request);
}

static void start_job(struct request *request)
{
    struct instance *instance = request->instance;
    struct job_request *asked = request_keep(request, sizeof *asked, clear_job_request);
    struct error err;
    if (api_allow_parameters(request, NULL) != 0 || api_need_broker(request) != 0 ||
        api_need_all_read(request) != 0)
        return;
    asked->snapshot = jobs_find_snapshot(jobs_of(request), request->body, &err);
    asked->snapshot_id = json_integer_value(json_object_get(request->body, "snapshot"));
    if (api_check_store(request) != 0)
        return;
    if (!asked->snapshot || job_spec_parse(&asked->spec, request->body, instance->config,
                                           snapshot_at_ms(asked->snapshot), &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    if (asked->spec.is_dry_run && asked->snapshot_id != 0 &&
        !jobs_have_indexed(jobs_of(request), asked->snapshot)) {
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "this instance has not yet read all that the snapshot covers; try again");
        return;
    }
    if (asked->spec.is_dry_run)
        asked->query = dead_query_within(instance, &asked->spec.filter,
                                         asked->snapshot_id != 0 ? asked->snapshot : NULL);
    if (asked->spec.target)
        admin_describe(instance->admin, asked->spec.target, on_target_described, request);
    else
        count_or_start(request);
}

static void list_jobs(struct request *request)
{
    if (api_allow_nothing(request) != 0 || api_need_all_read(request) != 0)
        return;
    json_auto_t *items = jobs_describe_all(jobs_of(request));
    for (size_t i = json_array_size(items); i-- > 0;) {
        if (!team_has_job(&request->caller, json_array_get(items, i)))
            json_array_remove(items, i);
    }
    if (api_check_store(request) == 0)
        request_reply(request, MHD_HTTP_OK, json_pack("{s:O}", "items", items));
}

static int64_t mark_of(const struct request *request)
{
    int64_t id = 0;
    g_ascii_string_to_signed(request->argument, 10, 1, INT64_MAX, &id, NULL);
    return jobs_find(jobs_of(request), id);
}

static void get_job(struct request *request)
{
    if (api_allow_nothing(request) == 0 && api_need_decisions(request) == 0)
        reply_job(request, MHD_HTTP_OK, mark_of(request), NULL);
}

static void await_settling(void *context)
{
    struct request *request = context;
    struct job_request *asked = request->state;
    json_auto_t *job = describe(request, asked->mark);
    if (api_check_store(request) != 0)
        return;
    if (json_integer_value(json_object_get(job, "on_way")) > 0 &&
        clock_steady_ms() < asked->deadline_ms)
        task_after(&asked->settle, POLL_MS);
    else
        reply_job(request, MHD_HTTP_OK, asked->mark, "cancel job");
}

static void on_cancelled(void *context, const char *problem)
{
    struct request *request = context;
    struct job_request *asked = request->state;
    if (problem) {
        api_fail_decision(request, problem);
        return;
    }
    asked->deadline_ms = clock_steady_ms() + SETTLE_MS;
    task_init(&asked->settle, await_settling, request);
    task_soon(&asked->settle);
}

static void cancel_job(struct request *request)
{
    struct job_request *asked = request_keep(request, sizeof *asked, clear_job_request);
    if (api_allow_nothing(request) != 0 || api_need_broker(request) != 0)
        return;
    asked->mark = mark_of(request);
    json_auto_t *job = describe(request, asked->mark);
    if (json_is_null(json_object_get(job, "finished_at_ms")))
        jobs_cancel(jobs_of(request), asked->mark, request->who, on_cancelled, request);
    else
        reply_job(request, MHD_HTTP_OK, asked->mark, NULL);
}

const struct endpoint job_routes[] = {
    { "GET", API "/jobs", ROLE_READ, list_jobs },
    { "POST", API "/jobs", ROLE_ADMIN, start_job },
    { "GET", API "/jobs/*", ROLE_READ, get_job },
    { "POST", API "/jobs/*/cancel", ROLE_ADMIN, cancel_job },
    { NULL },
};
