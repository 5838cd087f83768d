/* `retryd pending`: the records that wait, on all instances. */
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"
#include "cli/show.h"

static int list(struct invocation *call)
{
    static const struct column columns[] = {
        { "ID", "id" },
        { "DUE", "due_ms", CELL_MOMENT },
        { "TARGET", "target" },
        { "KEY", "key", CELL_BYTES },
        { "ATTEMPT", "attempt", CELL_COUNT },
        { "ERROR", "error" },
        { 0 },
    };
    json_auto_t *page =
        listing_print(call, &(struct listing){ "/pending", columns, "No waiting record matches." });
    return page ? 0 : -1;
}

static int show(struct invocation *call)
{
    return show_record(call, "/pending/record");
}

/* Adds an answer to those before it. */
static void add_outcome(json_t *total, json_t *answer)
{
    static const char *const counts[] = { "matched", "changed", "left", "paused" };
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        json_object_set_new(
            answer, counts[i],
            json_integer(reply_integer(total, counts[i]) + reply_integer(answer, counts[i])));
    json_t *items = json_object_get(total, "items");
    if (json_array_extend(items, json_object_get(answer, "items")) == 0)
        json_object_set(answer, "items", items);
    if (*reply_text(total, "note"))
        json_object_del(answer, "note");
    json_object_update(total, answer);
}

/* Of the records that were counted, those that are known not to have been stopped. */
static void name_the_late(const json_t *counted, const json_t *outcome)
{
    const json_t *items = json_object_get(outcome, "items");
    json_auto_t *outcomes = json_object();
    for (size_t i = 0; i < json_array_size(items); i++)
        json_object_set(outcomes, reply_text(json_array_get(items, i), "id"),
                        json_object_get(json_array_get(items, i), "outcome"));
    bool is_whole = (int64_t)json_array_size(items) == reply_integer(outcome, "matched");
    for (size_t i = 0; i < json_array_size(counted); i++) {
        const char *id = reply_text(json_array_get(counted, i), "id");
        if (json_object_get(outcomes, id) ? g_str_equal(reply_text(outcomes, id), "left")
                                          : is_whole)
            screen_say("Too late for %s", id);
    }
}

static int change(struct invocation *call, const char *verb, const char *past, const char *warning)
{
    g_autofree char *path = g_strconcat("/pending/", verb, NULL);
    json_auto_t *counted = json_array();
    json_auto_t *bodies = selection_confirm(
        call, &(struct bulk){ path, verb, "waiting record", "", warning,
                              "it may have left already, or been cancelled", .counted = counted });
    if (json_array_size(bodies) == 0)
        return bodies ? 0 : -1;

    json_auto_t *total = json_object();
    for (size_t i = 0; i < json_array_size(bodies); i++) {
        json_auto_t *answer = action_post(call, path, json_array_get(bodies, i));
        if (!answer && reply_integer(total, "changed") > 0)
            error_wrap(&call->err, "stopped after %s",
                       screen_amount(reply_integer(total, "changed"), "record").text);
        if (!answer)
            return -1;
        add_outcome(total, answer);
    }

    int64_t changed = reply_integer(total, "changed"), left = reply_integer(total, "left");
    bool is_cancel = g_str_equal(verb, "cancel");
    if (call->as_json)
        screen_json(total);
    else if (changed > 0)
        screen_say("%s %s.", past, screen_amount(changed, "waiting record").text);
    if (is_cancel && left > 0 && !call->as_json)
        name_the_late(counted, total);
    if (is_cancel && left > 0)
        return FAIL(&call->err, "%s had already left, or been cancelled by someone else",
                    screen_amount(left, "record").text);
    if (changed == 0 && reply_integer(total, "paused") > 0)
        return FAIL(&call->err, "nothing was released. %s", reply_text(total, "note"));
    if (*reply_text(total, "note"))
        screen_note("%s", reply_text(total, "note"));
    return 0;
}

static int release(struct invocation *call)
{
    return change(call, "release", "Released", NULL);
}

static int cancel(struct invocation *call)
{
    return change(call, "cancel", "Cancelled",
                  "A cancelled record is never delivered, and does not become a dead letter.");
}

#define SCOPE_HELP                                                                                 \
    "This covers all instances, and fails if one does not answer.\n"                               \
    "--topic is the topic that a record came from, or the one that it goes to.\n\n"

static const struct action actions[] = {
    { "pending list", "[ID...]", "List waiting records, the next due first.",
      SCOPE_HELP "Example:\n  retryd pending list --request-id 7f3c9a", FLAGS_FILTER | FLAGS_LIMIT,
      list },
    { "pending show", "ID", "Show one waiting record with its failures and its payload.",
      "--as raw writes only the bytes of the value.", FLAGS_SHOW, show },
    { "pending release", "[ID...]", "Make waiting records due now.",
      "Give ids, filters or --all. A pause or a rate on the target still applies.\n" SCOPE_HELP
      "Example:\n  retryd pending release --topic orders",
      FLAGS_FILTER | FLAGS_ALL | FLAGS_BULK, release },
    { "pending cancel", "[ID...]", "Drop waiting records, so that they are never delivered.",
      "Give ids, filters or --all. This cannot be undone.\n" SCOPE_HELP
      "Example:\n  retryd pending cancel --topic orders --key order-17",
      FLAGS_FILTER | FLAGS_ALL | FLAGS_BULK, cancel },
    { 0 },
};

int pending_main(int argc, char **argv)
{
    return action_choose(actions, argc, argv);
}
