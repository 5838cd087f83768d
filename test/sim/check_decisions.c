/* Judges what the nodes write to the state topic, and what they list in the end. */
#include "check.h"
#include "engine.h"
#include "history.h"
#include "process.h"

static void note_first(int64_t *at_us)
{
    if (*at_us == 0)
        *at_us = world.now_us;
}

static bool check_pause(const char *topic, bool is_set)
{
    enum target target = target_named(slice_of(topic));
    if (target == TARGETS)
        return !is_set; /* The clock guard's question. */
    struct pause *pause = &ledger.pauses[target];
    if (is_set)
        note_first(&pause->since_us);
    else
        pause->since_us = 0;
    pause->changed_us = world.now_us;
    ++*(is_set ? &pause->sets : &pause->lifts);
    return is_set ? pause->may_be_set : pause->may_be_lifted;
}

/* The name is REPLAYS/ATTEMPT/ID. */
static bool check_cancel(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", 3);
    struct debt *debt = g_strv_length(parts) == 3
                            ? debt_find(item_by_id(parts[2]), g_ascii_strtoll(parts[0], NULL, 10),
                                        g_ascii_strtoll(parts[1], NULL, 10))
                            : NULL;
    if (debt)
        note_first(&debt->cancelled_us);
    return debt && debt->item->may_be_cancelled;
}

static bool check_edit(struct letter *letter)
{
    if (letter)
        note_first(&letter->edited_us);
    return letter && letter->item->may_be_edited;
}

static bool check_resolution(struct letter *letter, struct slice value)
{
    if (!letter)
        return false;
    note_first(&letter->resolved_us);
    bool is_discard = slice_contains(value, slice_of("\"discarded\""));
    if (is_discard && letter->replayed > 0 && !letter->came_again && world.is_gentle)
        blame("decision ignored", "%s is discarded although it was replayed", letter->name);
    if (is_discard)
        return letter->may_be_discarded;
    if (!debt_find(letter->item, letter->replays + 1, 0))
        blame("lost", "%s counts as replayed, but is on no retry topic", letter->name);
    return true;
}

void check_decision(const struct record *record)
{
    g_autofree char *key = g_strndup(record->key.data, record->key.size);
    const char *name = strchr(key, '/') ? strchr(key, '/') + 1 : "";

    /* Any other tombstone shows only in what the nodes do next. */
    bool is_ordered = true;
    if (g_str_has_prefix(key, "pause/"))
        is_ordered = check_pause(name, record->value.data != NULL);
    else if (record->value.data && g_str_has_prefix(key, "cancel/"))
        is_ordered = check_cancel(name);
    else if (record->value.data && g_str_has_prefix(key, "edit/"))
        is_ordered = check_edit(letter_find(name));
    else if (record->value.data && g_str_has_prefix(key, "dead/"))
        is_ordered = check_resolution(letter_find(name), record->value);
    if (!is_ordered)
        blame("invented", "nobody ordered the decision %s", key);
}

struct look {
    struct view view;
    bool is_ready;
};

static void take_look(void *context)
{
    struct look *look = context;
    look->is_ready = engine_view(world.host->engine, &look->view);
}

static char *compare(const struct host *host, const struct view *view, const json_t *agreed)
{
    size_t known = 0;
    for (guint i = 0; i < ledger.letters->len; i++) {
        const struct letter *letter = ledger.letters->pdata[i];
        bool is_listed = json_object_get(view->letters, letter->name) != NULL;
        known += is_listed;
        if (letter->resolved_us ? is_listed && !letter->came_again : !is_listed)
            return g_strdup_printf("%s %s the dead letter %s", host->name,
                                   is_listed ? "still lists" : "does not list", letter->name);
        if (agreed && is_listed != (json_object_get(agreed, letter->name) != NULL))
            return g_strdup_printf("%s and node0 differ on %s", host->name, letter->name);
    }
    if (known != json_object_size(view->letters))
        return g_strdup_printf("%s lists a dead letter that there never was", host->name);
    for (enum target target = WIDE; target < TARGETS; target++) {
        if (!json_object_get(view->pauses, target_names[target]) != !ledger.pauses[target].since_us)
            return g_strdup_printf("%s is wrong about the pause of %s", host->name,
                                   target_names[target]);
    }
    if (view->waiting != 0)
        return g_strdup_printf("%s counts %" PRId64 " as waiting", host->name, view->waiting);
    return NULL;
}

char *check_views(void)
{
    json_auto_t *agreed = NULL;
    char *problem = NULL;
    for (int i = 0; i < world.host_count && !problem; i++) {
        struct host *host = &world.hosts[i];
        json_auto_t *letters = json_object(), *pauses = json_object();
        struct look look = { { 0, letters, pauses } };
        process_call(host, take_look, &look);
        problem = look.is_ready ? compare(host, &look.view, agreed)
                                : g_strdup_printf("%s is not ready", host->name);
        if (!agreed)
            agreed = json_incref(letters);
    }
    return problem;
}
