#include "wire/cause.h"

enum { HEX_WORD_MIN = 8 };

/* Ids are often joined with these: ord_8f3a, 1f0c-77aa, 10.0.0.7:5432, a@b. */
static bool is_joiner(char c)
{
    return c != '\0' && strchr("-_.:@+", c);
}

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (g_ascii_isalnum(text[size]) ||
           (size > 0 && is_joiner(text[size]) && g_ascii_isalnum(text[size + 1])))
        size++;
    return size;
}

/* A word with a digit or an @ in it, or a long run of hex letters, which a hash may well be. */
static bool is_variable(const char *word, size_t size)
{
    bool all_hex = size >= HEX_WORD_MIN;
    for (size_t i = 0; i < size; i++) {
        if (g_ascii_isdigit(word[i]) || word[i] == '@')
            return true;
        all_hex = all_hex && g_ascii_isxdigit(word[i]);
    }
    return all_hex;
}

void cause_pattern(struct slice message, GString *out)
{
    g_autofree char *text = slice_to_text(slice_cut(slice_trim(message), FAILURE_MESSAGE_MAX));
    text[strcspn(text, "\r\n")] = '\0';

    g_string_truncate(out, 0);
    for (const char *at = text; *at;) {
        /* A minus sign, and the commas of 1,234.50, belong to the number. */
        size_t sign = at[0] == '-' && g_ascii_isdigit(at[1]);
        size_t size = sign + word_size(at + sign);
        while (size > 0 && g_ascii_isdigit(at[size - 1]) && at[size] == ',' &&
               g_ascii_isdigit(at[size + 1]))
            size += 1 + word_size(at + size + 1);

        if (size > 0 && is_variable(at, size))
            g_string_append_c(out, '#');
        else
            g_string_append_len(out, at, (gssize)MAX(size, 1));
        at += MAX(size, 1);
    }
    g_string_truncate(out, slice_cut(slice_of_string(out), CAUSE_PATTERN_MAX).size);
}

int64_t cause_of(const struct wrapper *wrapper, GString *pattern)
{
    struct failure last = { 0 };
    if (wrapper->failure_count > 0)
        last = wrapper->failures[wrapper->failure_count - 1];
    cause_pattern(last.message, pattern);

    const struct slice parts[] = { wrapper->original.topic, wrapper->group,
                                   slice_of(dead_reason_name(wrapper->dead_reason)), last.type,
                                   slice_of_string(pattern) };
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_checksum_update(checksum, (const guchar *)slice_data(parts[i]), (gssize)parts[i].size);
        g_checksum_update(checksum, (const guchar *)"", 1);
    }
    g_autofree char *digits = g_strndup(g_checksum_get_string(checksum), 12);
    return MAX(g_ascii_strtoll(digits, NULL, 16), 1);
}
