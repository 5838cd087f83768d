/* `retryd outages`: the dependencies that records wait for. */
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/reply.h"
#include "cli/screen.h"

static void decorate(json_t *outage)
{
    int64_t recovered = reply_integer(outage, "recovered");
    const json_t *eta = json_object_get(outage, "eta_ms");
    if (!*reply_text(outage, "dependency"))
        json_object_set_new(outage, "dependency", json_string("(everything)"));
    if (g_str_equal(reply_text(outage, "state"), "down"))
        return;
    json_object_del(outage, "next_probe_ms");
    json_object_set_new(
        outage, "state",
        json_sprintf("recovering: %s through%s%s%s", screen_count(recovered).text,
                     json_is_integer(eta) ? ", " : "",
                     json_is_integer(eta) ? screen_span(json_integer_value(eta)).text : "",
                     json_is_integer(eta) ? " left" : ""));
}

static int list(struct invocation *call)
{
    static const struct column columns[] = {
        { "GROUP", "group" },
        { "DEPENDENCY", "dependency" },
        { "SINCE", "since_ms", CELL_MOMENT },
        { "WAITING", "waiting", CELL_COUNT },
        { "STATE", "state" },
        { "NEXT PROBE", "next_probe_ms", CELL_MOMENT },
        { "LAST ERROR", "error" },
        { 0 },
    };
    if (call->argument_count > 0)
        return MISUSE(call, "did not expect \"%.40s\"; see --help", call->arguments[0]);
    json_auto_t *page =
        listing_print(call, &(struct listing){ "/outages", columns,
                                               "No record waits for a dependency.", decorate });
    return page ? 0 : -1;
}

static int probe(struct invocation *call)
{
    if (call->argument_count > 1)
        return MISUSE(call, "give one dependency, or none for all");
    json_auto_t *body =
        json_pack("{s:s*, s:s*}", "group", action_value(call, "group"), "dependency",
                  call->argument_count > 0 ? call->arguments[0] : NULL);
    json_auto_t *answer = action_post(call, "/outages/probe", body);
    if (!answer)
        return -1;
    if (call->as_json)
        screen_json(answer);
    if (reply_integer(answer, "probes") == 0)
        return FAIL(&call->err,
                    "nothing was probed: no such outage has a record that waits and is not paused");
    if (!call->as_json)
        screen_say("Sent %s. `retryd outages` shows what came of it.",
                   screen_amount(reply_integer(answer, "probes"), "probe").text);
    return 0;
}

static const struct action actions[] = {
    { "outages list", "", "List the dependencies that records wait for, oldest first.",
      "These records spend no attempt. retryd probes with one of them every few seconds,\n"
      "and lets the rest through as fast as the dependency takes them.",
      FLAGS_TOPIC | FLAGS_GROUP | FLAGS_LIMIT, list },
    { "outages probe", "[DEPENDENCY]", "Send a probe now.",
      "Without DEPENDENCY it probes every outage.", FLAGS_GROUP, probe },
    { 0 },
};

int outages_main(int argc, char **argv)
{
    return action_choose_or_first(actions, argc, argv);
}
