/* Holds conf/retryd.ini and docs/configuration.md to the option table. */
#include "config/options.h"
#include "expect.h"

static char *replaced(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

static char *contents_of(const char *path)
{
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        g_error("cannot read %s; run this from the top of the repository", path);
    return text;
}

static char *shown_default(const struct option *option)
{
    return replaced(option->default_text ? option->default_text : "", "PREFIX", "retry");
}

static bool is_shown(const struct option *option, const struct setting *setting)
{
    g_autofree char *wanted = shown_default(option);
    return g_str_equal(setting->section, option->section) &&
           g_str_equal(setting->key, option->key) &&
           (!option->default_text || g_str_equal(setting->value, wanted));
}

static void the_sample_shows_every_option_with_its_default(void **state)
{
    g_autofree char *sample = contents_of("conf/retryd.ini");
    config_free(expect_config(sample));
    g_autofree char *live = replaced(sample, "^;(?=[a-z[])", "");
    struct config *config = expect_config(live);

    for (const struct option *option = options; option->section; option++) {
        bool is_found = false;
        for (guint i = 0; i < config->settings->len; i++) {
            const struct setting *setting = config->settings->pdata[i];
            is_found |=
                g_str_has_prefix(setting->origin, "retryd.ini") && is_shown(option, setting);
        }
        if (!is_found)
            fail_msg("it lacks [%s] %s, or has another default", option->section, option->key);
    }
    config_free(config);
}

/* `cell` starts with "`MIN` to `MAX`". */
static void check_range(const struct option *option, const char *cell)
{
    g_auto(GStrv) parts = g_strsplit(cell, "`", 5);
    assert_int_equal(g_strv_length(parts), 5);
    struct error err;
    int64_t min = -1, max = -1;
    assert_int_equal(option->type->parse(option, parts[1], &min, &err), 0);
    assert_int_equal(option->type->parse(option, parts[3], &max, &err), 0);
    assert_int_equal(min, option->min);
    assert_int_equal(max, option->max);
}

static void check_row(const struct option *option, const char *heading, const char *row)
{
    g_auto(GStrv) cells = g_strsplit(row, " | ", -1);
    g_autofree char *section = g_strconcat("## `[", option->section, NULL);
    g_autofree char *key = g_strdup_printf("| `%s`", option->key);
    g_autofree char *text = shown_default(option);
    g_autofree char *value = *text ? g_strdup_printf("`%s`", text) : g_strdup("none");
    assert_int_equal(g_strv_length(cells), 4);
    assert_contains(heading, section);
    assert_string_equal(cells[0], key);
    assert_string_equal(cells[1], value);
    if (option->max > 0)
        check_range(option, cells[2]);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        assert_contains(cells[2], *choice);
}

static void the_reference_has_the_tables_rows_with_their_defaults_and_ranges(void **state)
{
    g_autofree char *reference = contents_of("docs/configuration.md");
    g_auto(GStrv) lines = g_strsplit(reference, "\n", -1);
    const struct option *option = options;
    const char *heading = "";
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "##"))
            heading = *line;
        if (!g_str_has_prefix(heading, "## `[") || !g_str_has_prefix(*line, "| `"))
            continue;
        if (option->section)
            check_row(option++, heading, *line);
        else
            fail_msg("the table lacks %s", *line);
    }
    if (option->section)
        fail_msg("the reference lacks [%s] %s", option->section, option->key);
}

int main(void)
{
    const struct CMUnitTest reference[] = {
        cmocka_unit_test(the_sample_shows_every_option_with_its_default),
        cmocka_unit_test(the_reference_has_the_tables_rows_with_their_defaults_and_ranges),
    };
    return cmocka_run_group_tests(reference, NULL, NULL);
}
