/* Bulk actions on dead letters. */
#include "dead/count.h"
#include "dead/dead_letters.h"
#include "dead/jobs.h"
#include "http/api.h"

struct dry_run {
    struct job_spec order;
    struct census census;
};

static void clear_dry_run(void *state)
{
    census_clear(&((struct dry_run *)state)->census);
}

static void step_dry_run(struct request *request)
{
    struct census *census = &((struct dry_run *)request->state)->census;
    bool is_complete = census_step(census, request->instance->db);
    if (api_check_store(request) != 0)
        return;
    if (is_complete)
        request_reply(request, MHD_HTTP_OK,
                      json_pack("{s:I, s:I}", "matched", (json_int_t)census->total, "snapshot",
                                (json_int_t)census->scan.last_serial));
    else
        request_step(request, step_dry_run);
}

static void start_dry_run(struct request *request, const struct job_spec *order)
{
    struct dry_run *run = request_keep(request, sizeof *run, clear_dry_run);
    int64_t last_serial = dead_totals(request->instance->db).last_serial;
    run->order = *order;
    census_init(&run->census, &run->order.filter,
                order->snapshot < 0 ? last_serial : MIN(order->snapshot, last_serial));
    step_dry_run(request);
}

/* Without the filter's values, which may hold a key or part of a payload. */
static void log_job(const struct request *request, const char *action, const struct job *job)
{
    json_auto_t *described = job_describe(job);
    json_t *names = json_array(), *value = NULL;
    const char *name = NULL;
    json_object_foreach (json_object_get(described, "filter"), name, value)
        json_array_append_new(names, json_string(name));
    api_log_action(request, action,
                   json_pack("{s:I, s:o, s:O}", "job", (json_int_t)job_id(job), "filtered_by",
                             names, "target", json_object_get(described, "target")));
}

static void start_job(struct request *request)
{
    struct instance *instance = request->instance;
    struct job_spec order;
    struct error err;
    if (api_allow_parameters(request, NULL) != 0 || api_need_decisions(request) != 0)
        return;
    if (job_spec_parse(&order, request->body, instance->config, instance_now_ms(request->instance),
                       &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    if (order.is_dry_run) {
        start_dry_run(request, &order);
        return;
    }
    if (jobs_are_full(dead_letters_jobs(instance->dead_letters))) {
        request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                     "%d jobs are running; wait for one, or cancel one", JOBS_RUNNING_MAX);
        return;
    }

    struct job *job =
        jobs_start(dead_letters_jobs(instance->dead_letters), request->body, request->who);
    if (!job) {
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the store cannot save the job, so it has not started; the log says why");
        return;
    }
    log_job(request, order.is_replay ? "replay" : "discard", job);
    request_reply(request, MHD_HTTP_ACCEPTED, job_describe(job));
}

static void list_jobs(struct request *request)
{
    if (api_allow_nothing(request) != 0)
        return;
    const GPtrArray *all = jobs_all(dead_letters_jobs(request->instance->dead_letters));
    json_t *items = json_array();
    for (guint i = all->len; i-- > 0;)
        json_array_append_new(items, job_describe(all->pdata[i]));
    request_reply(request, MHD_HTTP_OK, json_pack("{s:o}", "items", items));
}

/* Answers the request if it returns NULL. */
static struct job *find_job(struct request *request)
{
    if (api_allow_nothing(request) != 0)
        return NULL;
    const GPtrArray *all = jobs_all(dead_letters_jobs(request->instance->dead_letters));
    int64_t id = 0;
    g_ascii_string_to_signed(request->argument, 10, 1, INT64_MAX, &id, NULL);
    for (guint i = 0; i < all->len; i++) {
        if (job_id(all->pdata[i]) == id)
            return all->pdata[i];
    }
    request_fail(request, MHD_HTTP_NOT_FOUND,
                 "this instance has no job %.30s; a job stays on the instance that began it",
                 request->argument);
    return NULL;
}

static void get_job(struct request *request)
{
    const struct job *job = find_job(request);
    if (job)
        request_reply(request, MHD_HTTP_OK, job_describe(job));
}

static void cancel_job(struct request *request)
{
    struct job *job = find_job(request);
    if (!job)
        return;
    job_cancel(job);
    log_job(request, "cancel job", job);
    request_reply(request, MHD_HTTP_OK, job_describe(job));
}

const struct route job_routes[] = {
    { "GET", API "/jobs", ROLE_READ, list_jobs },
    { "POST", API "/jobs", ROLE_ADMIN, start_job },
    { "GET", API "/jobs/*", ROLE_READ, get_job },
    { "POST", API "/jobs/*/cancel", ROLE_ADMIN, cancel_job },
    { NULL },
};
