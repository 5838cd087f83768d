/* `retryd pending`: the records that wait on one instance. */
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"
#include "cli/show.h"

static void note_scope(const json_t *answer)
{
    g_autofree char *partitions = table_partitions(json_object_get(answer, "partitions"));
    screen_note("This instance's partitions: %s.", partitions);
}

/* Lest a list or a change pass for complete while intake is paused or behind. */
static void note_unread(struct invocation *call)
{
    json_auto_t *status = action_get(call, "/status", NULL);
    int64_t unread = reply_integer(json_object_get(status, "totals"), "unread");
    if (unread > 0)
        screen_note("Not included: %s on the retry topics, not read yet.",
                    screen_amount(unread, "record").text);
}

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
    if (!page)
        return -1;
    if (reply_integer(page, "unlisted") > 0)
        screen_note("Not listed: %s left in Kafka until the store has room.",
                    screen_amount(reply_integer(page, "unlisted"), "record").text);
    note_unread(call);
    if (!call->as_json)
        note_scope(page);
    return 0;
}

static int show(struct invocation *call)
{
    return show_record(call, "/pending/record");
}

static int change(struct invocation *call, const char *verb, const char *past, const char *warning)
{
    g_autofree char *path = g_strconcat("/pending/", verb, NULL);
    note_unread(call);
    json_auto_t *bodies = selection_confirm(
        call, &(struct bulk){ path, verb, "waiting record", "", warning,
                              "it may have been released, or wait on another instance, which "
                              "`retryd status` would list" });
    if (json_array_size(bodies) == 0)
        return bodies ? 0 : -1;

    json_auto_t *answer = NULL;
    int64_t matched = 0, changed = 0;
    for (size_t i = 0; i < json_array_size(bodies); i++) {
        json_decref(answer);
        if (!(answer = action_post(call, path, json_array_get(bodies, i)))) {
            if (changed > 0)
                error_wrap(&call->err, "stopped after %s", screen_amount(changed, "record").text);
            return -1;
        }
        matched += reply_integer(answer, "matched");
        changed += reply_integer(answer, "changed");
    }

    json_object_set_new(answer, "matched", json_integer(matched));
    json_object_set_new(answer, "changed", json_integer(changed));
    if (call->as_json) {
        screen_json(answer);
        return 0;
    }
    screen_say("%s %s.", past, screen_amount(changed, "waiting record").text);
    if (changed < matched)
        screen_note("The other %s were due or on their way already.",
                    screen_count(matched - changed).text);
    note_scope(answer);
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
    "This covers the partitions of one instance; `retryd status` lists the others.\n"              \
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
