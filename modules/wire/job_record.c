#include "wire/job_record.h"

#include <inttypes.h>

#include "base/units.h"

static const char *const suffixes[] = { [JOB_ORDER] = "", "/progress", "/cancel", "/about" };

char *job_record_name(int64_t mark, enum job_part part)
{
    return g_strdup_printf("%" PRId64 "%s", mark, suffixes[part]);
}

int64_t job_record_mark(const char *name)
{
    return MAX(g_ascii_strtoll(name, NULL, 10), 0);
}

static int64_t integer_in(const json_t *object, const char *name)
{
    return CLAMP(json_integer_value(json_object_get(object, name)), 0, INT64_MAX / 8);
}

int64_t job_record_id(const struct job_record *job)
{
    return decision_position(job->order) + 1;
}

static int compare_ages(const void *first, const void *second)
{
    const struct job_record *a = first, *b = second;
    int64_t x = job_record_id(a), y = job_record_id(b);
    return x != y ? (x > y) - (x < y) : (a->mark > b->mark) - (a->mark < b->mark);
}

static json_t *part_in(const json_t *decisions, int64_t mark, enum job_part part)
{
    g_autofree char *name = job_record_name(mark, part);
    return json_object_get(decisions, name);
}

GArray *job_records_in(json_t *decisions)
{
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(struct job_record));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (decisions, name, value) {
        int64_t mark = job_record_mark(name);
        const struct job_record job = { mark, value, part_in(decisions, mark, JOB_PROGRESS),
                                        part_in(decisions, mark, JOB_CANCEL),
                                        part_in(decisions, mark, JOB_ABOUT) };
        if (mark > 0 && part_in(decisions, mark, JOB_ORDER) == value)
            g_array_append_val(jobs, job);
    }
    g_array_sort(jobs, compare_ages);
    return jobs;
}

bool job_record_is_final(const struct job_record *job)
{
    return integer_in(job->progress, "finished_at_ms") > 0;
}

bool job_record_has_ended(const struct job_record *job)
{
    return job->cancel || job_record_is_final(job);
}

static const char *state_of(const struct job_record *job)
{
    struct slice told = json_slice(json_object_get(job->progress, "state"));
    if (slice_is(told, "done"))
        return "done";
    return job_record_has_ended(job)   ? "cancelled"
           : slice_is(told, "running") ? "running"
                                       : "counting";
}

/* At its rate, or at the speed that it has had since it last counted if that is lower. */
static json_t *estimate_ms(const json_t *progress, int64_t done, double rate_per_s, int64_t now_ms)
{
    int64_t failed = integer_in(progress, "failed");
    int64_t left = integer_in(progress, "total") - done - integer_in(progress, "skipped") - failed;
    int64_t taken = done + failed - integer_in(progress, "began_with");
    if (json_object_get(progress, "waits_for") || (taken <= 0 && rate_per_s == 0))
        return NULL;
    double elapsed_ms = (double)(now_ms - integer_in(progress, "began_at_ms"));
    double each_ms =
        MAX(rate_per_s > 0 ? 1000 / rate_per_s : 0, taken > 0 ? elapsed_ms / (double)taken : 0);
    return json_integer((json_int_t)CLAMP((double)left * each_ms, 0, 1e15));
}

static json_t *problem_of(const struct job_record *job)
{
    const char *paused = json_string_value(json_object_get(job->progress, "waits_for"));
    const char *problem = json_string_value(json_object_get(job->progress, "problem"));
    if (paused && !job_record_has_ended(job))
        return json_sprintf("it waits until %s is resumed", paused);
    return problem && *problem ? json_string(problem) : NULL;
}

json_t *job_record_describe(const struct job_record *job, int64_t done, int64_t on_way,
                            int64_t now_ms)
{
    const json_t *spec = json_object_get(job->order, "spec"), *progress = job->progress;
    json_t *filter = json_object_get(spec, "filter");
    const char *rate = json_string_value(json_object_get(spec, "rate")), *state = state_of(job);
    double rate_per_s = 0;
    if (rate && units_parse_rate(rate, &rate_per_s, &(struct error){ "" }) != 0)
        rate_per_s = 0;
    int64_t total = MAX(integer_in(progress, "total"), integer_in(job->order, "counted"));
    bool is_final = job_record_is_final(job);
    done = is_final ? integer_in(progress, "done") : MIN(done, total);
    int64_t ended_ms =
        is_final ? integer_in(progress, "finished_at_ms") : integer_in(job->cancel, "at_ms");
    return json_pack(
        "{s:I, s:s, s:o, s:O?, s:s?, s:o?, s:O, s:s, s:I, s:I, s:I, s:I, s:I, s:o?, s:I, s:o?, "
        "s:o?}",
        "id", JSON_IN(job_record_id(job)), "action",
        slice_data(json_slice(json_object_get(spec, "action"))), "filter",
        filter ? json_incref(filter) : json_object(), "about", json_object_get(job->about, "about"),
        "target", json_string_value(json_object_get(spec, "target")), "rate_per_s",
        rate_per_s > 0 ? json_real(rate_per_s) : NULL, "by", json_object_get(job->order, "by"),
        "state", state, "total", JSON_IN(total), "done", JSON_IN(done), "on_way",
        JSON_IN(is_final ? 0 : on_way), "skipped", JSON_IN(integer_in(progress, "skipped")),
        "failed", JSON_IN(integer_in(progress, "failed")), "problem", problem_of(job),
        "created_at_ms", JSON_IN(integer_in(job->order, "at_ms")), "finished_at_ms",
        ended_ms > 0 ? json_integer(ended_ms) : NULL, "eta_ms",
        g_str_equal(state, "running") ? estimate_ms(progress, done, rate_per_s, now_ms) : NULL);
}
