#include "cli/show.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/payload.h"
#include "cli/reply.h"
#include "cli/screen.h"
#include "cli/selection.h"

/* --as: a payload_form, or one of these. */
enum { FORM_RAW = PAYLOAD_HEX + 1, FORM_SOURCE, FORM_FITTING };

static const char *const form_names[] = { "json", "text", "hex", "raw", "source" };

static void print_field(const char *label, const char *text)
{
    if (*text)
        screen_say("%-12s%s", label, text);
}

static char *format_time(int64_t at_ms)
{
    g_autofree char *time = units_format_time(at_ms);
    return g_strdup_printf("%s (%s)", time, screen_moment(at_ms).text);
}

static void print_time(const char *label, const json_t *at_ms)
{
    g_autofree char *text = format_time(json_integer_value(at_ms));
    print_field(label, json_is_integer(at_ms) ? text : "");
}

static char *format_bytes(const json_t *json)
{
    g_autoptr(GString) bytes = reply_bytes(json);
    if (!bytes || bytes->len == 0)
        return g_strdup(bytes ? "(empty)" : "(null)");
    return screen_escape(slice_of_string(bytes));
}

static void print_place(const char *label, const json_t *place)
{
    g_autoptr(GString) text = g_string_new(reply_text(place, "topic"));
    if (json_is_integer(json_object_get(place, "partition")))
        g_string_append_printf(text, " [%" PRId64 "]", reply_integer(place, "partition"));
    if (json_is_integer(json_object_get(place, "offset")))
        g_string_append_printf(text, " offset %" PRId64, reply_integer(place, "offset"));
    print_field(label, text->str);
}

static void print_summary(const json_t *record)
{
    print_field("Id", reply_text(record, "id"));
    print_field("Ref", reply_text(record, "ref"));
    print_place("From", json_object_get(record, "original"));
    print_place("Waits on", json_object_get(record, "source"));
    print_field("Target", reply_text(record, "target"));
    print_field("Group", reply_text(record, "group"));
    print_field("Request id", reply_text(record, "request_id"));
    print_field("Reason", reply_text(record, "reason"));
    print_field("Cause", reply_text(record, "cause"));
    print_time("Died", json_object_get(record, "died_at_ms"));
    print_time("Due", json_object_get(record, "due_ms"));
    print_field("Attempt", screen_count(reply_integer(record, "attempt")).text);
    print_field("Replays", screen_count(reply_integer(record, "replays")).text);

    const json_t *remaining = json_object_get(record, "remaining_ms");
    g_autoptr(GString) delays = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(remaining); i++) {
        g_autofree char *delay =
            units_format_duration(json_integer_value(json_array_get(remaining, i)));
        g_string_append_printf(delays, "%s%s", i > 0 ? ", " : "", delay);
    }
    print_field("Then waits", delays->str);
}

static void print_failures(const json_t *failures)
{
    if (json_array_size(failures) > 0)
        puts("\nFailures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        g_autofree char *time = format_time(reply_integer(failure, "at_ms"));
        screen_say("  %s  %s", time, reply_text(failure, "type"));
        g_auto(GStrv) lines = g_strsplit(reply_text(failure, "message"), "\n", -1);
        for (char **line = lines; *line; line++)
            screen_say("    %s", g_strstrip(*line));
    }
}

static const json_t *decoded_of(const json_t *contents, const char *part)
{
    return json_object_get(json_object_get(contents, "decoded"), part);
}

static void print_schema(const char *label, const json_t *decoded)
{
    if (!decoded)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    const char *format = reply_text(decoded, "format"), *subject = reply_text(decoded, "subject");
    g_string_printf(text, "%s%sid %s", format, *format ? ", " : "",
                    reply_text(decoded, "schema_id"));
    if (*subject)
        g_string_append_printf(text, ", %s version %" PRId64, subject,
                               reply_integer(decoded, "version"));
    print_field(label, text->str);
    print_field("Not decoded", reply_text(decoded, "problem"));
}

