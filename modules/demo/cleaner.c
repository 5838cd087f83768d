#include "demo/cleaner.h"

#include "dead/dead_letters.h"
#include "dead/jobs.h"
#include "store/dead.h"

static bool is_running(const struct jobs *jobs, int64_t id)
{
    const GPtrArray *all = jobs_all(jobs);
    for (guint i = 0; i < all->len; i++) {
        if (job_id(all->pdata[i]) == id)
            return !job_is_over(all->pdata[i]);
    }
    return false;
}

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

void cleaner_run(struct instance *instance, int64_t *job)
{
    int64_t count = dead_totals(instance->db).count;
    if (instance_check_store(instance) != 0 || count <= CLEANER_DEAD_LETTERS_MAX ||
        jobs_are_full(dead_letters_jobs(instance->dead_letters)) ||
        is_running(dead_letters_jobs(instance->dead_letters), *job))
        return;

    g_autofree char *until =
        units_format_time(time_at(instance->db, count - CLEANER_DEAD_LETTERS_MAX / 2) + 1);
    json_auto_t *order = json_pack("{s:s, s:{s:s}}", "action", "discard", "filter", "until", until);
    const struct job *started =
        jobs_start(dead_letters_jobs(instance->dead_letters), order, "demo");
    if (started)
        *job = job_id(started);
}
