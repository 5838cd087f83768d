#include "cli/payload.h"

#include "cli/screen.h"

enum { INDENT = 2, HEX_ROW = 16 };

enum payload_form payload_form_of(struct slice bytes)
{
    if (!slice_is_text(bytes))
        return PAYLOAD_HEX;
    json_auto_t *json =
        json_loadb(slice_data(bytes), bytes.size,
                   JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return json ? PAYLOAD_JSON : PAYLOAD_TEXT;
}

static void print_indented(struct slice line, int depth)
{
    g_autofree char *safe = screen_escape(line);
    printf("%*s%s\n", INDENT * depth, "", safe);
}

static void end_line(GString *line, int depth)
{
    print_indented(slice_of_string(line), depth);
    g_string_truncate(line, 0);
}

/* Works on the text, because a parser would round long numbers and drop repeated names. */
static void print_json(struct slice json)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int depth = 1;
    bool is_in_string = false, has_just_opened = false;
    for (size_t i = 0; i < json.size; i++) {
        char c = json.data[i];
        if (is_in_string) {
            g_string_append_c(line, c);
            if (c == '\\')
                g_string_append_c(line, json.data[++i]);
            is_in_string = c != '"';
        } else if (!g_ascii_isspace(c)) {
            bool closes = c == '}' || c == ']';
            if (has_just_opened != closes) {
                end_line(line, depth);
                depth += closes ? -1 : 1;
            }
            g_string_append_c(line, c);
            if (c == ':')
                g_string_append_c(line, ' ');
            if (c == ',')
                end_line(line, depth);
            has_just_opened = c == '{' || c == '[';
            is_in_string = c == '"';
        }
    }
    end_line(line, depth);
}

static void print_text(struct slice text)
{
    for (size_t at = 0; at < text.size;) {
        const char *newline = memchr(text.data + at, '\n', text.size - at);
        size_t size = newline ? (size_t)(newline - text.data) - at : text.size - at;
        print_indented((struct slice){ text.data + at, size }, 1);
        at += size + 1;
    }
}

static void print_hex(struct slice bytes)
{
    for (size_t row = 0; row < bytes.size; row += HEX_ROW) {
        size_t size = MIN(bytes.size - row, HEX_ROW);
        printf("%*s%08zx ", INDENT, "", row);
        for (size_t i = 0; i < size; i++)
            printf(" %02x", (guchar)bytes.data[row + i]);
        printf("%*s", (int)(HEX_ROW - size) * 3 + 2, "");
        for (size_t i = 0; i < size; i++)
            putchar(g_ascii_isprint(bytes.data[row + i]) ? bytes.data[row + i] : '.');
        putchar('\n');
    }
}

void payload_print(struct slice bytes, enum payload_form form)
{
    if (form == PAYLOAD_JSON)
        print_json(bytes);
    else if (form == PAYLOAD_TEXT)
        print_text(bytes);
    else
        print_hex(bytes);
}
