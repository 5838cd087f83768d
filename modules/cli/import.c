#include "cli/import.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/json_file.h"
#include "cli/reply.h"
#include "cli/screen.h"

/* Under what proxies take by default. A longer line goes by itself. */
enum { BATCH_LINES = 500, BATCH_BYTES = 512 * 1024 };

struct import {
    struct invocation *call;
    json_t *batch, *counts;
    int64_t numbers[BATCH_LINES]; /* Of the batch's lines. */
    size_t batch_bytes;
};

static void count(struct import *import, const char *outcome)
{
    json_object_set_new(import->counts, outcome,
                        json_integer(reply_integer(import->counts, outcome) + 1));
}

static void fail_line(struct import *import, int64_t number, const char *problem)
{
    screen_note("line %" PRId64 ": %s", number, problem);
    count(import, "failed");
}

static int send_batch(struct import *import)
{
    struct invocation *call = import->call;
    json_auto_t *body =
        json_pack("{s:O, s:b, s:b}", "records", import->batch, "restore",
                  action_has(call, "restore"), "dry_run", action_has(call, "dry-run"));
    size_t size = json_array_size(import->batch);
    json_auto_t *answer = size > 0 ? action_post(call, "/dead/import", body) : json_object();
    if (!answer && (size > 1 || remote_status(call->remote) != 413)) {
        error_wrap(&call->err, "stopped at line %" PRId64 ", and it is safe to import again",
                   import->numbers[0]);
        return -1;
    }
    for (size_t i = 0; i < size; i++) {
        const json_t *item = json_array_get(json_object_get(answer, "items"), i);
        if (!item || *reply_text(item, "error"))
            fail_line(import, import->numbers[i],
                      item ? reply_text(item, "error") : call->err.text);
        else
            count(import, reply_text(item, "outcome"));
    }
    json_array_clear(import->batch);
    import->batch_bytes = 0;
    return 0;
}

static int take_value(void *context, const struct json_found *found)
{
    struct import *import = context;
    bool is_line = json_is_object(found->value);
    if ((!is_line || json_array_size(import->batch) == BATCH_LINES ||
         import->batch_bytes + found->size_bytes > BATCH_BYTES) &&
        send_batch(import) != 0)
        return -1;

    if (is_line) {
        import->numbers[json_array_size(import->batch)] = found->line;
        import->batch_bytes += found->size_bytes;
        json_array_append(import->batch, found->value);
        return 0;
    }
    g_autofree char *problem = found->value
                                   ? g_strdup("it is a list; `jq '.[]'` makes lines of one")
                                   : g_strconcat("it is not a JSON object: ", found->problem, NULL);
    fail_line(import, found->line, problem);
    return 0;
}

static void print_counts(struct invocation *call, const json_t *counts)
{
    bool is_dry = action_has(call, "dry-run");
    g_autoptr(GString) text = g_string_new(is_dry ? "Would edit " : "Edited ");
    g_string_append(text, screen_amount(reply_integer(counts, "edited"), "dead letter").text);
    if (action_has(call, "restore"))
        g_string_append_printf(text, " and restore%s %s", is_dry ? "" : "d",
                               screen_count(reply_integer(counts, "restored")).text);
    g_string_append_printf(text, "; %s unchanged",
                           screen_count(reply_integer(counts, "unchanged")).text);
    static const char *const others[][2] = {
        { "resolved", "already replayed or discarded" },
        { "missing", "not here" },
        { "failed", "failed" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        int64_t number = reply_integer(counts, others[i][0]);
        if (number > 0)
            g_string_append_printf(text, ", %s %s", screen_count(number).text, others[i][1]);
    }
    screen_say("%s.%s", text->str, is_dry ? " Nothing was changed." : "");
}

static int report(struct invocation *call, const json_t *counts)
{
    if (call->as_json)
        screen_json(counts);
    else
        print_counts(call, counts);

    int64_t failed = reply_integer(counts, "failed"), missing = reply_integer(counts, "missing");
    int64_t left = failed + missing + reply_integer(counts, "resolved");
    if (missing > 0)
        screen_note("Those that are not here are another deployment's, or were resolved long ago. "
                    "--restore adds them.");
    if (left > 0)
        return FAIL(&call->err, "%s cannot be imported", screen_amount(left, "line").text);
    return 0;
}

int import_dead_letters(struct invocation *call)
{
    const char *path = call->argument_count > 0 ? call->arguments[0] : "-";
    bool is_input = g_str_equal(path, "-");
    if (call->argument_count > 1 || (call->argument_count == 0 && isatty(STDIN_FILENO)))
        return MISUSE(call, "give one file that `retryd dead export` wrote, or pipe it in");
    FILE *file = is_input ? stdin : fopen(path, "re");
    if (!file)
        return FAIL(&call->err, "cannot read %s: %s", path, g_strerror(errno));

    json_auto_t *batch = json_array();
    json_auto_t *counts = json_pack("{s:i, s:i, s:i, s:i, s:i, s:i}", "edited", 0, "restored", 0,
                                    "unchanged", 0, "resolved", 0, "missing", 0, "failed", 0);
    struct import import = { call, batch, counts };
    int rc = json_file_read(file, take_value, &import, &call->err);
    if (!is_input)
        fclose(file);
    return rc == 0 && send_batch(&import) == 0 ? report(call, counts) : -1;
}
