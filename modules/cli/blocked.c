#include "cli/blocked.h"

#include "cli/command.h"
#include "cli/listing.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"

static void decorate(json_t *key)
{
    const json_t *blocker = json_object_get(key, "blocker");
    const char *kind = reply_text(blocker, "kind"), *error = reply_text(blocker, "error");
    const char *dependency = reply_text(blocker, "dependency");
    g_autofree char *what =
        g_str_equal(kind, "dead")   ? g_strdup("a dead letter")
        : g_str_equal(kind, "gone") ? g_strdup("a record that is gone")
        : g_str_equal(kind, "outage")
            ? g_strdup_printf("an outage%s%s", *dependency ? " of " : "", dependency)
        : g_str_equal(kind, "retry")
            ? g_strdup_printf("a retry, due %s",
                              screen_moment(reply_integer(blocker, "due_ms")).text)
            : g_strdup("a record on its way");
    json_object_set_new(key, "by", json_sprintf("%s%s%s", what, *error ? ": " : "", error));
}

static const struct column key_columns[] = {
    { "ID", "id" },
    { "GROUP", "group" },
    { "TOPIC", "topic" },
    { "KEY", "key", CELL_BYTES },
    { "SINCE", "since_ms", CELL_MOMENT },
    { "BEHIND", "waiting", CELL_COUNT },
    { "BLOCKED BY", "by" },
    { 0 },
};

static int list(struct invocation *call)
{
    json_auto_t *page =
        listing_print(call, &(struct listing){ "/blocked", key_columns,
                                               "No record waits behind a key.", decorate });
    return page ? 0 : -1;
}

/* The path of the key that the argument names, for the caller to free. It takes the argument. */
static char *take_path(struct invocation *call, const char *suffix)
{
    const char *id = call->argument_count == 1 ? g_strstrip(call->arguments[0]) : "";
    if (!*id || id[strspn(id, "0123456789abcdefABCDEF")]) {
        (void)MISUSE(call, "give one blocked key's id, as `retryd blocked` prints it");
        return NULL;
    }
    call->argument_count = 0;
    return g_strconcat("/blocked/", id, suffix, NULL);
}

static void decorate_record(json_t *record)
{
    if (json_is_true(json_object_get(record, "is_marker")))
        json_object_set_new(record, "id", json_sprintf("%s (cancelled)", reply_text(record, "id")));
}

static int show(struct invocation *call)
{
    static const struct column columns[] = {
        { "OFFSET", "offset" }, { "BYTES", "size_bytes", CELL_COUNT }, { "ID", "id" }, { 0 }
    };
    g_autofree char *path = take_path(call, "");
    json_auto_t *query = json_pack("{s:s}", "limit", "1");
    json_auto_t *key = path ? action_get(call, path, query) : NULL;
    if (!key)
        return -1;
    if (!call->as_json) {
        const char *blocker = reply_text(json_object_get(key, "blocker"), "id");
        json_auto_t *rows = json_pack("[O]", key);
        decorate(key);
        table_print(&(struct table){ key_columns }, rows);
        if (*blocker)
            screen_say("That is %s.", blocker);
        putchar('\n');
    }
    json_auto_t *page =
        listing_print(call, &(struct listing){ path, columns, "", decorate_record });
    return page ? 0 : -1;
}

static int release(struct invocation *call)
{
    g_autofree char *path = take_path(call, "/release");
    json_auto_t *answer = path ? action_send(call, &(struct remote_request){ "POST", path }) : NULL;
    if (!answer)
        return -1;
    if (call->as_json)
        screen_json(answer);
    else
        screen_say("Released. The records behind the key now come in order.");
    return 0;
}

void blocked_note_followers(struct invocation *call)
{
    static const char *const shared[] = { "id", "topic", "group", "key", NULL };
    json_auto_t *filters = selection_filters(call);
    int64_t waiting = 0;
    bool is_exact = true;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        json_t *filter = json_array_get(filters, i), *value = NULL;
        json_auto_t *query = json_pack("{s:s}", "limit", "1000");
        const char *name = NULL, *ref = reply_text(filter, "ref");
        json_object_foreach (filter, name, value) {
            if (g_strv_contains(shared, name))
                json_object_set(query, name, value);
            else
                is_exact &= g_str_equal(name, "ref");
        }
        json_auto_t *page = action_get(call, "/blocked", query);
        const json_t *keys = json_object_get(page, "items");
        for (size_t k = 0; k < json_array_size(keys); k++) {
            const json_t *key = json_array_get(keys, k);
            const char *its_ref = reply_text(json_object_get(key, "blocker"), "ref");
            if (*its_ref && (!*ref || g_str_equal(ref, its_ref)))
                waiting += reply_integer(key, "waiting");
        }
    }
    if (waiting > 0)
        screen_note("Behind %s, in key order: %s%s. A replay or a discard lets them through.",
                    call->argument_count == 1 || action_has(call, "ref") ? "it" : "them",
                    is_exact ? "" : "up to ", screen_amount(waiting, "record").text);
}

static const struct action actions[] = {
    { "blocked list", "[RECORD...]",
      "List the keys that have records waiting behind them, oldest first.",
      "RECORD is the id of a dead letter or a retry: only the key that it blocks is listed.",
      FLAGS_TOPIC | FLAGS_GROUP | FLAGS_KEY | FLAGS_LIMIT, list },
    { "blocked show", "ID", "Show what blocks a key, and the records behind it in order.",
      "`retryd pending show` takes a record's id.", FLAGS_LIMIT, show },
    { "blocked release", "ID", "Let a key go on, when the record that blocks it is gone.",
      "It is refused while that record is a dead letter, waits, or may be on its way.", 0,
      release },
    { 0 },
};

int blocked_main(int argc, char **argv)
{
    return action_choose_or_first(actions, argc, argv);
}
