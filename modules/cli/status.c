/* `retryd status`: what waits, what is overdue, what is dead, what is paused, and who holds what.
 */
#include "cli/action.h"
#include "cli/command.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/table.h"

static void print_totals(const json_t *status)
{
    screen_say(
        "retryd %s in group %s: %s, up %s", reply_text(status, "version"),
        reply_text(status, "group"),
        json_is_true(json_object_get(status, "ready")) ? "ready" : "NOT READY",
        screen_span(reply_integer(status, "now_ms") - reply_integer(status, "started_at_ms")).text);
    const json_t *problems = json_object_get(status, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++)
        screen_say("  ! %s", reply_text(json_array_get(problems, i), "message"));

    const json_t *totals = json_object_get(status, "totals");
    const json_t *store = json_object_get(status, "store");
    g_autofree char *used =
        g_format_size_full((guint64)reply_integer(store, "used_bytes"), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *room =
        g_format_size_full((guint64)reply_integer(store, "room_bytes"), G_FORMAT_SIZE_IEC_UNITS);
    printf("\nWaiting       %s (%s overdue), and %s not yet read\n",
           screen_count(reply_integer(totals, "waiting")).text,
           screen_count(reply_integer(totals, "overdue")).text,
           screen_count(reply_integer(totals, "unread")).text);
    printf("Dead letters  %s\n", screen_count(reply_integer(totals, "dead_letters")).text);
    printf("Since start   %s received, %s released, %s dead\n",
           screen_count(reply_integer(totals, "received")).text,
           screen_count(reply_integer(totals, "released")).text,
           screen_count(reply_integer(totals, "dead")).text);
    printf("Store         %s used, %s free\n", used, room);
}

static void print_section(const struct column *columns, const json_t *rows)
{
    if (json_array_size(rows) > 0)
        putchar('\n');
    table_print(&(struct table){ columns }, rows);
}

static void print_targets(const json_t *status)
{
    static const struct column columns[] = {
        { "SOURCE", "source" },
        { "GROUP", "group" },
        { "WAITING", "waiting", CELL_COUNT },
        { "OVERDUE", "overdue", CELL_COUNT },
        { "NEXT", "next_due_ms", CELL_MOMENT },
        { "RELEASED", "released", CELL_COUNT },
        { "DEAD", "dead", CELL_COUNT },
        { "TARGET", "topic" },
        { "HELD BY", "held_by" },
        { 0 },
    };
    static const struct column pause_columns[] = {
        { "PAUSED", "topic" },
        { "GROUP", "group" },
        { "WHEN", "at_ms", CELL_MOMENT },
        { "BY", "by" },
        { 0 },
    };
    const json_t *targets = json_object_get(status, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        json_t *target = json_array_get(targets, i);
        const json_t *rate = json_object_get(target, "rate_per_s");
        if (json_is_true(json_object_get(target, "paused")))
            json_object_set_new(target, "held_by", json_string("pause"));
        else if (*reply_text(target, "problem"))
            json_object_set(target, "held_by", json_object_get(target, "problem"));
        else if (json_is_number(rate))
            json_object_set_new(target, "held_by",
                                json_sprintf("rate %g/s", json_number_value(rate)));
    }
    print_section(columns, targets);
    print_section(pause_columns, json_object_get(status, "pauses"));
}

static void print_instance(const json_t *partitions)
{
    g_autofree char *text = table_partitions(partitions);
    g_auto(GStrv) topics = g_strsplit(text, ", ", -1);
    for (char **topic = topics; *topic; topic++)
        screen_say("  %s", *topic);
}

static void print_instances(const json_t *instances)
{
    for (size_t i = 0; i < json_array_size(instances); i++) {
        const json_t *instance = json_array_get(instances, i);
        putchar('\n');
        screen_say("%s, at %s, holds:", reply_text(instance, "name"), reply_text(instance, "host"));
        print_instance(json_object_get(instance, "partitions"));
    }
}

static int run(struct invocation *call)
{
    json_auto_t *status = action_get(call, "/status", NULL);
    if (!status)
        return -1;
    if (!call->as_json) {
        print_totals(status);
        print_targets(status);
        fflush(stdout);
    }

    /* Only the broker knows the instances, and the rest matters most when it is away. */
    json_auto_t *group = action_get(call, "/instances", NULL);
    if (!group)
        return -1;
    json_object_set(status, "instances", json_object_get(group, "items"));
    if (call->as_json)
        screen_json(status);
    else
        print_instances(json_object_get(group, "items"));
    if (json_is_true(json_object_get(group, "is_rebalancing")))
        screen_note("The group is rebalancing, so instances and partitions may be missing.");
    if (*reply_text(group, "problem"))
        screen_note("The other instances are unknown: %s", reply_text(group, "problem"));
    return 0;
}

int status_main(int argc, char **argv)
{
    static const struct action action = {
        "status", "", "Show what waits, what is overdue, what is dead and what is paused.",
        "The counts are those of all instances together. The exit status is 0 if retryd\n"
        "answered, and a partition that they lack is among the problems.",
        .run = run
    };
    return action_run(&action, argc, argv);
}
