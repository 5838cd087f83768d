#include "cli/screen.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/loop.h"

enum { DEFAULT_COLUMNS = 80 };

static bool is_unsafe(gunichar c)
{
    GUnicodeType type = g_unichar_type(c);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

static void append_unicode_escape(GString *out, gunichar c)
{
    if (c > 0xffff)
        g_string_append_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
    else
        g_string_append_printf(out, "\\u%04x", c);
}

static char *escape(struct slice bytes, bool is_json)
{
    GString *out = g_string_sized_new(bytes.size);
    for (size_t at = 0; at < bytes.size;) {
        guchar byte = (guchar)bytes.data[at];
        gunichar c = g_utf8_get_char_validated(bytes.data + at, (gssize)(bytes.size - at));
        bool is_valid = g_unichar_validate(c);
        if (is_valid && (g_ascii_isprint(byte) || !is_unsafe(c)))
            g_string_append_unichar(out, c);
        else if (is_valid && (is_json || c >= 0x80))
            append_unicode_escape(out, c);
        else if (c == '\n' || c == '\r' || c == '\t')
            g_string_append(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else
            g_string_append_printf(out, "\\x%02x", byte);
        at += is_valid ? (size_t)g_unichar_to_utf8(c, NULL) : 1;
    }
    return g_string_free(out, FALSE);
}

char *screen_escape(struct slice bytes)
{
    return escape(bytes, false);
}

G_GNUC_PRINTF(2, 0) static void print_line(FILE *stream, const char *format, va_list args)
{
    g_autofree char *line = g_strdup_vprintf(format, args);
    g_autofree char *safe = screen_escape(slice_of(line));
    fprintf(stream, "%s\n", safe);
}

void screen_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stdout, format, args);
    va_end(args);
}

void screen_note(const char *format, ...)
{
    fflush(stdout);
    va_list args;
    va_start(args, format);
    print_line(stderr, format, args);
    va_end(args);
}

void screen_json_text(struct slice text)
{
    g_autofree char *safe = escape(text, true);
    puts(safe);
}

void screen_json(const json_t *json)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    screen_json_text(slice_of(text));
}

size_t screen_columns(FILE *stream)
{
    struct winsize size = { 0 };
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

static size_t character_width(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

size_t screen_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

void screen_cut(char *text, size_t width)
{
    if (screen_width(text) <= width)
        return;
    for (size_t used = strlen("..."); (used += character_width(text)) <= width;)
        text = g_utf8_next_char(text);
    g_strlcpy(text, "...", strlen(text) + 1);
}

struct phrase screen_count(int64_t count)
{
    struct phrase phrase = { "" };
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRId64, MAX(count, 0));
    char *out = phrase.text;
    for (int i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return phrase;
}

struct phrase screen_amount(int64_t count, const char *noun)
{
    struct phrase phrase;
    g_snprintf(phrase.text, sizeof phrase.text, "%s %s%s", screen_count(count).text, noun,
               count == 1 ? "" : "s");
    return phrase;
}

struct phrase screen_span(int64_t span_ms)
{
    static const int64_t units_ms[] = { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS };
    static const char letters[] = "dhms";
    size_t unit = 0;
    while (units_ms[unit] > SECOND_MS && span_ms < units_ms[unit])
        unit++;

    struct phrase phrase;
    int size = g_snprintf(phrase.text, sizeof phrase.text, "%" PRId64 "%c",
                          span_ms / units_ms[unit], letters[unit]);
    int64_t rest = units_ms[unit] > SECOND_MS ? span_ms % units_ms[unit] / units_ms[unit + 1] : 0;
    if (rest > 0)
        g_snprintf(phrase.text + size, sizeof phrase.text - (size_t)size, "%" PRId64 "%c", rest,
                   letters[unit + 1]);
    return phrase;
}

struct phrase screen_moment(int64_t at_ms)
{
    struct phrase phrase;
    int64_t ahead_ms = MAX(at_ms, 0) - clock_system_ms();
    g_snprintf(phrase.text, sizeof phrase.text, ahead_ms > 0 ? "in %s" : "%s ago",
               screen_span(ABS(ahead_ms)).text);
    return phrase;
}
