/* Holds conf/retryd.ini to the option table. */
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

/* The comment just above an option's line, or "". */
static char *comment_on(const struct option *option, const char *sample)
{
    g_autofree char *pattern =
        g_strdup_printf("^;?\\[%s(?s:.*?)((?:^; .*\n)*)^;%s = ", option->section, option->key);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, sample, 0, &match))
        fail_msg("it lacks [%s] %s", option->section, option->key);
    return g_match_info_fetch(match, 1);
}

static void check_range(const struct option *option, const char *comment)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^; From (\\S+) to (\\S+)\\.$", comment, G_REGEX_MULTILINE, 0);
    if (g_strv_length(parts) < 3)
        fail_msg("[%s] %s lacks \"; From MIN to MAX.\"", option->section, option->key);
    struct error err;
    int64_t min = -1, max = -1;
    assert_int_equal(option->type->parse(option, parts[1], &min, &err), 0);
    assert_int_equal(option->type->parse(option, parts[2], &max, &err), 0);
    assert_int_equal(min, option->min);
    assert_int_equal(max, option->max);
}

static void the_sample_gives_every_range_and_choice(void **state)
{
    g_autofree char *sample = contents_of("conf/retryd.ini");
    for (const struct option *option = options; option->section; option++) {
        g_autofree char *comment = comment_on(option, sample);
        if (option->max > 0)
            check_range(option, comment);
        for (const char *const *choice = option->choices; choice && *choice; choice++)
            assert_contains(comment, *choice);
    }
}

int main(void)
{
    const struct CMUnitTest reference[] = {
        cmocka_unit_test(the_sample_shows_every_option_with_its_default),
        cmocka_unit_test(the_sample_gives_every_range_and_choice),
    };
    return cmocka_run_group_tests(reference, NULL, NULL);
}
