#include "demo/cleaner.h"

#include "dead/dead_letters.h"
#include "store/dead.h"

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

void cleaner_run(struct node *node, int64_t *job)
{
    struct instance *instance = &node->instance;
    struct jobs *jobs = dead_letters_jobs(node->dead_letters);
    int64_t count = dead_totals(instance->db).count;
    if (instance_check_store(instance) != 0 || count <= CLEANER_DEAD_LETTERS_MAX ||
        jobs_are_full(jobs) || jobs_is_running(jobs, *job))
        return;

    g_autofree char *until =
        units_format_time(time_at(instance->db, count - CLEANER_DEAD_LETTERS_MAX / 2) + 1);
    json_auto_t *body = json_pack("{s:s, s:{s:s}}", "action", "discard", "filter", "until", until);
    struct snapshot now;
    if (jobs_find_snapshot(jobs, body, &now, &(struct error){ "" }) == 0)
        *job = jobs_start(jobs, body, &now, "demo");
}
