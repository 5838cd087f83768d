#include "wire/value_text.h"

enum { WORDS_TESTED_MAX = 8 };

static bool is_mark(char c)
{
    return c != '\0' && strchr("{}[],:\"", c);
}

static bool has_mark(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (is_mark(text.data[i]))
            return true;
    }
    return false;
}

static bool parts_words(char c)
{
    return g_ascii_isspace(c) || (is_mark(c) && c != '"');
}

static bool has_words(struct slice bytes, struct slice text)
{
    size_t start = 0, tested = 0;
    for (size_t end = 0; end <= text.size && tested < WORDS_TESTED_MAX; end++) {
        if (end < text.size && !parts_words(text.data[end]))
            continue;
        if (!slice_contains(bytes, (struct slice){ text.data + start, end - start }))
            return false;
        tested += end > start;
        start = end + 1;
    }
    return true;
}

bool value_may_have_text(struct slice bytes, struct slice text)
{
    return has_mark(text) ? has_words(bytes, text) : slice_contains(bytes, text);
}

/* Drops the white space outside strings. Every other byte there gets a NUL in front, which JSON
 * never has, so that it matches nothing inside a string. */
static GString *flatten(struct slice json, bool is_in_string)
{
    GString *flat = g_string_sized_new(2 * json.size);
    bool is_escaped = false;
    for (size_t i = 0; i < json.size; i++) {
        char c = json.data[i];
        if (!is_in_string && g_ascii_isspace(c))
            continue;
        if (!is_in_string)
            g_string_append_c(flat, '\0');
        g_string_append_c(flat, c);
        is_in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
    }
    return flat;
}

bool value_has_text(struct slice value, struct slice text)
{
    if (slice_contains(value, text))
        return true;
    struct slice json = slice_trim(value);
    if (!(slice_starts_with(json, "{") || slice_starts_with(json, "[")) || !has_mark(text) ||
        !has_words(json, text))
        return false;

    /* A copy can begin anywhere. */
    g_autoptr(GString) flat = flatten(json, false);
    g_autoptr(GString) from_outside = flatten(text, false);
    g_autoptr(GString) from_inside = flatten(text, true);
    return slice_contains(slice_of_string(flat), slice_of_string(from_outside)) ||
           slice_contains(slice_of_string(flat), slice_of_string(from_inside));
}
