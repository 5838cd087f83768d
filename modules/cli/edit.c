#include "cli/edit.h"

#include <errno.h>

#include "base/units.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"

#define FILE_MAX (64 * MIB) /* The most that [retry] max_record_size can be. */

static json_t *bytes_of(struct slice bytes)
{
    return json_pack("{s:o}", "base64", json_base64(bytes));
}

static int read_file(struct invocation *call, const char *path, GString *contents)
{
    bool is_stdin = g_str_equal(path, "-");
    FILE *file = is_stdin ? stdin : fopen(path, "re");
    if (!file)
        return MISUSE(call, "cannot read %s: %s", path, g_strerror(errno));
    char chunk[BUFSIZ];
    while (contents->len <= FILE_MAX && !feof(file) && !ferror(file))
        g_string_append_len(contents, chunk, (gssize)fread(chunk, 1, sizeof chunk, file));
    int problem = ferror(file) ? errno : 0;
    if (!is_stdin)
        fclose(file);

    if (problem)
        return MISUSE(call, "cannot read %s: %s", path, g_strerror(problem));
    if (contents->len > FILE_MAX)
        return MISUSE(call, "%s has more than 64MiB, which no record can hold", path);
    return 0;
}

/* Sets "key" or "value" from --PART, --PART-file or --null-PART. */
static int take_part(struct invocation *call, const char *part, json_t *changes)
{
    g_autofree char *file_flag = g_strconcat(part, "-file", NULL);
    g_autofree char *null_flag = g_strconcat("null-", part, NULL);
    const char *text = action_value(call, part), *path = action_value(call, file_flag);
    bool is_null = action_has(call, null_flag);
    if (!!text + !!path + is_null > 1)
        return MISUSE(call, "give only one of --%s, --%s and --%s", part, file_flag, null_flag);

    g_autoptr(GString) bytes = g_string_new(text);
    if (path && read_file(call, path, bytes) != 0)
        return -1;
    if (text || path || is_null)
        json_object_set_new(changes, part,
                            is_null ? json_null() : bytes_of(slice_of_string(bytes)));
    return 0;
}

/* Returns where the first of that name stood, or -1. */
static ssize_t remove_headers(json_t *headers, struct slice name)
{
    ssize_t first = -1;
    for (size_t i = json_array_size(headers); i-- > 0;) {
        g_autoptr(GString) found = reply_bytes(json_object_get(json_array_get(headers, i), "name"));
        if (found && slice_equal(slice_of_string(found), name)) {
            json_array_remove(headers, i);
            first = (ssize_t)i;
        }
    }
    return first;
}

static int change_headers(struct invocation *call, json_t *headers)
{
    for (char **name = action_values(call, "remove-header"); name && *name; name++) {
        if (remove_headers(headers, slice_of(*name)) < 0)
            return FAIL(&call->err, "it has no header \"%.60s\"; `retryd dead show` lists them",
                        *name);
    }
    for (char **pair = action_values(call, "header"); pair && *pair; pair++) {
        const char *equals = strchr(*pair, '=');
        if (!equals || equals == *pair)
            return MISUSE(call, "--header takes NAME=VALUE, not \"%.60s\"", *pair);
        struct slice name = { *pair, (size_t)(equals - *pair) };
        ssize_t place = remove_headers(headers, name);
        json_array_insert_new(headers, place < 0 ? json_array_size(headers) : (size_t)place,
                              json_pack("{s:o, s:o}", "name", bytes_of(name), "value",
                                        bytes_of(slice_of(equals + 1))));
    }
    return 0;
}

/* The API takes the whole list of headers, so start from the one that a replay would send now. */
static int take_headers(struct invocation *call, json_t *query, json_t *changes)
{
    if (!action_has(call, "header") && !action_has(call, "remove-header"))
        return 0;
    json_auto_t *record = action_get(call, "/dead/record", query);
    if (!record)
        return -1;
    const json_t *edit = json_object_get(record, "edit");
    json_object_set_new(query, "seen",
                        json_sprintf("%" G_GINT64_FORMAT, reply_integer(edit, "at_ms")));
    json_t *headers = json_object_get(edit, "headers");
    if (!headers)
        headers = json_object_get(json_object_get(record, "original"), "headers");
    json_object_set(changes, "headers", headers);
    return change_headers(call, headers);
}

int edit_dead_letter(struct invocation *call)
{
    if (!g_strcmp0(action_value(call, "key-file"), "-") &&
        !g_strcmp0(action_value(call, "value-file"), "-"))
        return MISUSE(call, "standard input can give the key or the value, but not both");
    json_auto_t *query = selection_one(call);
    json_auto_t *changes = json_pack("{s:s*}", "target", action_value(call, "to"));
    if (!query || take_part(call, "key", changes) != 0 || take_part(call, "value", changes) != 0 ||
        take_headers(call, query, changes) != 0)
        return -1;

    bool undoes = action_has(call, "undo");
    if (undoes && json_object_size(changes) > 0)
        return MISUSE(call, "--undo goes with no other change");
    if (!undoes && json_object_size(changes) == 0)
        return MISUSE(call, "say what to change, such as --value-file FILE; see --help");

    if (!undoes && action_has(call, "raw"))
        json_object_set_new(query, "raw", json_string("true"));
    const struct remote_request undo = { "DELETE", "/dead/edit", query };
    const struct remote_request patch = { "PATCH", "/dead/record", query, changes };
    json_auto_t *record = action_send(call, undoes ? &undo : &patch);
    if (!record)
        return -1;
    if (call->as_json)
        screen_json(record);
    else if (undoes)
        screen_say("%s is as it was when it died.", reply_text(record, "id"));
    else
        screen_say("Edited %s. The original is kept; `retryd dead replay` sends the new version.",
                   reply_text(record, "id"));
    return 0;
}
