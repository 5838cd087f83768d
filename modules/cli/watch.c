#include "cli/watch.h"

#include <inttypes.h>
#include <signal.h>

#include "cli/reply.h"
#include "cli/screen.h"
#include "io/loop.h"

enum { POLL_MIN_MS = 10, POLL_MAX_MS = 250, LINE_EVERY_MS = 10000, BAR_WIDTH = 24 };

#define AWAY_MAX_MS (2 * MINUTE_MS)

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int number)
{
    is_interrupted = true;
}

char *watch_job_id(const json_t *job)
{
    return g_strdup_printf("%" PRId64, reply_integer(job, "id"));
}

static bool is_in_state(const json_t *job, const char *state)
{
    return g_str_equal(reply_text(job, "state"), state);
}

static bool has_ended(const json_t *job)
{
    return !is_in_state(job, "counting") && !is_in_state(job, "running");
}

static char *describe_progress(const json_t *job, bool has_bar, bool is_away)
{
    int64_t total = reply_integer(job, "total"), failed = reply_integer(job, "failed");
    int64_t handled = reply_integer(job, "done") + reply_integer(job, "skipped") + failed;
    double share = total > 0 ? MIN((double)handled / (double)total, 1) : 0;

    GString *line = g_string_new(NULL);
    g_string_printf(line, "Job %" PRId64 " ", reply_integer(job, "id"));
    if (has_bar) {
        g_autofree char *filled = g_strnfill((gsize)(share * BAR_WIDTH), '#');
        g_string_append_printf(line, "[%-*s] ", BAR_WIDTH, filled);
    }
    if (is_in_state(job, "counting"))
        g_string_append(line, "counting");
    else
        g_string_append_printf(line, "%d%%, %s of %s", (int)(share * 100),
                               screen_count(handled).text, screen_count(total).text);
    if (failed > 0)
        g_string_append_printf(line, ", %s failed", screen_count(failed).text);

    if (is_away)
        g_string_append(line, ", waiting for retryd");
    else if (*reply_text(job, "problem"))
        g_string_append_printf(line, ": %s", reply_text(job, "problem"));
    else if (json_is_integer(json_object_get(job, "eta_ms")))
        g_string_append_printf(line, ", %s left", screen_span(reply_integer(job, "eta_ms")).text);
    return g_string_free(line, FALSE);
}

static void print_progress(const json_t *job, bool is_away, int64_t *printed_ms)
{
    size_t columns = screen_columns(stderr);
    g_autofree char *text = describe_progress(job, columns > 0, is_away);
    if (columns > 0) {
        g_autofree char *line = screen_escape(slice_of(text));
        screen_cut(line, columns - 1);
        fprintf(stderr, "\r%s%*s", line,
                (int)(MAX(columns - 1, screen_width(line)) - screen_width(line)), "");
    } else if (clock_steady_ms() - *printed_ms >= LINE_EVERY_MS) {
        *printed_ms = clock_steady_ms();
        screen_note("%s", text);
    }
}

static void clear_progress(void)
{
    size_t columns = screen_columns(stderr);
    if (columns > 0)
        fprintf(stderr, "\r%*s\r", (int)columns - 1, "");
}

/* Replaces *job with each newer state. */
static int poll_to_end(struct invocation *call, const char *id, json_t **job)
{
    g_autofree char *path = g_strconcat("/jobs/", id, NULL);
    int64_t heard_ms = clock_steady_ms(), printed_ms = heard_ms;
    bool is_away = false;
    for (gulong pause_ms = POLL_MIN_MS; !has_ended(*job);
         pause_ms = MIN(2 * pause_ms, POLL_MAX_MS)) {
        print_progress(*job, is_away, &printed_ms);
        g_usleep(pause_ms * 1000);
        if (is_interrupted)
            return FAIL(&call->err,
                        "job %s goes on; `retryd jobs watch %s` follows it, and `retryd jobs "
                        "cancel %s` stops it",
                        id, id, id);

        json_t *newer = action_get(call, path, NULL);
        is_away = !newer;
        if (newer) {
            json_decref(*job);
            *job = newer;
            heard_ms = clock_steady_ms();
            continue;
        }
        long status = remote_status(call->remote);
        if (status != 0 && status < 500)
            return -1;
        if (clock_steady_ms() - heard_ms > AWAY_MAX_MS) {
            error_wrap(&call->err, "job %s resumes when retryd is back", id);
            return -1;
        }
    }
    return 0;
}

static int report(struct invocation *call, const char *id, const json_t *job)
{
    int64_t done = reply_integer(job, "done"), failed = reply_integer(job, "failed");
    if (call->as_json)
        screen_json(job);
    else
        screen_say(
            "Job %s %sed %s in %s.", id, reply_text(job, "action"),
            screen_amount(done, "dead letter").text,
            screen_span(reply_integer(job, "finished_at_ms") - reply_integer(job, "created_at_ms"))
                .text);

    if (failed > 0)
        return FAIL(&call->err, "%s failed, and `retryd dead list` still has them: %s",
                    screen_count(failed).text, reply_text(job, "problem"));
    if (!is_in_state(job, "done"))
        return FAIL(&call->err, "job %s was %s, and the rest are still dead letters%s%s", id,
                    reply_text(job, "state"), *reply_text(job, "problem") ? ": " : "",
                    reply_text(job, "problem"));
    if (done == 0 && *reply_text(job, "problem"))
        return FAIL(&call->err, "nothing was done, because %s", reply_text(job, "problem"));
    if (reply_integer(job, "skipped") > 0)
        return FAIL(&call->err, "the other %s had been resolved by someone else, or died again",
                    screen_count(reply_integer(job, "skipped")).text);
    return 0;
}

int watch_job(struct invocation *call, json_t *job)
{
    g_autofree char *id = watch_job_id(job);
    json_auto_t *latest = json_incref(job);

    /* A second Ctrl-C ends the process at once, should a request hang. */
    struct sigaction once = { .sa_handler = on_interrupt, .sa_flags = SA_RESETHAND }, before;
    sigaction(SIGINT, &once, &before);
    int result = poll_to_end(call, id, &latest);
    sigaction(SIGINT, &before, NULL);
    clear_progress();
    if (result != 0 || report(call, id, latest) != 0)
        return -1;
    return is_interrupted ? FAIL(&call->err, "interrupted after job %s", id) : 0;
}
