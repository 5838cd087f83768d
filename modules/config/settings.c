#include "config/settings.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

#include "base/slice.h"

/* What comes along, unseen, with text that is pasted from a web page or a word processor. The two
 * joiners belong to the word after a letter that is not ASCII, as in Persian or an emoji. */
#define ODD_SPACE                                                                                  \
    "(?:\xC2\xA0|\xE2\x80[\x80-\x8B\x8E\x8F\xAF]|(?<![\x80-\xFF])\xE2\x80[\x8C\x8D]|\xE3\x80\x80|" \
    "\xEF\xBB\xBF)"
#define CURLY_QUOTE "\xE2\x80[\x98-\x9E]"

/* inih cuts long lines and section names, ends a password at " ;", and joins an indented line to
 * the key above. So it gets each line without its indentation and judges the syntax, while
 * headings and values are taken whole from the line itself. */
struct ini_reading {
    GPtrArray *settings;
    const char *path;
    char **lines;
    int number; /* Of the line that inih has, from 1. */
    char *section;
    char *name;
    struct error *err;
    int failed_at;
};

static void setting_free(void *pointer)
{
    struct setting *setting = pointer;
    g_free(setting->section);
    g_free(setting->name);
    g_free(setting->key);
    g_free(setting->value);
    g_free(setting->origin);
    g_free(setting);
}

GPtrArray *settings_new(void)
{
    return g_ptr_array_new_with_free_func(setting_free);
}

