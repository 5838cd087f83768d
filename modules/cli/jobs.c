/* `retryd jobs`: the replays and discards. */
#include "base/units.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"
#include "cli/watch.h"

static void decorate(json_t *job)
{
    g_autofree char *about = selection_describe(json_object_get(job, "about"));
    g_autoptr(GString) what = g_string_new(about);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(job, "filter"), name, value) {
        if (!about || !g_strv_contains((const char *[]){ "cause", "id", "ref", NULL }, name))
            g_string_append_printf(what, "%s%s=%s", what->len ? " " : "", name,
                                   slice_data(json_slice(value)));
    }
    if (what->len == 0)
        g_string_append(what, "all");
    if (*reply_text(job, "target"))
        g_string_append_printf(what, " to %s", reply_text(job, "target"));
    if (json_is_number(json_object_get(job, "rate_per_s")))
        g_string_append_printf(what, " at %g/s",
                               json_number_value(json_object_get(job, "rate_per_s")));
    if (*reply_text(job, "problem"))
        g_string_append_printf(what, ": %s", reply_text(job, "problem"));
    json_object_set_new(job, "what", json_string(what->str));
    if (json_is_integer(json_object_get(job, "eta_ms")))
        json_object_set_new(job, "left",
                            json_string(screen_span(reply_integer(job, "eta_ms")).text));
}

static int list(struct invocation *call)
{
    static const struct column columns[] = {
        { "JOB", "id" },
        { "ACTION", "action" },
        { "STATE", "state" },
        { "DONE", "done", CELL_COUNT },
        { "SKIPPED", "skipped", CELL_COUNT },
        { "FAILED", "failed", CELL_COUNT },
        { "TOTAL", "total", CELL_COUNT },
        { "LEFT", "left" },
        { "STARTED", "created_at_ms", CELL_MOMENT },
        { "BY", "by" },
        { "WHAT", "what" },
        { 0 },
    };
    json_auto_t *page =
        listing_print(call, &(struct listing){ "/jobs", columns, "There are no jobs.", decorate });
    return page ? 0 : -1;
}

static json_t *call_job(struct invocation *call, const char *method, const char *suffix)
{
    int64_t id = 0;
    if (call->argument_count != 1 ||
        units_parse_integer(call->arguments[0], 1, INT64_MAX, &id, &call->err) != 0) {
        (void)MISUSE(call, "give one job's number; `retryd jobs list` has them");
        return NULL;
    }
    g_autofree char *path = g_strdup_printf("/jobs/%" G_GINT64_FORMAT "%s", id, suffix);
    return action_send(call, &(struct remote_request){ method, path });
}

static int watch(struct invocation *call)
{
    json_auto_t *job = call_job(call, "GET", "");
    return job ? watch_job(call, job) : -1;
}

static int cancel(struct invocation *call)
{
    json_auto_t *job = call_job(call, "POST", "/cancel");
    if (!job)
        return -1;
    if (call->as_json)
        screen_json(job);
    else if (g_str_equal(reply_text(job, "state"), "done"))
        screen_say("Job %s had already finished.", call->arguments[0]);
    else
        screen_say("Cancelled job %s. Of %s, it had %sed %s, with %s more on the way. The rest are "
                   "still dead letters.",
                   call->arguments[0], screen_count(reply_integer(job, "total")).text,
                   reply_text(job, "action"), screen_count(reply_integer(job, "done")).text,
                   screen_count(reply_integer(job, "on_way")).text);
    return 0;
}

static const struct action actions[] = {
    { "jobs list", "", "List the replays and discards, newest first.",
      "Every instance lists them all. If the one that runs a job goes, another carries on.", 0,
      list },
    { "jobs watch", "JOB", "Follow a job to its end.",
      "Ctrl-C ends the watching, not the job. The exit status is 0 if the job did all\nits work.",
      0, watch },
    { "jobs cancel", "JOB", "Stop a job.",
      "What the job has done stays done. The rest are still dead letters.", 0, cancel },
    { 0 },
};

int jobs_main(int argc, char **argv)
{
    return action_choose(actions, argc, argv);
}
