/* Releasing waiting records early, and cancelling them. */
#include "cluster/decisions.h"
#include "http/api.h"
#include "http/view.h"
#include "retry/release.h"
#include "retry/search.h"

enum { BATCH_MAX = 512 };

struct change {
    struct request *request;
    struct search search;
    bool is_cancel, is_dry_run, is_searched;
    int64_t now_ms;
    int64_t matched, changed;
    GArray *batch;     /* struct found, without the wrapper: to be released after the step. */
    int cancellations; /* Under way. */
    struct error problem;
};

/* The row is held until its cancellation has been read back, so it cannot be sent meanwhile. */
struct cancellation {
    struct change *change;
    struct flight *flight;
};

static void clear_change(void *state)
{
    struct change *change = state;
    search_clear(&change->search);
    g_array_unref(change->batch);
}

static void step(struct request *request);

static void on_cancelled(void *context, const char *problem)
{
    g_autofree struct cancellation *cancellation = context;
    struct change *change = cancellation->change;
    release_end_hold(cancellation->flight, !problem);
    if (problem)
        error_format(&change->problem, "%s", problem);
    change->changed += !problem;
    if (--change->cancellations == 0)
        request_step(change->request, step);
}

static void cancel(struct change *change, const struct found *found)
{
    struct instance *instance = change->request->instance;
    struct flight *flight = release_hold(instance->release, found->queue, found->row, found->size);
    if (!flight)
        return;
    const struct source *source = found->queue->source;
    const struct record_location where = { source->topic, source->partition,
                                           found->row.place.offset };
    g_autofree char *name = decision_attempt_name(found->wrapper);
    struct cancellation *cancellation = g_new(struct cancellation, 1);
    *cancellation = (struct cancellation){ change, flight };
    change->cancellations++;
    decisions_make(instance->decisions, DECISION_CANCEL, name,
                   decision_new("cancelled", change->request->who, change->now_ms, &where),
                   on_cancelled, cancellation);
}

static bool visit(void *context, const struct found *found)
{
    struct change *change = context;
    change->matched++;
    if (change->is_dry_run)
        return true;
    if (change->is_cancel)
        cancel(change, found);
    else if (found->row.place.due_ms > change->now_ms)
        g_array_append_vals(change->batch, found, 1);
    return change->batch->len < BATCH_MAX && change->cancellations < BATCH_MAX;
}

/* The rows move behind the search, which therefore does not meet them again. */
static int release_batch(struct change *change, struct error *err)
{
    struct instance *instance = change->request->instance;
    struct found *rows = (struct found *)(void *)change->batch->data;
    for (guint i = 0; i < change->batch->len; i++) {
        rows[i].row.place.due_ms = change->now_ms;
        backlog_reschedule(instance->backlog, rows[i].queue, rows[i].row);
    }
    if (backlog_commit(instance->backlog, err) != 0)
        return instance_store_failed(instance, err);
    for (guint i = 0; i < change->batch->len; i++)
        release_note(instance->release, rows[i].queue, rows[i].row.place);
    change->changed += change->batch->len;
    g_array_set_size(change->batch, 0);
    return 0;
}

static void finish(struct request *request, const struct change *change)
{
    json_t *counts = json_pack("{s:I, s:I}", "matched", (json_int_t)change->matched, "changed",
                               (json_int_t)change->changed);
    if (!change->is_dry_run) {
        json_t *fields = json_copy(counts);
        if (change->search.filter.id.data)
            json_object_set_new(fields, "id", json_text(change->search.filter.id));
        api_log_action(request, change->is_cancel ? "cancel" : "release", fields);
    }
    if (*change->problem.text) {
        json_decref(counts);
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "stopped after changing %" G_GINT64_FORMAT " records: %s; try again",
                     change->changed, change->problem.text);
        return;
    }
    json_object_update_new(
        counts, json_pack("{s:I, s:o}", "unlisted",
                          (json_int_t)search_unlisted(&change->search, request->instance),
                          "partitions", view_scope(request->instance)));
    request_reply(request, MHD_HTTP_OK, counts);
}

static void step(struct request *request)
{
    struct change *change = request->state;
    if (request->instance->is_stopping && !change->is_searched)
        error_format(&change->problem, "retryd is stopping");
    if (change->is_searched || *change->problem.text) {
        finish(request, change);
        return;
    }
    change->is_searched = search_step(&change->search, request->instance);
    struct error err;
    if (release_batch(change, &err) != 0)
        change->problem = err;
    if (change->cancellations == 0)
        request_step(request, step);
}

static int read_order(struct change *change, json_t *body, struct error *err)
{
    static const struct json_member members[] = {
        { "filter", JSON_OBJECT }, { "all", JSON_TRUE }, { "dry_run", JSON_TRUE }, { NULL }
    };
    change->is_dry_run = json_is_true(json_object_get(body, "dry_run"));
    if (json_check_members(body, members, err) != 0 ||
        filter_parse_selection(&change->search.filter, body, change->now_ms, err) != 0)
        return -1;
    return search_check_filter(&change->search.filter, err);
}

static void start(struct request *request)
{
    struct change *change = request_keep(request, sizeof *change, clear_change);
    *change = (struct change){
        request,
        { .after = PLACE_FIRST, .before = PLACE_LAST, .visit = visit, .context = change },
        .is_cancel = g_str_has_suffix(request->route->path, "/cancel"),
        .now_ms = instance_now_ms(request->instance),
        .batch = g_array_new(FALSE, FALSE, sizeof(struct found)),
    };
    struct error err;
    if (api_allow_parameters(request, NULL) != 0)
        return;
    if (read_order(change, request->body, &err) != 0) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    bool decides = change->is_cancel && !change->is_dry_run;
    if (decides && api_need_broker(request) != 0)
        return;
    search_start(&change->search, request->instance);
    request_step(request, step);
}

const struct route pending_change_routes[] = {
    { "POST", API "/pending/release", ROLE_ADMIN, start },
    { "POST", API "/pending/cancel", ROLE_ADMIN, start },
    { NULL },
};
