/* `retryd pause` and `retryd resume`: hold and let go of a target, on every instance. */
#include "cli/action.h"
#include "cli/command.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "config/options.h"

/* Any name can be paused, so a misspelt one would hold nothing, unnoticed. */
static void note_if_unknown(struct invocation *call, const char *topic)
{
    json_auto_t *status = action_get(call, "/status", NULL);
    const json_t *targets = json_object_get(status, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        if (g_str_equal(reply_text(json_array_get(targets, i), "topic"), topic))
            return;
    }
    if (status)
        screen_note("This instance has had no record for %s so far; check the name.", topic);
}

static int set_paused(struct invocation *call, bool is_paused)
{
    if (call->argument_count != 1 || !is_topic_name(slice_of(call->arguments[0])))
        return MISUSE(call, "give one topic's name; `retryd status` lists the targets");
    const char *topic = call->arguments[0];
    g_autofree char *path = g_strconcat("/pauses/", topic, NULL);
    json_auto_t *answer =
        action_send(call, &(struct remote_request){ is_paused ? "PUT" : "DELETE", path });
    if (!answer)
        return -1;
    if (call->as_json)
        screen_json(answer);
    else if (is_paused)
        screen_say("%s is paused. Its records wait until `retryd resume %s`.", topic, topic);
    else
        screen_say("%s is not paused now.", topic);
    if (is_paused)
        note_if_unknown(call, topic);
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
        "pause", "TOPIC", "Hold all retries and replays for a topic, on every instance.",
        "The pause lasts through restarts, until `retryd resume TOPIC`. Records keep\n"
        "arriving and wait. Other topics are not held.",
        .run = hold
    };
    return action_run(&action, argc, argv);
}

int resume_main(int argc, char **argv)
{
    static const struct action action = {
        "resume", "TOPIC", "Let go of a paused topic, on every instance.",
        "What fell due meanwhile goes at once, unless [target:TOPIC] has a rate.", .run = let_go
    };
    return action_run(&action, argc, argv);
}
