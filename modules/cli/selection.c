#include "cli/selection.h"

#include <unistd.h>

#include "cli/reply.h"
#include "cli/screen.h"

static json_t *filter_of_flags(const struct invocation *call)
{
    json_t *filter = json_object();
    unsigned sets = call->action->flag_sets & (FLAGS_FILTER | FLAGS_DEAD_FILTER | FLAGS_REF |
                                               FLAGS_TOPIC | FLAGS_GROUP | FLAGS_KEY);
    for (const struct flag *flag = flags; flag->name; flag++) {
        if ((flag->set & sets) && action_has(call, flag->name)) {
            g_autofree char *name = g_strdelimit(g_strdup(flag->name), "-", '_');
            json_object_set_new(filter, name, json_string(action_value(call, flag->name)));
        }
    }
    return filter;
}

json_t *selection_filters(const struct invocation *call)
{
    if (call->argument_count == 0)
        return json_pack("[o]", filter_of_flags(call));

    json_t *filters = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **id = call->arguments; *id; id++) {
        if (!g_hash_table_add(seen, *id))
            continue;
        json_t *filter = filter_of_flags(call);
        json_object_set_new(filter, "id", json_string(*id));
        json_array_append_new(filters, filter);
    }
    return filters;
}

json_t *selection_one(struct invocation *call)
{
    if (call->argument_count + action_has(call, "ref") != 1) {
        (void)MISUSE(call, "give exactly one id, as `list` prints it%s",
                     call->action->flag_sets & FLAGS_REF ? ", or --ref" : "");
        return NULL;
    }
    json_auto_t *filters = selection_filters(call);
    return json_incref(json_array_get(filters, 0));
}

char *selection_describe(const json_t *about)
{
    if (!json_is_object(about))
        return NULL;
    const json_t *key = json_object_get(about, "key");
    const char *group = reply_text(about, "group"), *error = reply_text(about, "error");
    GString *text = g_string_new(NULL);
    if (json_object_get(key, "base64"))
        g_string_printf(text, "key base64:%s, ", reply_text(key, "base64"));
    else if (json_is_object(key))
        g_string_printf(text, "key %s, ", reply_text(key, "text"));
    g_string_append_printf(text, "topic %s, %s%s%s%s", reply_text(about, "topic"),
                           *group ? "group " : "every group", group, *error ? ": " : "", error);
    return g_string_free(text, FALSE);
}

bool selection_can_ask(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

int selection_ask(struct invocation *call, const char *what)
{
    g_autofree char *question = screen_escape(slice_of(what));
    question[0] = g_ascii_toupper(question[0]);
    fprintf(stderr, "%s? [y/N] ", question);
    char answer[64] = "";
    if (!fgets(answer, sizeof answer, stdin))
        fputc('\n', stderr);
    g_strstrip(answer);
    if (g_ascii_strcasecmp(answer, "y") != 0 && g_ascii_strcasecmp(answer, "yes") != 0)
        return FAIL(&call->err, "nothing was changed");
    return 0;
}

static int ask(struct invocation *call, const struct bulk *bulk, const char *what)
{
    if (!selection_can_ask())
        return MISUSE(
            call, "this would %s, and there is no terminal to ask on; add --yes to go ahead", what);
    if (bulk->warning)
        screen_note("%s", bulk->warning);
    return selection_ask(call, what);
}

/* Appends the body for a filter if it matches anything. Returns the count, or -1. */
static int64_t count_filter(struct invocation *call, const struct bulk *bulk, json_t *filter,
                            json_t *bodies, json_t *result)
{
    json_auto_t *body = json_object_size(filter) > 0 ? json_pack("{s:O}", "filter", filter)
                                                     : json_pack("{s:b}", "all", true);
    json_object_update(body, bulk->members);
    json_object_set_new(body, "dry_run", json_true());
    json_auto_t *answer = action_post(call, bulk->path, body);
    if (!answer)
        return -1;

    int64_t matched = reply_integer(answer, "matched");
    const char *name = reply_text(filter, call->argument_count > 0 ? "id" : "ref");
    if (matched == 0 && *name && !bulk->if_none)
        return FAIL(&call->err, "no %s matches \"%.300s\", so nothing was changed; %s", bulk->noun,
                    name, *reply_text(answer, "note") ? reply_text(answer, "note") : bulk->missing);

    /* With the snapshot, the change is to exactly what was counted. */
    json_object_del(body, "dry_run");
    if (json_object_get(answer, "snapshot"))
        json_object_set(body, "snapshot", json_object_get(answer, "snapshot"));
    if (matched > 0)
        json_array_append(bodies, body);
    json_array_extend(bulk->counted, json_object_get(answer, "items"));
    json_object_update(result, answer);
    return matched;
}

json_t *selection_confirm(struct invocation *call, const struct bulk *bulk)
{
    json_auto_t *filters = selection_filters(call);
    bool has_filter = json_object_size(json_array_get(filters, 0)) > 0;
    if (has_filter == action_has(call, "all")) {
        (void)MISUSE(call, "%s; see --help",
                     has_filter ? "--all goes with neither ids nor filters"
                                : "say which: give ids, a filter such as --topic, or --all");
        return NULL;
    }

    json_auto_t *bodies = json_array();
    json_auto_t *result = json_object();
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        int64_t matched = count_filter(call, bulk, json_array_get(filters, i), bodies, result);
        if (matched < 0)
            return NULL;
        total += matched;
    }
    if (json_array_size(filters) > 1 && json_object_get(result, "about"))
        json_object_set_new(result, "about", json_null());
    g_autofree char *about = selection_describe(json_object_get(result, "about"));
    if (about && total > 0 && !call->as_json)
        screen_note("Selected %s", about);
    g_autofree char *what =
        g_strdup_printf("%s %s%s", bulk->verb, screen_amount(total, bulk->noun).text, bulk->manner);

    if (total == 0 || action_has(call, "dry-run")) {
        json_object_set_new(result, "matched", json_integer(total));
        json_object_set(result, "items", bulk->counted);
        if (call->as_json)
            screen_json(result);
        else if (total == 0 && bulk->if_none && !action_has(call, "dry-run"))
            screen_say("No %s matches. %s", bulk->noun, bulk->if_none);
        else if (total == 0 && !bulk->if_none)
            screen_say("No %s matches, so there is nothing to %s.", bulk->noun, bulk->verb);
        else
            screen_say("Would %s. Nothing was changed.", what);
        return json_array();
    }

    bool is_named = (call->argument_count > 0 || action_has(call, "ref")) &&
                    (size_t)total == json_array_size(filters);
    if (!is_named && !action_has(call, "yes") && ask(call, bulk, what) != 0)
        return NULL;
    return json_incref(bodies);
}