const struct setting *settings_find(const GPtrArray *settings, const char *section,
                                    const char *name, const char *key)
{
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = settings->pdata[i];
        if (g_str_equal(setting->key, key) && g_str_equal(setting->section, section) &&
            g_strcmp0(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

/* librdkafka has two names for these. */
static const char *usual_key(const char *key)
{
    return g_str_equal(key, "metadata.broker.list") ? "bootstrap.servers"
           : g_str_equal(key, "sasl.mechanisms")    ? "sasl.mechanism"
                                                    : key;
}

void settings_put(GPtrArray *settings, const char *section, const char *name, const char *key,
                  const char *value, const char *origin)
{
    key = usual_key(key);
    struct setting *setting = g_new(struct setting, 1);
    *setting = (struct setting){ g_strdup(section), g_strdup(name), g_strdup(key), g_strdup(value),
                                 g_strdup(origin) };

    guint index = 0;
    if (g_ptr_array_find(settings, settings_find(settings, section, name, key), &index)) {
        setting_free(settings->pdata[index]);
        settings->pdata[index] = setting;
    } else {
        g_ptr_array_add(settings, setting);
    }
}

bool settings_is_secret(const char *key)
{
    return g_regex_match_simple("password|passphrase|secret|key\\.pem|(jaas|oauthbearer)\\.config",
                                key, G_REGEX_RAW, 0);
}

char *settings_heading(const char *section, const char *name)
{
    return name ? g_strdup_printf("[%s:%s]", section, name) : g_strdup_printf("[%s]", section);
}

int settings_blame(const struct setting *setting, struct error *err)
{
    g_autofree char *heading = settings_heading(setting->section, setting->name);
    error_wrap(err, "%s: %s %s", setting->origin, heading, setting->key);
    return -1;
}

/* The first group of `pattern` in `text` for the caller to free, or NULL. */
static char *capture(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Returns false unless the line is a heading, with at most a comment after it. */
static bool read_heading(struct ini_reading *reading, const char *line)
{
    g_autofree char *heading = capture("^\\[([^;#=]*)\\][ \t]*(?:[;#]|$)", line);
    if (!heading)
        return false;

    g_auto(GStrv) parts = g_strsplit(heading, ":", 2);
    g_free(reading->section);
    g_free(reading->name);
    reading->section = g_ascii_strdown(parts[0] ? g_strstrip(parts[0]) : "", -1);
    reading->name = parts[0] && parts[1] ? g_strdup(g_strstrip(parts[1])) : NULL;
    return true;
}

static char *next_line(char *buffer, int size, void *stream)
{
    struct ini_reading *reading = stream;
    char *line = reading->lines[reading->number];
    if (!line)
        return NULL;
    reading->number++;

    g_strlcpy(buffer, g_strstrip(line), (gsize)size - 2);
    if (line[0] == '[')
        g_strlcpy(buffer, read_heading(reading, line) ? "[]" : "[", (gsize)size);
    else if (g_regex_match_simple("^(?:[ \t]|" ODD_SPACE ")*+(?:[;#]|$)", line, G_REGEX_RAW, 0))
        buffer[0] = '\0';
    return buffer;
}

/* The value without a comment after it or quotes around it. */
static char *plain_value(const char *text)
{
    char *quoted = capture("^[ \t]*(?|\"([^\"]*)\"|'([^']*)')[ \t]*(?:[;#]|$)", text);
    if (quoted)
        return quoted;
    g_auto(GStrv) parts = g_regex_split_simple("(?:^|[ \t])[;#]", text, G_REGEX_RAW, 0);
    return g_strdup(parts[0] ? g_strstrip(parts[0]) : "");
}

/* The line itself stays out of the message: it may be a piece of a secret. */
static int bad_syntax(const char *path, int number, struct error *err)
{
    return FAIL(err, "%s:%d: write [section], key = value on one line, or ; before a comment", path,
                number);
}

static bool is_pasted(const char *key, const char *value)
{
    const char *pattern =
        settings_is_secret(key) ? "^" ODD_SPACE "|" ODD_SPACE "$" : ODD_SPACE "|^" CURLY_QUOTE;
    return g_regex_match_simple(ODD_SPACE, key, G_REGEX_RAW, 0) ||
           g_regex_match_simple(pattern, value, G_REGEX_RAW, 0);
}

static int add_line(struct ini_reading *reading, const char *raw_key)
{
    g_autofree char *key = g_ascii_strdown(raw_key, -1);
    g_autofree char *origin = g_strdup_printf("%s:%d", reading->path, reading->number);
    if (!*key || strpbrk(key, " \t"))
        return bad_syntax(reading->path, reading->number, reading->err);
    if (reading->settings->len == SETTINGS_KEYS_MAX)
        return FAIL(reading->err, "%s: more keys than the limit of %d", origin, SETTINGS_KEYS_MAX);
    if (!reading->section)
        return FAIL(reading->err, "%s: %s needs a section above it, such as [kafka]", origin, key);

    const char *text = strpbrk(reading->lines[reading->number - 1], "=:") + 1;
    g_autofree char *value =
        settings_is_secret(key) ? g_strchug(g_strdup(text)) : plain_value(text);
    if (is_pasted(key, value))
        return FAIL(reading->err,
                    "%s: has a no-break or invisible space, or a curly quote; type the line again",
                    origin);

    const struct setting *earlier =
        settings_find(reading->settings, reading->section, reading->name, usual_key(key));
    if (earlier && !g_str_equal(earlier->value, value)) {
        g_autofree char *heading = settings_heading(reading->section, reading->name);
        return FAIL(reading->err, "%s: %s %s: has another value at %s; keep one of them", origin,
                    heading, key, earlier->origin);
    }
    settings_put(reading->settings, reading->section, reading->name, key, value, origin);
    return 0;
}

static int on_pair(void *user, const char *section, const char *key, const char *cut_value)
{
    struct ini_reading *reading = user;
    if (reading->failed_at == 0 && add_line(reading, key) != 0)
        reading->failed_at = reading->number;
    return reading->failed_at == 0;
}

int settings_parse_ini(GPtrArray *settings, const char *path, const char *contents, size_t size,
                       struct error *err)
{
    if (memchr(contents, '\0', size))
        return FAIL(err, "%s: is not plain text, perhaps UTF-16; save it as UTF-8", path);

    const char *bom = "\xEF\xBB\xBF";
    size_t start = slice_starts_with((struct slice){ contents, size }, bom) ? strlen(bom) : 0;
    g_autofree char *text = g_strndup(contents + start, size - start);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", text, G_REGEX_RAW, 0);

    struct ini_reading reading = { .settings = settings, .path = path, .lines = lines, .err = err };
    int bad_line = ini_parse_stream(next_line, &reading, on_pair, &reading);
    g_free(reading.section);
    g_free(reading.name);

    if (bad_line != 0 && bad_line != reading.failed_at)
        return bad_syntax(path, bad_line, err);
    return bad_line == 0 ? 0 : -1;
}

GString *settings_read_file(const char *path, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_format(err, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) contents = g_string_sized_new(SETTINGS_FILE_MAX + 1);
    g_string_set_size(contents, fread(contents->str, 1, SETTINGS_FILE_MAX + 1, file));
    int failure = ferror(file) ? errno : 0;
    fclose(file);

    if (failure != 0)
        error_format(err, "%s: %s", path, g_strerror(failure));
    else if (contents->len > SETTINGS_FILE_MAX)
        error_format(err, "%s: is larger than the limit of 1 MiB", path);
    else
        return g_steal_pointer(&contents);
    return NULL;
}

char *settings_read_token(const char *path, struct error *err)
{
    g_autoptr(GString) contents = settings_read_file(path, err);
    if (!contents)
        return NULL;
    char *token = capture("^(?:\\xef\\xbb\\xbf)?\\s*([!-~]+)\\s*\\z", contents->str);
    if (!token)
        error_format(err, "%s must hold one token and nothing else", path);
    return token;
}

int settings_read_ini(GPtrArray *settings, const char *path, struct error *err)
{
    g_autoptr(GString) contents = settings_read_file(path, err);
    return contents ? settings_parse_ini(settings, path, contents->str, contents->len, err) : -1;
}
