/* Bulk actions on dead letters. */
#include "http/api.h"
#include "io/admin.h"

struct job_request {
    struct job_spec spec;
    struct snapshot snapshot;
    struct dead_query *query; /* Of a dry run. */
};

static struct jobs *jobs_of(const struct request *request)
{
    return dead_letters_jobs(request->node->dead_letters);
}

static void clear_job_request(void *state)
{
    dead_query_free(((struct job_request *)state)->query);
}

static void step_dry_run(struct request *request)
{
    struct job_request *asked = request->state;
    int64_t count = dead_query_count(asked->query);
    if (count >= 0)
        jobs_keep_snapshot(jobs_of(request), &asked->snapshot);
    if (api_check_store(request) != 0)
        return;
    if (count >= 0)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:I, s:I}", "matched", (json_int_t)count, "snapshot",
                                (json_int_t)asked->snapshot.id));
    else
        api_continue_query(request, asked->query, step_dry_run);
}

/* Answers with the job, or that there is none. An action is logged without the filter's values,
 * which may hold a key or part of a payload. */
static void reply_job(struct request *request, unsigned status, int64_t id, const char *action)
{
    json_t *job = jobs_describe(jobs_of(request), id);
    if (!job) {
        request_fail(request, MHD_HTTP_NOT_FOUND,
                     "this instance has no job %.30s; a job stays on the instance that began it",
                     request->argument);
        return;
    }
    if (action) {
        json_t *names = json_array(), *value = NULL;
        const char *name = NULL;
        json_object_foreach (json_object_get(job, "filter"), name, value)
            json_array_append_new(names, json_string(name));
        api_log_action(request, action,
                       json_pack("{s:I, s:o, s:O}", "job", (json_int_t)id, "filtered_by", names,
                                 "target", json_object_get(job, "target")));
    }
    if (api_check_store(request) == 0)
        request_reply(request, status, json_incref(job));
    json_decref(job);
}

static void count_or_start(struct request *request)
{
    struct job_request *asked = request->state;
    struct jobs *jobs = jobs_of(request);
    int64_t id = 0;
    if (asked->spec.is_dry_run) {
        asked->query =
            dead_query_up_to(request->instance, &asked->spec.filter, asked->snapshot.last_serial);
        step_dry_run(request);
    } else if (jobs_are_full(jobs)) {
        request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                     "%d jobs are running; wait for one, or cancel one", JOBS_RUNNING_MAX);
    } else if ((id = jobs_start(jobs, request->body, &asked->snapshot, request->who)) == 0) {
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the store cannot save the job, so it has not started; the log says why");
    } else {
        reply_job(request, MHD_HTTP_ACCEPTED, id, asked->spec.is_replay ? "replay" : "discard");
    }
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
    if (api_allow_parameters(request, NULL) != 0 || api_need_decisions(request) != 0)
        return;
    int rc = jobs_find_snapshot(jobs_of(request), request->body, &asked->snapshot, &err);
    if (api_check_store(request) != 0)
        return;
    if (rc != 0 || job_spec_parse(&asked->spec, request->body, instance->config,
                                  asked->snapshot.at_ms, &err) != 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    else if (asked->spec.target)
        admin_describe(instance->admin, asked->spec.target, on_target_described, request);
    else
        count_or_start(request);
}

static void list_jobs(struct request *request)
{
    if (api_allow_nothing(request) != 0)
        return;
    json_auto_t *items = jobs_describe_all(jobs_of(request));
    if (api_check_store(request) == 0)
        request_reply(request, MHD_HTTP_OK, json_pack("{s:O}", "items", items));
}

static int64_t id_of(const struct request *request)
{
    int64_t id = 0;
    g_ascii_string_to_signed(request->argument, 10, 1, INT64_MAX, &id, NULL);
    return id;
}

static void get_job(struct request *request)
{
    if (api_allow_nothing(request) == 0)
        reply_job(request, MHD_HTTP_OK, id_of(request), NULL);
}

static void cancel_job(struct request *request)
{
    if (api_allow_nothing(request) != 0)
        return;
    jobs_cancel(jobs_of(request), id_of(request));
    reply_job(request, MHD_HTTP_OK, id_of(request), "cancel job");
}

const struct endpoint job_routes[] = {
    { "GET", API "/jobs", ROLE_READ, list_jobs },
    { "POST", API "/jobs", ROLE_ADMIN, start_job },
    { "GET", API "/jobs/*", ROLE_READ, get_job },
    { "POST", API "/jobs/*/cancel", ROLE_ADMIN, cancel_job },
    { NULL },
};