/* The key, headers and value of the original or of the edit. */
static void print_contents(const json_t *contents, int form)
{
    g_autofree char *key = format_bytes(json_object_get(contents, "key"));
    const char *key_json = reply_text(decoded_of(contents, "key"), "json");
    print_field("Key", *key_json ? key_json : key);
    print_schema("Key schema", decoded_of(contents, "key"));
    const json_t *headers = json_object_get(contents, "headers");
    for (size_t i = 0; i < json_array_size(headers); i++) {
        g_autofree char *name = format_bytes(json_object_get(json_array_get(headers, i), "name"));
        g_autofree char *value = format_bytes(json_object_get(json_array_get(headers, i), "value"));
        screen_say("%-12s%s: %s", i == 0 ? "Headers" : "", name, value);
    }

    g_autoptr(GString) value = reply_bytes(json_object_get(contents, "value"));
    struct slice json = json_slice(json_object_get(decoded_of(contents, "value"), "json"));
    bool is_free = form == FORM_FITTING || form == PAYLOAD_JSON;
    print_schema("Schema", decoded_of(contents, "value"));
    if (!value || (value->len == 0 && !json.data)) {
        print_field("Value", value ? "(empty)" : "(null)");
        return;
    }
    struct slice shown = json.data && is_free ? json : slice_of_string(value);
    enum payload_form fitting = payload_form_of(shown);
    enum payload_form chosen = is_free ? fitting : (enum payload_form)form;
    screen_say("%-12s%s, as %s%s", "Value", screen_amount((int64_t)value->len, "byte").text,
               form_names[chosen],
               form == PAYLOAD_JSON && chosen != PAYLOAD_JSON ? " (it is not JSON)" : "");
    payload_print(shown, chosen);
}

static void print_record(const json_t *record, int form)
{
    print_summary(record);
    print_failures(json_object_get(record, "failures"));
    putchar('\n');
    print_contents(json_object_get(record, "original"), form);

    const json_t *edit = json_object_get(record, "edit");
    if (json_is_object(edit)) {
        g_autofree char *time = format_time(reply_integer(edit, "at_ms"));
        putchar('\n');
        screen_say("Edited by %s at %s. A replay sends:", reply_text(edit, "by"), time);
        print_field("Target", reply_text(edit, "target"));
        print_contents(edit, form);
    }
}

static int write_value(struct invocation *call, const json_t *record, int form)
{
    const json_t *edit = json_object_get(record, "edit");
    const json_t *contents = json_is_object(edit) ? edit : json_object_get(record, "original");
    g_autoptr(GString) value = reply_bytes(json_object_get(contents, "value"));
    if (!value)
        return FAIL(&call->err, "the value is null, so there are no bytes to write");
    if (json_object_get(json_object_get(contents, "value"), "hidden"))
        return FAIL(&call->err, "this token may not see payloads");
    const json_t *decoded = form == FORM_SOURCE ? decoded_of(contents, "value") : NULL;
    if (*reply_text(decoded, "problem"))
        return FAIL(&call->err, "%s; --as raw writes the bytes", reply_text(decoded, "problem"));
    if (decoded)
        puts(reply_text(decoded, "json"));
    else
        fwrite(value->str, 1, value->len, stdout);
    return 0;
}

static int read_form(struct invocation *call, int *form)
{
    const char *name = action_value(call, "as");
    *form = name ? 0 : FORM_FITTING;
    while (*form < FORM_FITTING && g_ascii_strcasecmp(name, form_names[*form]) != 0)
        ++*form;
    if (name && *form == FORM_FITTING)
        return MISUSE(call, "--as takes json, text, hex, raw or source, not \"%.40s\"", name);
    if (name && call->as_json)
        return MISUSE(call, "--json prints the whole record in one form; leave out --as or --json");
    if ((*form == FORM_RAW || *form == FORM_SOURCE) && isatty(STDOUT_FILENO))
        return MISUSE(call, "--as %s writes bytes that could upset the terminal; add > FILE",
                      form_names[*form]);
    return 0;
}

int show_record(struct invocation *call, const char *path)
{
    int form = 0;
    json_auto_t *query = read_form(call, &form) == 0 ? selection_one(call) : NULL;
    json_auto_t *record = query ? action_get(call, path, query) : NULL;
    if (!record)
        return -1;
    if (form == FORM_RAW || form == FORM_SOURCE)
        return write_value(call, record, form);
    if (call->as_json)
        screen_json(record);
    else
        print_record(record, form);
    return 0;
}
