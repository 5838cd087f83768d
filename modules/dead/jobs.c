#include "dead/jobs.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/dead.h"
#include "store/job_rows.h"

struct jobs *jobs_new(struct instance *instance, bool (*is_fetching)(void *context), void *context)
{
    struct jobs *jobs = g_new(struct jobs, 1);
    *jobs = (struct jobs){ { instance, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             is_fetching, context },
                           g_ptr_array_new_with_free_func(job_free) };
    json_auto_t *saved = job_rows_list(instance->db);
    for (size_t i = 0; i < json_array_size(saved); i++) {
        struct job *job = job_open(&jobs->shared, json_array_get(saved, i));
        if (job)
            g_ptr_array_add(jobs->all, job);
    }
    return jobs;
}

void jobs_free(struct jobs *jobs)
{
    if (!jobs)
        return;
    g_ptr_array_unref(jobs->all);
    g_hash_table_unref(jobs->shared.claims);
    g_free(jobs);
}

bool jobs_are_idle(const struct jobs *jobs)
{
    return g_hash_table_size(jobs->shared.claims) == 0;
}

bool jobs_are_full(const struct jobs *jobs)
{
    int running = 0;
    for (guint i = 0; i < jobs->all->len; i++)
        running += !job_is_over(jobs->all->pdata[i]);
    return running >= JOBS_RUNNING_MAX;
}

static void forget_oldest(struct jobs *jobs)
{
    for (guint i = 0; i < jobs->all->len; i++) {
        if (job_is_over(jobs->all->pdata[i])) {
            job_rows_remove(jobs->shared.instance->db, job_id(jobs->all->pdata[i]));
            g_ptr_array_remove_index(jobs->all, i);
            return;
        }
    }
}

struct job *jobs_start(struct jobs *jobs, json_t *order, const char *by)
{
    struct db *db = jobs->shared.instance->db;
    int64_t id = job_rows_next_id(db);
    if (jobs->all->len >= JOBS_KEPT_MAX)
        forget_oldest(jobs);

    const json_t *snapshot = json_object_get(order, "snapshot");
    int64_t last_serial = dead_totals(db).last_serial;
    json_object_set_new(
        order, "snapshot",
        json_integer(snapshot ? MIN(json_integer_value(snapshot), last_serial) : last_serial));
    json_auto_t *saved =
        json_pack("{s:I, s:O, s:s, s:I, s:I}", "id", (json_int_t)id, "order", order, "by", by,
                  "created_at_ms", (json_int_t)instance_now_ms(jobs->shared.instance), "generation",
                  (json_int_t)dead_generation(db));
    job_rows_put(db, id, saved);
    struct job *job =
        instance_check_store(jobs->shared.instance) == 0 ? job_open(&jobs->shared, saved) : NULL;
    if (job)
        g_ptr_array_add(jobs->all, job);
    return job;
}

const GPtrArray *jobs_all(const struct jobs *jobs)
{
    return jobs->all;
}
