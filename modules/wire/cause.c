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

/* Digits that say what went wrong, and not to which record. */
#define GAP "[ :=(\\[\"']{1,3}"
#define END "(?![\\w@]|[-.,:]\\w)"
static const char codes[] =
    "(?i:\\b(?:http(?:/\\d(?:\\.\\d)?)?|status|response|returned|responded(?: with)?)" GAP
    "[1-5]\\d\\d" END ")"
    "|(?i:(?:\\b(?:errno|error|sql.?state)|(?<!zip |postal |post |area |post|zip|bar)code)" GAP
    "-?\\d[\\dA-Z]{0,4}" END ")"
    "|\\b[45]\\d\\d "
    "(?:Bad|Client|Conflict|Forbidden|Gateway|Gone|Internal|Method|Not|Pay|Precondition|Request|"
    "Serv|Too|Un|on [A-Z]|from [A-Z])"
    "|(?:^|\\[)[45]\\d\\d(?:\\]| ?:)"
    "|\\b(?:ORA-\\d{5}|E11000)\\b"
    "|\\b(?:[a-z][a-z\\d_]*\\.){2,}[A-Z][a-z\\d][\\w$]*" END "|\\b[A-Z]\\w*(?:Exception|Error)\\b";

/* Whether a code overlaps the bytes from `start` to `end`. Call it with rising positions. */
static bool has_code(GMatchInfo *match, int start, int end)
{
    int from = 0, to = 0;
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &from, &to);
        if (to > start)
            return from < end;
    }
    return false;
}

bool cause_find_root(struct slice trace, struct failure *root)
{
    /* Those of a suppressed exception are indented. */
    static const char mark[] = "\nCaused by: ";
    const char *last = NULL, *end = slice_data(trace) + trace.size;
    for (const char *at = slice_data(trace);
         (at = memmem(at, (size_t)(end - at), mark, strlen(mark))); last = at)
        at += strlen(mark);
    if (!last)
        return false;

    const char *line_end = memchr(last, '\n', (size_t)(end - last));
    struct slice line =
        slice_trim((struct slice){ last, (size_t)((line_end ? line_end : end) - last) });
    const char *colon = memmem(line.data, line.size, ": ", 2);
    root->type = (struct slice){ line.data, colon ? (size_t)(colon - line.data) : line.size };
    root->message = colon ? (struct slice){ colon + 2, line.size - root->type.size - 2 } : NO_SLICE;
    return true;
}

/* The line of a message that says most, for the caller to free. */
static char *telling_line(struct slice message)
{
    struct failure root;
    if (cause_find_root(message, &root))
        message =
            (struct slice){ root.type.data,
                            root.type.size + (root.message.data ? root.message.size + 2 : 0) };
    g_autofree char *text = slice_to_text(slice_cut(slice_trim(message), FAILURE_MESSAGE_MAX));
    text[strcspn(text, "\r\n")] = '\0';

    /* Spring puts a listener's whole signature in front. */
    const char *line = text;
    const char *const wrappings[] = { "' threw exception; ", "nested exception is " };
    for (size_t i = 0; i < G_N_ELEMENTS(wrappings); i++) {
        const char *found = g_strrstr(line, wrappings[i]);
        line = found ? found + strlen(wrappings[i]) : line;
    }
    return g_strdup(line);
}

/* A quoted name is an id where the message says only that there is no such thing, or one too many.
 * Elsewhere it may be the very fault, and so it is where it names a part of the program. */
#define THING                                                                                      \
    "(?!(?:attribute|argument|bean|bucket|class|column|command|constraint|database|directory|"     \
    "field|file|function|header|host|index|key|member|method|module|name|parameter|property|"      \
    "queue|relation|role|schema|service|state|status|subject|table|topic|type|variable) )[a-z]+ "
#define QUOTED "(['\"`])\\K[^'\"`.]{1,80}(?=\\g{-1}"
static const char missing_names[] =
    "\\b" THING QUOTED " (?:(?:was |is )?(?:not found|unknown)|does not exist|already exists))"
    "|\\b(?:unknown|no such) " THING QUOTED ")";

void cause_pattern(struct slice message, GString *out)
{
    static GRegex *regex, *names;
    if (!regex) {
        regex = g_regex_new(codes, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
        names = g_regex_new(missing_names, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    }
    g_autofree char *line = telling_line(message);
    g_autofree char *masked =
        strpbrk(line, "'\"`") ? g_regex_replace_literal(names, line, -1, 0, "#", 0, NULL) : NULL;
    const char *text = masked ? masked : line;
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(regex, text, 0, &match);

    g_string_truncate(out, 0);
    for (const char *at = text; *at;) {
        /* A minus sign, and the commas of 1,234.50, belong to the number. */
        size_t sign = at[0] == '-' && g_ascii_isdigit(at[1]);
        size_t size = sign + word_size(at + sign);
        while (size > 0 && g_ascii_isdigit(at[size - 1]) && at[size] == ',' &&
               g_ascii_isdigit(at[size + 1]))
            size += 1 + word_size(at + size + 1);

        if (size > 0 && is_variable(at, size) &&
            !has_code(match, (int)(at - text), (int)(at - text) + (int)size))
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
