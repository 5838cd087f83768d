/* `retryd dead`: see, mend and resolve dead letters. */
#include "base/units.h"
#include "cli/blocked.h"
#include "cli/command.h"
#include "cli/edit.h"
#include "cli/erase.h"
#include "cli/import.h"
#include "cli/listing.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"
#include "cli/show.h"
#include "cli/watch.h"

#define NONE_MATCH "No dead letter matches."

static void note_problems(struct invocation *call, const char *code)
{
    json_auto_t *status = action_get(call, "/status", NULL);
    const json_t *problems = json_object_get(status, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        if (g_str_equal(reply_text(problem, "code"), code))
            screen_note("%s", reply_text(problem, "message"));
    }
}

/* Lest a list, an export or a job pass for complete when it cannot be. */
static void note_unindexed(struct invocation *call)
{
    note_problems(call, "dead_letters_unindexed");
}

static void decorate_letter(json_t *letter)
{
    json_t *key = json_object_get(letter, "decoded_key");
    if (key)
        json_object_set_new(letter, "key", json_pack("{s:O}", "text", key));
    if (json_is_true(json_object_get(letter, "edited")))
        json_object_set_new(letter, "error",
                            json_sprintf("(edited) %s", reply_text(letter, "error")));
}

static int list(struct invocation *call)
{
    static const struct column columns[] = {
        { "ID", "id" },
        { "DIED", "died_at_ms", CELL_MOMENT },
        { "KEY", "key", CELL_BYTES },
        { "REASON", "reason" },
        { "ERROR", "error" },
        { 0 },
    };
    json_auto_t *page = listing_print(
        call, &(struct listing){ "/dead", columns, NONE_MATCH, decorate_letter, true });
    if (!page)
        return -1;
    note_unindexed(call);
    return 0;
}

static void decorate_group(json_t *group)
{
    const char *type = reply_text(group, "error_type");
    const char *pattern = reply_text(group, "error_pattern");
    /* A Java class's package would leave no room for the message. */
    const char *dot = strrchr(type, '.');
    json_object_set_new(
        group, "error",
        json_sprintf("%s%s%s", dot ? dot + 1 : type, *type && *pattern ? ": " : "", pattern));
}

static int groups(struct invocation *call)
{
    static const struct column columns[] = {
        { "CAUSE", "id" },
        { "COUNT", "count", CELL_COUNT },
        { "TOPIC", "topic" },
        { "GROUP", "group" },
        { "REASON", "reason" },
        { "FIRST", "first_seen_ms", CELL_MOMENT },
        { "LAST", "last_seen_ms", CELL_MOMENT },
        { "ERROR", "error" },
        { 0 },
    };
    json_auto_t *page = listing_print(
        call, &(struct listing){ "/dead/groups", columns, NONE_MATCH, decorate_group });
    if (!page)
        return -1;
    int64_t count = reply_integer(page, "group_count");
    int64_t shown = (int64_t)json_array_size(json_object_get(page, "items"));
    if (count > 0 && !call->as_json)
        screen_note("%s in %s. --cause CAUSE selects a group in the other commands.",
                    screen_amount(reply_integer(page, "total"), "dead letter").text,
                    screen_amount(count, "group").text);
    if (shown < count)
        screen_note(
            "These are the largest %s of %s. For more, raise --limit (up to 1000), or filter.",
            screen_count(shown).text, screen_count(count).text);
    note_unindexed(call);
    return 0;
}

static int show(struct invocation *call)
{
    if (show_record(call, "/dead/record") != 0)
        return -1;
    fflush(stdout);
    blocked_note_followers(call);
    return 0;
}

static int start_job(struct invocation *call, const json_t *body)
{
    json_auto_t *job = action_post(call, "/jobs", body);
    if (!job)
        return -1;
    if (!action_has(call, "detach"))
        return watch_job(call, job);

    g_autofree char *id = watch_job_id(job);
    if (call->as_json)
        screen_json(job);
    else
        screen_say("Started job %s. `retryd jobs watch %s` follows it.", id, id);
    return 0;
}

static int run_jobs(struct invocation *call, const char *action, const char *warning)
{
    const char *target = action_value(call, "to"), *rate = action_value(call, "rate");
    double per_second = 0;
    if (rate && units_parse_rate(rate, &per_second, &call->err) != 0) {
        error_wrap(&call->err, "--rate");
        call->is_misuse = true;
        return -1;
    }
    if (action_has(call, "detach") && call->argument_count > 1)
        return MISUSE(call, "each id is a job of its own, so --detach takes one id or a filter");

    json_auto_t *members =
        json_pack("{s:s, s:s*, s:s*}", "action", action, "target", target, "rate", rate);
    g_autofree char *manner =
        g_strdup_printf("%s%s%s%s", target ? " to " : "", target ? target : "", rate ? " at " : "",
                        rate ? rate : "");
    note_unindexed(call);
    json_auto_t *bodies =
        selection_confirm(call, &(struct bulk){ "/jobs", action, "dead letter", manner, warning,
                                                "`retryd dead list` has the ids", members });
    for (size_t i = 0; i < json_array_size(bodies); i++) {
        if (i > 0 && rate)
            g_usleep((gulong)(G_USEC_PER_SEC / per_second));
        if (start_job(call, json_array_get(bodies, i)) != 0)
            return -1;
    }
    return bodies ? 0 : -1;
}

static int replay(struct invocation *call)
{
    /* The job would wait for a target that is paused. */
    note_problems(call, "paused");
    return run_jobs(call, "replay", NULL);
}

