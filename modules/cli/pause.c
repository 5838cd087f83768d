/* `retryd pause` and `retryd resume`: hold and let go of a topic's retries, on every instance. */
#include "cli/pause.h"

#include "cli/command.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"
#include "config/options.h"

bool note_if_unknown(struct invocation *call, const char *topic, const char *what)
{
    const char *group = action_value(call, "group");
    json_auto_t *status = action_get(call, "/status", NULL);
    const json_t *targets = json_object_get(status, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *route = json_array_get(targets, i);
        if ((g_str_equal(reply_text(route, "topic"), topic) ||
             g_str_equal(reply_text(route, "source"), topic)) &&
            (!group || g_str_equal(reply_text(route, "group"), group)))
            return false;
    }
    if (status)
        screen_note("There has been no record for %s so far; check the name.", what);
    return status != NULL;
}

static char *pause_words(const char *topic, const char *its_group)
{
    return its_group && *its_group ? g_strdup_printf("%s --group %s", topic, its_group)
                                   : g_strdup(topic);
}

static void say_resumed(const json_t *remaining, const char *what)
{
    if (json_array_size(remaining) == 0)
        screen_say("%s is not paused now.", what);
    for (size_t i = 0; i < json_array_size(remaining); i++) {
        const json_t *pause = json_array_get(remaining, i);
        g_autofree char *other =
            pause_words(reply_text(pause, "topic"), reply_text(pause, "group"));
        screen_say("Retries of %s are still held, until `retryd resume %s`.", what, other);
    }
}

static int set_paused(struct invocation *call, bool is_paused)
{
    if (call->argument_count != 1 || !is_topic_name(slice_of(call->arguments[0])))
        return MISUSE(call, "give one topic's name; `retryd status` lists the targets");
    const char *topic = call->arguments[0], *group = action_value(call, "group");
    g_autofree char *path = g_strconcat("/pauses/", topic, NULL);
    g_autofree char *what = pause_words(topic, group);
    if (is_paused && note_if_unknown(call, topic, what) && selection_can_ask() &&
        !action_has(call, "yes") && selection_ask(call, "pause it anyway") != 0)
        return -1;
    json_auto_t *query = json_pack("{s:o*}", "group", json_string(group));
    json_auto_t *answer =
        action_send(call, &(struct remote_request){ is_paused ? "PUT" : "DELETE", path, query });
    if (!answer)
        return -1;
    if (call->as_json)
        screen_json(answer);
    else if (is_paused)
        screen_say("%s is paused. Its records wait until `retryd resume %s`.", what, what);
    else
        say_resumed(json_object_get(answer, "remaining"), what);
    return 0;
}

static int hold(struct invocation *call)
{
    return set_paused(call, true);
}

static int let_go(struct invocation *call)
{
    return set_paused(call, false);
}

int pause_main(int argc, char **argv)
{
    static const struct action action = {
        "pause",
        "TOPIC",
        "Hold a topic's retries and replays, on every instance.",
        "TOPIC is the one that the records came from, or the one that they go to. The pause\n"
        "lasts through restarts, until `retryd resume TOPIC`. Records keep arriving and wait.\n"
        "On a terminal, it asks about a name that has had no record, unless --yes is given.",
        FLAGS_GROUP,
        hold
    };
    return action_run(&action, argc, argv);
}

int resume_main(int argc, char **argv)
{
    static const struct action action = {
        "resume",
        "TOPIC",
        "Let go of a paused topic, on every instance.",
        "What fell due meanwhile goes at once, unless the topic has a rate: see `retryd rate`.",
        FLAGS_GROUP,
        let_go
    };
    return action_run(&action, argc, argv);
}
