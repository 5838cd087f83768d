#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

const char *const log_level_names[] = { "debug", "info", "warn", "error", NULL };
const char *const log_format_names[] = { "auto", "json", "text", NULL };

static enum log_level least_level = LOG_LEVEL_INFO;
static bool as_text = true;

static void log_bug(const char *text)
{
    log_error("%s", text);
}

void log_setup(enum log_level level, enum log_format format)
{
    invariant_report = log_bug;
    least_level = level;
    as_text = format == LOG_FORMAT_AUTO ? isatty(STDERR_FILENO) : format == LOG_FORMAT_TEXT;
}

static void format_text(GString *line, const char *time, enum log_level level, const char *message,
                        json_t *fields)
{
    g_string_printf(line, "%s %-5s %s", time, log_level_names[level], message);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (fields, key, value) {
        g_string_append_printf(line, " %s=", key);
        json_append(line, value);
    }

    /* Outside text must not forge a line or steer the terminal. */
    for (char *at = line->str; *at; at = g_utf8_next_char(at)) {
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            memset(at, ' ', (size_t)(g_utf8_next_char(at) - at));
    }
}

void log_write(enum log_level level, json_t *fields, const char *format, ...)
{
    json_auto_t *owned = fields;
    if (level < least_level)
        return;

    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *message = g_utf8_make_valid(raw, -1);
    g_autofree char *time = units_format_time(g_get_real_time() / 1000);

    g_autoptr(GString) line = g_string_new(NULL);
    if (as_text) {
        format_text(line, time, level, message, owned);
    } else {
        json_auto_t *entry = json_pack("{s:s, s:s, s:s}", "time", time, "level",
                                       log_level_names[level], "message", message);
        json_object_update(entry, owned);
        json_append(line, entry);
    }
    g_string_append_c(line, '\n');
    fwrite(line->str, 1, line->len, stderr);
}

bool log_gate_pass(struct log_gate *gate, enum log_level level)
{
    if (level < least_level)
        return false;
    if (least_level == LOG_LEVEL_DEBUG)
        return true;

    int64_t now_ms = g_get_monotonic_time() / 1000;
    if (now_ms - gate->opened_ms >= SECOND_MS) {
        if (gate->asked > LOG_GATE_LINES)
            log_write(level, NULL,
                      "left out %" PRId64 " lines about records; [log] level = debug keeps all",
                      gate->asked - LOG_GATE_LINES);
        *gate = (struct log_gate){ .opened_ms = now_ms };
    }
    return ++gate->asked <= LOG_GATE_LINES;
}

bool log_is_due(int64_t *logged_ms)
{
    int64_t now_ms = g_get_monotonic_time() / 1000;
    if (*logged_ms != 0 && now_ms - *logged_ms < 30 * SECOND_MS)
        return false;
    *logged_ms = now_ms;
    return true;
}
