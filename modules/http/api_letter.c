/* Showing and editing one dead letter. */
#include "http/api.h"
#include "http/decoded.h"
#include "http/view.h"

struct lookup {
    struct dead_edit edit;
    struct request *request;
    struct filter filter;
    struct dead_query *query;
    json_t *letter; /* The first match. */
    char *ref;
    bool is_ambiguous;
    void (*act)(struct request *request); /* Called if there is no second. */
};

static void clear_lookup(void *state)
{
    struct lookup *lookup = state;
    dead_query_free(lookup->query);
    json_decref(lookup->letter);
    json_decref(lookup->edit.log_fields);
    g_free(lookup->ref);
}

static void fail_missing(struct request *request)
{
    if (api_check_store(request) == 0 && api_need_all_read(request) == 0)
        request_fail(request, MHD_HTTP_NOT_FOUND,
                     "there is no such dead letter; it may have been replayed or discarded");
}

static bool take_match(void *context, const struct dead_entry *entry)
{
    struct lookup *lookup = context;
    lookup->is_ambiguous = lookup->letter != NULL;
    if (!lookup->letter)
        lookup->letter = view_dead_letter(entry, true);
    if (!lookup->ref)
        lookup->ref = g_strdup(entry->ref);
    return !lookup->is_ambiguous;
}

static void step_lookup(struct request *request)
{
    struct lookup *lookup = request->state;
    if (!lookup->query)
        lookup->query = dead_query_new(request->instance, &lookup->filter,
                                       (struct dead_query_options){ .wants_edits = true });
    bool is_finished = dead_query_walk(lookup->query, take_match, lookup);
    if (api_check_store(request) != 0)
        return;
    if (lookup->is_ambiguous)
        request_fail(request, MHD_HTTP_CONFLICT,
                     "several dead letters have this id; list them, and name one by its ref");
    else if (!is_finished)
        request_step(request, step_lookup);
    else if (!lookup->letter)
        fail_missing(request);
    else
        lookup->act(request);
}

static void show(struct request *request)
{
    decoded_reply(request, json_incref(((struct lookup *)request->state)->letter));
}

static void on_edited(struct dead_edit *edit, const char *problem)
{
    struct lookup *lookup = (struct lookup *)edit;
    if (edit->has_lost) {
        request_fail(lookup->request, MHD_HTTP_CONFLICT, "%s", problem);
        return;
    }
    if (problem) {
        api_fail_decision(lookup->request, problem);
        return;
    }
    api_log_action(lookup->request, edit->changes ? "edit" : "undo edit",
                   g_steal_pointer(&edit->log_fields));
    g_clear_pointer(&lookup->query, dead_query_free);
    g_clear_pointer(&lookup->letter, json_decref);
    lookup->filter.ref = slice_of(lookup->ref);
    lookup->act = show;
    request_step(lookup->request, step_lookup);
}

static void edit(struct request *request)
{
    struct lookup *lookup = request->state;
    if (api_need_broker(request) != 0)
        return;
    lookup->edit.ref = lookup->ref;
    lookup->edit.by = request->who;
    lookup->edit.changes = g_str_equal(request->route->method, "DELETE") ? NULL : request->body;
    lookup->edit.done = on_edited;
    struct error err;
    enum dead_edit_start result =
        dead_letters_edit(request->node->dead_letters, &lookup->edit, &err);
    if (result == DEAD_EDIT_GONE)
        fail_missing(request);
    else if (result == DEAD_EDIT_TOO_SOON)
        request_rest(request, edit);
    else if (result == DEAD_EDIT_NO_SCHEMA)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err.text);
    else if (result != DEAD_EDIT_STARTED)
        request_fail(request,
                     result == DEAD_EDIT_INVALID ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_CONFLICT, "%s",
                     err.text);
}

static void look_up(struct request *request, struct dead_edit asked,
                    void (*act)(struct request *request))
{
    struct lookup *lookup = request_keep(request, sizeof *lookup, clear_lookup);
    *lookup = (struct lookup){ asked, request, .act = act };
    if (api_allow_parameters(request, (const char *const[]){ "id", "ref", NULL }) != 0 ||
        api_read_filter(request, &lookup->filter) != 0 || api_need_decisions(request) != 0)
        return;
    if (!lookup->filter.id.data && !lookup->filter.ref.data)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "give the dead letter's id or ref");
    else
        request_step(request, step_lookup);
}

static void get_letter(struct request *request)
{
    look_up(request, (struct dead_edit){ 0 }, show);
}

static void change_letter(struct request *request)
{
    const char *seen = json_string_value(json_object_get(request->query, "seen"));
    int64_t seen_ms = -1;
    if (seen && !g_ascii_string_to_signed(seen, 10, 0, INT64_MAX, &seen_ms, NULL)) {
        request_fail(request, MHD_HTTP_BAD_REQUEST,
                     "seen must be the at_ms of the edit that you saw, or 0 if there was none");
        return;
    }
    json_object_del(request->query, "seen");
    struct dead_edit asked = { .seen_ms = seen_ms };
    if (!g_str_equal(request->route->method, "PATCH") ||
        api_take_switch(request, "raw", &asked.is_raw) == 0)
        look_up(request, asked, edit);
}

const struct endpoint letter_routes[] = {
    { "GET", API "/dead/record", ROLE_READ, get_letter },
    { "PATCH", API "/dead/record", ROLE_ADMIN, change_letter },
    { "DELETE", API "/dead/edit", ROLE_ADMIN, change_letter },
    { NULL },
};
