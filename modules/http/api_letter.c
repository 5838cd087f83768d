/* Showing and editing one dead letter. */
#include "cluster/decisions.h"
#include "dead/dead_letters.h"
#include "dead/jobs.h"
#include "http/api.h"
#include "http/view.h"
#include "store/decision_rows.h"
#include "wire/edit.h"

struct lookup {
    struct filter filter;
    struct dead_scan scan;
    char *name; /* The first match's. */

    void (*act)(struct request *request); /* Called if there is no second. */
    json_t *log_fields;
};

static void clear_lookup(void *state)
{
    struct lookup *lookup = state;
    g_free(lookup->name);
    json_decref(lookup->log_fields);
}

/* Opens the scan on the letter that was found. Returns false if it has gone since. */
static bool reopen(struct request *request)
{
    struct lookup *lookup = request->state;
    lookup->filter.ref = slice_of(lookup->name);
    lookup->scan = (struct dead_scan){ &lookup->filter, .last_serial = INT64_MAX };
    for (;;) {
        dead_scan_start(&lookup->scan, request->instance->db);
        if (dead_scan_next(&lookup->scan))
            return true;
        dead_scan_end(&lookup->scan);
        if (lookup->scan.is_finished)
            return false;
    }
}

static void fail_missing(struct request *request)
{
    if (api_check_store(request) == 0)
        request_fail(request, MHD_HTTP_NOT_FOUND,
                     "there is no such dead letter; it may have been replayed or discarded");
}

static void show(struct request *request)
{
    struct dead_scan *scan = &((struct lookup *)request->state)->scan;
    if (!reopen(request)) {
        fail_missing(request);
        return;
    }
    json_auto_t *letter = view_dead_letter(scan, true);
    dead_scan_end(scan);
    if (api_check_store(request) == 0)
        request_reply(request, MHD_HTTP_OK, json_incref(letter));
}

static bool is_undo(const struct request *request)
{
    return g_str_equal(request->route->method, "DELETE");
}

static void on_decided(void *context, const char *problem)
{
    struct request *request = context;
    struct lookup *lookup = request->state;
    job_unclaim(&dead_letters_jobs(request->instance->dead_letters)->shared, lookup->name);
    if (problem) {
        api_fail_decision(request, problem);
        return;
    }
    api_log_action(request, is_undo(request) ? "undo edit" : "edit",
                   g_steal_pointer(&lookup->log_fields));
    request_step(request, show);
}

/* Makes the decision from the open letter, on top of its earlier edit. An undo has none. */
static int make_edit(struct request *request, json_t **decision, struct error *err)
{
    struct instance *instance = request->instance;
    struct lookup *lookup = request->state;
    const struct dead_letter *letter = &lookup->scan.letter;
    json_auto_t *earlier = is_undo(request) || !decision_rows_have_edit(instance->db, lookup->name)
                               ? NULL
                               : decision_rows_get(instance->db, DECISION_EDIT, lookup->name);
    struct wrapper wrapper;
    int rc = earlier ? edit_load(&wrapper, earlier, err)
                     : wrapper_decode(&wrapper, dead_scan_bytes(&lookup->scan), err);
    lookup->log_fields = wrapper_log_fields(&wrapper);
    if (rc == 0 && !is_undo(request))
        rc = edit_apply(&wrapper, request->body, instance->config, err);
    if (rc == 0 && !is_undo(request)) {
        const struct record_location where = { instance->config->dead_letter_topic,
                                               letter->partition, letter->offset,
                                               dead_time_ms(letter->seq) };
        *decision =
            decision_new("edited", request->who, instance_now_ms(request->instance), &where);
        edit_save(*decision, &wrapper);
    }
    wrapper_clear(&wrapper);
    return rc;
}

static void edit(struct request *request)
{
    struct instance *instance = request->instance;
    struct lookup *lookup = request->state;
    if (api_need_broker(request) != 0)
        return;
    if (!reopen(request)) {
        fail_missing(request);
        return;
    }
    json_auto_t *decision = NULL;
    struct error err;
    int rc = make_edit(request, &decision, &err);
    dead_scan_end(&lookup->scan);
    if (api_check_store(request) != 0)
        return;
    if (rc != 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    else if (!job_claim(&dead_letters_jobs(instance->dead_letters)->shared, lookup->name))
        request_fail(request, MHD_HTTP_CONFLICT,
                     "this dead letter is being replayed, discarded or edited; look at it again");
    else
        decisions_make(instance->decisions, DECISION_EDIT, lookup->name, json_incref(decision),
                       on_decided, request);
}

static void step_lookup(struct request *request)
{
    struct lookup *lookup = request->state;
    struct dead_scan *scan = &lookup->scan;
    bool is_ambiguous = false;
    dead_scan_start(scan, request->instance->db);
    while (!is_ambiguous && dead_scan_next(scan)) {
        is_ambiguous = lookup->name != NULL;
        if (!is_ambiguous)
            lookup->name = g_strdup(scan->letter.name);
    }
    dead_scan_end(scan);
    if (api_check_store(request) != 0)
        return;
    if (is_ambiguous)
        request_fail(request, MHD_HTTP_CONFLICT,
                     "several dead letters have this id; list them, and name one by its ref");
    else if (!scan->is_finished)
        request_step(request, step_lookup);
    else if (!lookup->name)
        fail_missing(request);
    else
        lookup->act(request);
}

static void look_up(struct request *request, void (*act)(struct request *request))
{
    struct lookup *lookup = request_keep(request, sizeof *lookup, clear_lookup);
    lookup->act = act;
    lookup->scan = (struct dead_scan){ &lookup->filter, .last_serial = INT64_MAX };
    if (api_allow_parameters(request, (const char *const[]){ "id", "ref", NULL }) != 0 ||
        api_read_filter(request, &lookup->filter) != 0 || api_need_decisions(request) != 0)
        return;
    if (json_object_size(request->query) == 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "give the dead letter's id or ref");
    else
        request_step(request, step_lookup);
}

static void get_letter(struct request *request)
{
    look_up(request, show);
}

static void change_letter(struct request *request)
{
    look_up(request, edit);
}

const struct route letter_routes[] = {
    { "GET", API "/dead/record", ROLE_READ, get_letter },
    { "PATCH", API "/dead/record", ROLE_ADMIN, change_letter },
    { "DELETE", API "/dead/edit", ROLE_ADMIN, change_letter },
    { NULL },
};
