#include "dead/jobs.h"

#include "dead/job.h"
#include "store/dead.h"
#include "store/job_rows.h"

/* A snapshot's id is its time, with some random digits so that it is no other instance's. */
enum { SNAPSHOT_IDS_PER_MS = 1000 };

struct jobs {
    struct claims *claims;
    struct instance *instance;
    GPtrArray *all; /* Oldest first. */
};

struct jobs *jobs_new(struct claims *claims)
{
    struct jobs *jobs = g_new(struct jobs, 1);
    *jobs = (struct jobs){ claims, claims->instance, g_ptr_array_new_with_free_func(job_free) };
    json_auto_t *saved = job_rows_list(jobs->instance->db);
    for (size_t i = 0; i < json_array_size(saved); i++) {
        struct job *job = job_open(claims, json_array_get(saved, i));
        if (job)
            g_ptr_array_add(jobs->all, job);
    }
    return jobs;
}

void jobs_free(struct jobs *jobs)
{
    g_ptr_array_unref(jobs->all);
    g_free(jobs);
}

int jobs_find_snapshot(struct jobs *jobs, const json_t *body, struct snapshot *snapshot,
                       struct error *err)
{
    struct db *db = jobs->instance->db;
    const json_t *named = json_object_get(body, "snapshot");
    int64_t id = json_integer_value(named);
    *snapshot = json_is_integer(named)
                    ? (struct snapshot){ id, id / SNAPSHOT_IDS_PER_MS, job_rows_snapshot(db, id) }
                    : (struct snapshot){ 0, instance_now_ms(jobs->instance), dead_last_serial(db) };
    if (snapshot->last_serial < 0)
        return FAIL(err, "snapshot must be from a dry run on this instance; count again");
    return 0;
}

void jobs_keep_snapshot(struct jobs *jobs, struct snapshot *snapshot)
{
    if (snapshot->id != 0)
        return;
    snapshot->id = snapshot->at_ms * SNAPSHOT_IDS_PER_MS + random_id() % SNAPSHOT_IDS_PER_MS;
    job_rows_put_snapshot(jobs->instance->db, snapshot->id, snapshot->last_serial);
}

static struct job *find(const struct jobs *jobs, int64_t id)
{
    for (guint i = 0; i < jobs->all->len; i++) {
        if (job_id(jobs->all->pdata[i]) == id)
            return jobs->all->pdata[i];
    }
    return NULL;
}

bool jobs_are_full(const struct jobs *jobs)
{
    int running = 0;
    for (guint i = 0; i < jobs->all->len; i++)
        running += !job_is_over(jobs->all->pdata[i]);
    return running >= JOBS_RUNNING_MAX;
}

bool jobs_is_running(const struct jobs *jobs, int64_t id)
{
    const struct job *job = find(jobs, id);
    return job && !job_is_over(job);
}

static void forget_oldest(struct jobs *jobs)
{
    for (guint i = 0; i < jobs->all->len; i++) {
        if (job_is_over(jobs->all->pdata[i])) {
            job_rows_remove(jobs->instance->db, job_id(jobs->all->pdata[i]));
            g_ptr_array_remove_index(jobs->all, i);
            return;
        }
    }
}

int64_t jobs_start(struct jobs *jobs, json_t *body, const struct snapshot *snapshot, const char *by)
{
    struct db *db = jobs->instance->db;
    int64_t id = job_rows_next_id(db);
    if (jobs->all->len >= JOBS_KEPT_MAX)
        forget_oldest(jobs);

    json_auto_t *saved = json_pack(
        "{s:I, s:O, s:s, s:I, s:I, s:I, s:I, s:I}", "id", (json_int_t)id, "spec", body, "by", by,
        "created_at_ms", (json_int_t)instance_now_ms(jobs->instance), "counted_at_ms",
        (json_int_t)snapshot->at_ms, "last_serial", (json_int_t)snapshot->last_serial, "generation",
        (json_int_t)dead_generation(db), "mark", (json_int_t)random_id());
    job_rows_put(db, id, saved);
    struct job *job =
        instance_check_store(jobs->instance) == 0 ? job_open(jobs->claims, saved) : NULL;
    if (job)
        g_ptr_array_add(jobs->all, job);
    return job ? id : 0;
}

void jobs_cancel(struct jobs *jobs, int64_t id)
{
    struct job *job = find(jobs, id);
    if (job)
        job_cancel(job);
}

json_t *jobs_describe(const struct jobs *jobs, int64_t id)
{
    const struct job *job = find(jobs, id);
    return job ? job_describe(job) : NULL;
}

json_t *jobs_describe_all(const struct jobs *jobs)
{
    json_t *items = json_array();
    for (guint i = jobs->all->len; i-- > 0;)
        json_array_append_new(items, job_describe(jobs->all->pdata[i]));
    return items;
}

void jobs_count_decision(struct jobs *jobs, const json_t *value)
{
    int64_t mark = json_integer_value(json_object_get(value, "job"));
    for (guint i = jobs->all->len; i-- > 0;) {
        if (job_mark(jobs->all->pdata[i]) == mark)
            job_rows_count_done(jobs->instance->db, job_id(jobs->all->pdata[i]));
    }
}