static int discard(struct invocation *call)
{
    blocked_note_followers(call);
    return run_jobs(call, "discard",
                    "A discard cannot be undone. `retryd dead export` keeps a copy.");
}

static bool write_line(void *count, struct slice line)
{
    ++*(int64_t *)count;
    screen_json_text(line);
    return !ferror(stdout);
}

static int export(struct invocation *call)
{
    int64_t count = 0;
    json_auto_t *filters = selection_filters(call);
    if (action_has(call, "all") && json_object_size(json_array_get(filters, 0)) > 0)
        return MISUSE(call, "--all goes with neither ids nor filters; see --help");
    for (size_t i = 0; i < json_array_size(filters); i++) {
        int64_t count_before = count;
        json_t *filter = json_array_get(filters, i);
        if (action_has(call, "decoded"))
            json_object_set_new(filter, "decoded", json_string("true"));
        json_auto_t *end =
            action_send(call, &(struct remote_request){ "GET", "/dead/export", filter, NULL,
                                                        write_line, &count });
        if (!end && count > 0)
            error_wrap(&call->err, "the export is incomplete");
        if (!end)
            return -1;
        if (call->argument_count > 0 && count == count_before)
            return FAIL(&call->err,
                        "no dead letter matches \"%.300s\"; `retryd dead list` has the ids",
                        reply_text(filter, "id"));
    }
    if (fflush(stdout) == 0)
        screen_note("Exported %s.", screen_amount(count, "dead letter").text);
    note_unindexed(call);
    return 0;
}

static int import(struct invocation *call)
{
    note_unindexed(call);
    return import_dead_letters(call);
}

enum { FILTERS = FLAGS_FILTER | FLAGS_DEAD_FILTER | FLAGS_REF };

#define FILTER_HELP                                                                                \
    "All filters must match. A TIME is 2030-01-31T09:00:00Z, or how long ago: 2h.\n"               \
    "A REASON is exhausted, not_retryable, malformed, refused or undeliverable.\n\n"

#define JOB_HELP                                                                                   \
    "Give ids, filters or --all. The work is a job in retryd, on the dead letters\n"               \
    "that were counted. It outlives this command and a restart: see `retryd jobs`.\n" FILTER_HELP

static const struct action actions[] = {
    { "dead list", "[ID...]", "List dead letters, newest first.",
      FILTER_HELP "Example:\n  retryd dead list --topic orders --error timeout --since 2h",
      FILTERS | FLAGS_LIMIT | FLAGS_ORDER, list },
    { "dead groups", "", "Count dead letters by cause, largest group first.",
      "Errors that differ only in ids or numbers, shown as #, have one cause.\n" FILTER_HELP
      "Example:\n  retryd dead groups --since 2h",
      FILTERS | FLAGS_LIMIT, groups },
    { "dead show", "ID", "Show one dead letter with its failures and its payload.",
      "--as raw writes only the bytes of the value that a replay would send.\n"
      "--as source writes it as an edit takes it: as JSON, if it has a schema.\n\n"
      "Example:\n  retryd dead show ID --as source > value.json",
      FLAGS_REF | FLAGS_SHOW, show },
    { "dead edit", "ID", "Change what a replay of one dead letter will send.",
      "The original is kept. An edit builds on earlier ones, and sends nothing.\n"
      "A key or a value that has a schema is given as JSON, and encoded.\n\n"
      "Example:\n  retryd dead edit ID --value-file value.json --header schema=2",
      FLAGS_REF | FLAGS_EDIT | FLAGS_TARGET, edit_dead_letter },
    { "dead replay", "[ID...]", "Send dead letters to their targets again.",
      JOB_HELP "Example:\n  retryd dead replay --cause 3fa81c09b2d4 --rate 500/s",
      FILTERS | FLAGS_ALL | FLAGS_BULK | FLAGS_JOB | FLAGS_TARGET, replay },
    { "dead discard", "[ID...]", "Give up on dead letters for good.",
      JOB_HELP "Example:\n  retryd dead discard --topic clicks --until 30d",
      FILTERS | FLAGS_ALL | FLAGS_BULK | FLAGS_JOB, discard },
    { "dead erase", "[ID...]", "Discard dead letters, and remove their payloads everywhere.",
      "Give ids, filters or --all. All that was replayed, discarded or edited away\n"
      "before goes too. It waits until every store and retryd's topics are rid of it.\n" FILTER_HELP
      "Example:\n  retryd dead erase --key customer-4711",
      FILTERS | FLAGS_ALL | FLAGS_BULK | FLAGS_ERASE, erase_dead_letters },
    { "dead export", "[ID...]", "Write dead letters as JSON Lines, oldest first, losing no byte.",
      "Without ids or filters it writes all of them.\n" FILTER_HELP
      "Example:\n  retryd dead export --topic orders > orders.jsonl",
      FILTERS | FLAGS_ALL | FLAGS_EXPORT, export },
    { "dead import", "[FILE]", "Apply the changes made to an export, as edits.",
      "Change original.key, original.value, original.headers or target in its lines,\n"
      "or the same members of edit where a line has one. Without FILE it reads a pipe.\n\n"
      "Example:\n  retryd dead export --topic orders | jq '.target = \"orders-v2\"' |\n"
      "    retryd dead import --dry-run",
      FLAGS_IMPORT, import },
    { 0 },
};

int dead_main(int argc, char **argv)
{
    return action_choose(actions, argc, argv);
}
