/* `retryd rate`: paces a topic's retries, on all instances together. */
#include "base/topic_name.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/pause.h"
#include "cli/reply.h"
#include "cli/screen.h"

/* In the shortest unit in which it is at least 1. For the caller to free. */
static char *format_rate(const json_t *item)
{
    double rate = json_number_value(json_object_get(item, "rate_per_s"));
    return rate >= 1        ? g_strdup_printf("%.8g/s", rate)
           : rate * 60 >= 1 ? g_strdup_printf("%g/m", rate * 60)
                            : g_strdup_printf("%g/h", rate * 3600);
}

static void decorate(json_t *item)
{
    g_autofree char *rate = format_rate(item);
    json_object_set_new(item, "rate", json_string(rate));
    if (!*reply_text(item, "by"))
        json_object_set_new(item, "by", json_string("the ini file"));
}

static int list(struct invocation *call)
{
    static const struct column columns[] = {
        { "TOPIC", "topic" },
        { "RATE", "rate" },
        { "SET", "at_ms", CELL_MOMENT },
        { "BY", "by" },
        { 0 },
    };
    json_auto_t *page = listing_print(
        call, &(struct listing){ "/rates", columns, "No topic has a rate.", decorate });
    return page ? 0 : -1;
}

static int run(struct invocation *call)
{
    if (call->argument_count == 0)
        return list(call);
    const char *topic = call->arguments[0];
    if (call->argument_count != 2 || !is_topic_name(slice_of(topic)))
        return MISUSE(call, "give a topic's name, and a rate such as 500/s or off");

    bool is_off = g_ascii_strcasecmp(call->arguments[1], "off") == 0;
    g_autofree char *path = g_strconcat("/rates/", topic, NULL);
    json_auto_t *body = is_off ? NULL : json_pack("{s:s}", "rate", call->arguments[1]);
    json_auto_t *answer = action_send(
        call, &(struct remote_request){ is_off ? "DELETE" : "PUT", path, .body = body });
    if (!answer)
        return -1;
    g_autofree char *rate = format_rate(answer);
    if (call->as_json)
        screen_json(answer);
    else if (json_is_null(json_object_get(answer, "rate_per_s")))
        screen_say("%s has no rate now.", topic);
    else
        screen_say("%s goes at up to %s, %s.", topic, rate,
                   is_off ? "as the ini file says" : "on all instances together");
    if (!is_off)
        note_if_unknown(call, topic, topic);
    return 0;
}

int rate_main(int argc, char **argv)
{
    static const struct action action = {
        "rate", "[TOPIC RATE|off]",
        "Pace a topic's retries and replays, on all instances together.",
        "TOPIC is the one that the records came from, or the one that they go to. The rate\n"
        "holds at once and through restarts, in place of one in the ini file, until it is\n"
        "set to off. Without arguments, this lists the rates.\n\n"
        "Example:\n  retryd rate orders 500/s",
        .run = run
    };
    return action_run(&action, argc, argv);
}
