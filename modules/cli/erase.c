#include "cli/erase.h"

#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"
#include "cli/watch.h"
#include "io/loop.h"

enum {
    POLL_MS = 250,
    NOTE_EVERY_MS = 10000,
    HELD_MS = 3000,        /* A short retry can be in the way for a moment. */
    INCOMPLETE_MS = 60000, /* So can a rebalance, or a restart. */
    PATIENCE_MS = 600000,
};

static bool is_all_held(const json_t *left)
{
    for (size_t i = 0; i < json_array_size(left); i++) {
        if (!*reply_text(json_array_get(left, i), "problem"))
            return false;
    }
    return true;
}

static int report(struct invocation *call, const json_t *erasure)
{
    const json_t *left = json_object_get(erasure, "left"),
                 *beyond = json_object_get(erasure, "beyond");
    bool is_done = json_is_true(json_object_get(erasure, "done"));
    int64_t asked_ms = reply_integer(erasure, "asked_at_ms");
    if (call->as_json) {
        screen_json(erasure);
    } else if (asked_ms == 0) {
        screen_say("No erasure has been asked for.");
    } else {
        screen_say(is_done
                       ? "All that was resolved before the erasure (%s) is gone from the stores "
                         "and from retryd's topics."
                       : "The erasure (%s) is done, except in:",
                   screen_moment(asked_ms).text);
        for (size_t i = 0; i < json_array_size(left); i++) {
            const json_t *place = json_array_get(left, i);
            screen_say("  %s, on %s: %s", reply_text(place, "place"), reply_text(place, "instance"),
                       *reply_text(place, "problem") ? reply_text(place, "problem") : "under way");
        }
        if (*reply_text(erasure, "incomplete"))
            screen_say("  what is unknown, because %s", reply_text(erasure, "incomplete"));
        screen_say("It cannot reach:");
        for (size_t i = 0; i < json_array_size(beyond); i++)
            screen_say("  %s", slice_data(json_slice(json_array_get(beyond, i))));
    }
    return is_done ? 0
                   : FAIL(&call->err, "the erasure goes on by itself; `retryd dead erase --status` "
                                      "says how far it is");
}

/* Waits until it is done, or until waiting will not help soon. Takes over the JSON. */
static int follow(struct invocation *call, json_t *first)
{
    json_auto_t *erasure = first;
    int64_t asked_ms = reply_integer(erasure, "asked_at_ms");
    int64_t moved_ms = clock_steady_ms(), complete_ms = moved_ms, noted_ms = moved_ms;
    const int64_t deadline_ms = moved_ms + PATIENCE_MS;
    while (!json_is_true(json_object_get(erasure, "done"))) {
        const json_t *left = json_object_get(erasure, "left");
        int64_t now_ms = clock_steady_ms();
        bool is_complete = !*reply_text(erasure, "incomplete");
        complete_ms = is_complete ? now_ms : complete_ms;
        moved_ms = is_complete && is_all_held(left) ? moved_ms : now_ms;
        if (now_ms - moved_ms > HELD_MS || now_ms - complete_ms > INCOMPLETE_MS ||
            now_ms > deadline_ms)
            break;
        if (now_ms - noted_ms > NOTE_EVERY_MS) {
            noted_ms = now_ms;
            screen_note("Erasing: %s left, such as %s.",
                        screen_amount((int64_t)json_array_size(left), "place").text,
                        reply_text(json_array_get(left, 0), "place"));
        }
        g_usleep(POLL_MS * 1000UL);
        json_auto_t *newer = action_get(call, "/erasure", NULL);
        if (!newer) {
            error_wrap(&call->err,
                       "the erasure goes on, and `retryd dead erase --status` shows it");
            return -1;
        }

        /* Behind a load balancer, an instance that has yet to read of it answers for the last. */
        if (reply_integer(newer, "asked_at_ms") >= asked_ms) {
            json_decref(erasure);
            erasure = json_incref(newer);
        }
    }
    return report(call, erasure);
}

/* Whoever has redacted a payment wants to keep it, and whoever erases a person does not. */
static int refuse_edited(struct invocation *call)
{
    json_auto_t *filters = selection_filters(call);
    int64_t edited = 0;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        json_t *filter = json_array_get(filters, i);
        bool has_filter = json_object_size(filter) > 0;
        if (has_filter == action_has(call, "all"))
            return 0;
        json_auto_t *body = json_pack("{s:O, s:b}", has_filter ? "filter" : "all",
                                      has_filter ? filter : json_true(), "dry_run", true);
        json_auto_t *answer = action_post(call, "/dead/drop-originals", body);
        if (!answer)
            return -1;
        edited += reply_integer(answer, "matched");
    }
    if (edited == 0)
        return 0;
    return FAIL(
        &call->err,
        "this selects %s, so nothing was changed. To keep what is edited and erase only the "
        "originals, add --originals; to lose both, `retryd dead discard` it first",
        screen_amount(edited, "edited dead letter").text);
}

static int resolve(struct invocation *call)
{
    bool is_originals = action_has(call, "originals");
    json_auto_t *members = is_originals ? NULL : json_pack("{s:s}", "action", "discard");
    const struct bulk bulk = {
        is_originals ? "/dead/drop-originals" : "/jobs",
        is_originals ? "erase the originals of" : "erase",
        is_originals ? "edited dead letter" : "dead letter",
        ", and all that has been resolved",
        "This cannot be undone.",
        .members = members,
        .if_none = "What has been resolved is erased all the same.",
    };
    json_auto_t *bodies =
        is_originals || refuse_edited(call) == 0 ? selection_confirm(call, &bulk) : NULL;
    for (size_t i = 0; i < json_array_size(bodies); i++) {
        json_auto_t *answer = action_post(call, bulk.path, json_array_get(bodies, i));
        if (!answer || (!is_originals && watch_job(call, answer) != 0))
            return -1;
        if (is_originals && call->as_json)
            screen_json(answer);
        else if (is_originals)
            screen_say("Kept %s as edited.",
                       screen_amount(reply_integer(answer, "matched"), "dead letter").text);
    }
    return bodies ? 0 : -1;
}

int erase_dead_letters(struct invocation *call)
{
    json_auto_t *filters = selection_filters(call);
    if (action_has(call, "status")) {
        if (json_object_size(json_array_get(filters, 0)) > 0 || action_has(call, "all"))
            return MISUSE(call, "--status is about the latest erasure, and takes no filter");
        json_auto_t *erasure = action_get(call, "/erasure", NULL);
        return erasure ? report(call, erasure) : -1;
    }

    /* Nothing is discarded unless the erasure stands a chance. */
    json_auto_t *trial = json_pack("{s:b}", "dry_run", true);
    json_auto_t *earlier = action_post(call, "/erasure", trial);
    if (!earlier || resolve(call) != 0)
        return -1;
    if (action_has(call, "dry-run"))
        return 0;
    json_t *erasure = action_post(call, "/erasure", NULL);
    return erasure ? follow(call, erasure) : -1;
}
