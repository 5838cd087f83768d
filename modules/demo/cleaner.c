#include "demo/cleaner.h"

#include "dead/dead_letters.h"
#include "store/dead.h"

#define CLEANER_NAME "demo"

/* When the dead letter at this rank died, or the last one that a slice of time reaches. */
static int64_t time_at(struct db *db, int64_t rank)
{
    const struct filter any = { .reason = -1, .until_ms = INT64_MAX };
    struct dead_scan scan = { .filter = &any, .last_serial = INT64_MAX };
    int64_t seq = 0;
    dead_scan_start(&scan, db);
    for (; rank > 0 && dead_scan_next(&scan); rank--)
        seq = scan.letter.seq;
    dead_scan_end(&scan);
    return dead_time_ms(seq);
}

static bool is_cleaning(const struct jobs *jobs)
{
    json_auto_t *all = jobs_describe_all(jobs);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *job = json_array_get(all, i);
        if (json_is_null(json_object_get(job, "finished_at_ms")) &&
            slice_is(json_slice(json_object_get(job, "by")), CLEANER_NAME))
            return true;
    }
    return false;
}

static void on_ordered(void *context, const char *problem)
{
}

void cleaner_run(struct node *node)
{
    struct instance *instance = &node->instance;
    struct jobs *jobs = dead_letters_jobs(node->dead_letters);
    int64_t count = dead_totals(instance->db).count;
    bool is_due = count > CLEANER_DEAD_LETTERS_MAX && !is_cleaning(jobs);
    if (instance_check_store(instance) != 0 || !is_due)
        return;

    g_autofree char *until =
        units_format_time(time_at(instance->db, count - CLEANER_DEAD_LETTERS_MAX / 2) + 1);
    json_auto_t *body = json_pack("{s:s, s:{s:s}}", "action", "discard", "filter", "until", until);
    json_auto_t *now = jobs_find_snapshot(jobs, body, &(struct error){ "" });
    if (instance_check_store(instance) == 0)
        jobs_start(jobs, body, now, CLEANER_NAME, on_ordered, NULL);
}
