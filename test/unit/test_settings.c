/* The ini file and the environment, as text. */
#include "config/environment.h"
#include "expect.h"

static struct error err;

static int parse(GPtrArray *settings, const char *ini)
{
    return settings_parse_ini(settings, "retryd.ini", ini, strlen(ini), &err);
}

static const char *value_of(const GPtrArray *settings, const char *section, const char *name,
                            const char *key)
{
    const struct setting *setting = settings_find(settings, section, name, key);
    return setting ? setting->value : "(not set)";
}

static void a_file_reads_the_same_however_it_was_saved_or_typed(void **state)
{
    const char *const files[] = {
        "[retry]\nprefix = Team\n[target:Orders]\nrate = 5/s\n",
        "\xEF\xBB\xBF[retry]\r\nprefix = Team\r\n[target:Orders]\r\nrate = 5/s",
        "[retry]\n\u00a0\n\u00a0; it\u2019s\nprefix = Team ; \u00a0\n[target:Orders]\nrate = 5/s",
        "[retry]\rprefix = Team\r[target:Orders]\rrate = 5/s\r",
        "\n\n  [ RETRY ]  \n\tPrefix=Team \t\n\n[Target : Orders]\n    RATE : 5/s\n",
        "; caf\xE9\n[retry] ; [not this]\n# x\nprefix = Team # x\n[target:Orders]#\nrate = 5/s ; x",
        "[retry]\nprefix = \"Team\"\n[target:Orders]\nrate = '5/s' ; it's \"slow\"\n",
        "[retry]\nprefix = Team\n[target:Orders]\nrate = 5/s\n[retry]\nprefix = Team\n",
    };
    EACH (file, files) {
        g_autoptr(GPtrArray) settings = settings_new();
        assert_int_equal(parse(settings, *file), 0);
        assert_int_equal(settings->len, 2);
        assert_string_equal(value_of(settings, "retry", NULL, "prefix"), "Team");
        assert_string_equal(value_of(settings, "target", "Orders", "rate"), "5/s");
    }
}

static void long_values_comments_and_section_names_survive(void **state)
{
    g_autofree char *name = g_strnfill(249, 'n');
    g_autoptr(GString) servers = g_string_new("first:1");
    for (int i = 0; i < 500; i++)
        g_string_append_printf(servers, ",broker-%d.example:9092", i);
    g_autofree char *ini =
        g_strdup_printf("; %s\n[kafka]\nbootstrap.servers = %s\n[target:%s]\nrate = 1/s\n",
                        servers->str, servers->str, name);

    g_autoptr(GPtrArray) settings = settings_new();
    assert_int_equal(parse(settings, ini), 0);
    assert_int_equal(settings->len, 2);
    assert_string_equal(value_of(settings, "kafka", NULL, "bootstrap.servers"), servers->str);
    assert_string_equal(value_of(settings, "target", name, "rate"), "1/s");
}

static void odd_characters_survive_in_secrets_and_in_quotes(void **state)
{
    const char *const cases[][3] = {
        { "sasl.password", "a ;b #c=d:e $f %g \\h", "a ;b #c=d:e $f %g \\h" },
        { "sasl.username", "\u0645\u06cc\u200c\u0631", "\u0645\u06cc\u200c\u0631" },
        { "sasl.password", ";#", ";#" },
        { "sasl.password", "\u201ca\u00a0b", "\u201ca\u00a0b" },
        { "ssl.key.password", "\"quoted\"", "\"quoted\"" },
        { "sasl.username", "a;b#c", "a;b#c" },
        { "sasl.username", "\"a ;b #c\" ; comment", "a ;b #c" },
        { "sasl.username", "'#\"'", "#\"" },
        { "sasl.username", "\xC3\xA0#1", "\xC3\xA0#1" },
        { "sasl.username", "\"\"", "" },
        { "sasl.username", "; comment", "" },
    };
    EACH (row, cases) {
        g_autofree char *ini = g_strdup_printf("[kafka]\n%s = %s\r\n", (*row)[0], (*row)[1]);
        g_autoptr(GPtrArray) settings = settings_new();
        assert_int_equal(parse(settings, ini), 0);
        assert_string_equal(value_of(settings, "kafka", NULL, (*row)[0]), (*row)[2]);
    }
}

static void a_line_that_cannot_be_read_is_named_but_not_shown(void **state)
{
    const char *const lines[] = {
        "hunter2", "  hunter2",         "sasl.password hunter2:x",  "= hunter2",
        "[retry",  "[retry ; hunter2]", "[retry] prefix = hunter2", "[retry] hunter2",
    };
    EACH (line, lines) {
        g_autofree char *ini = g_strdup_printf(MINIMAL_INI "%s\nclient.id = x\n", *line);
        g_autoptr(GPtrArray) settings = settings_new();
        assert_fails(parse(settings, ini), "retryd.ini:3: write [section], key = value");
        assert_null(strstr(err.text, "hunter2"));
    }
}

static void characters_that_pasting_leaves_behind_are_named(void **state)
{
    const char *const lines[] = {
        "client.id = \u00a0a",     "client.id\u00a0= a",        "\ufeffclient.id = a",
        "client.id = a,\u200bb",   "client.id = \u201ca\u201d", "sasl.password =\u00a0a",
        "sasl.password = a\u202f", "client.id = a\u200db",
    };
    EACH (line, lines) {
        g_autofree char *ini = g_strdup_printf(MINIMAL_INI "%s\n", *line);
        g_autoptr(GPtrArray) settings = settings_new();
        assert_fails(parse(settings, ini), "retryd.ini:3: has a no-break or invisible space");
    }
}

static void what_is_ambiguous_or_too_large_is_refused(void **state)
{
    g_autoptr(GPtrArray) settings = settings_new();
    assert_fails(parse(settings, "prefix = a\n"), "retryd.ini:1: prefix needs a section above it");
    assert_fails(parse(settings, "[retry]\nprefix = a\n\nPREFIX = b\n"),
                 "retryd.ini:4: [retry] prefix: has another value at retryd.ini:2");
    assert_fails(settings_parse_ini(settings, "retryd.ini", "\xFF\xFE[\0k\0", 6, &err),
                 "save it as UTF-8");
    assert_fails(settings_read_ini(settings, "test", &err), "test: Is a directory");
    assert_fails(settings_read_ini(settings, "/dev/zero", &err), "limit of 1 MiB");

    g_autoptr(GString) many = g_string_new("[kafka]\n");
    for (int i = 0; i < SETTINGS_KEYS_MAX; i++)
        g_string_append_printf(many, "%d=\n", i);
    assert_fails(parse(settings, many->str), "more keys than the limit of 6000");
}

static void the_environment_overrides_the_file(void **state)
{
    char *environment[] = {
        "RETRYD_KAFKA_BOOTSTRAP_SERVERS=a:1,b:2", "RETRYD_KAFKA_SASL_PASSWORD= a=b ;c \r\n",
        "RETRYD_RETRY_MAX_DELAY= 2d\r",           "RETRYD_TARGET_EU_ORDERS_V2_ALLOW_COMPACTED=yes",
        "RETRYD_ADOPT_OLD_BILLING_TOPICS=dlt",    NULL,
    };
    g_autoptr(GPtrArray) settings = settings_new();
    assert_int_equal(parse(settings, MINIMAL_INI "[target:EU.orders-v2]\nrate = 1/s\n"), 0);
    environment_apply(settings, environment);

    assert_int_equal(settings->len, 6);
    assert_string_equal(value_of(settings, "kafka", NULL, "bootstrap.servers"), "a:1,b:2");
    assert_string_equal(value_of(settings, "kafka", NULL, "sasl.password"), " a=b ;c ");
    assert_string_equal(value_of(settings, "retry", NULL, "max_delay"), "2d");
    assert_string_equal(value_of(settings, "target", "EU.orders-v2", "allow_compacted"), "yes");
    assert_string_equal(value_of(settings, "adopt", "old_billing", "topics"), "dlt");
}

static void variables_that_kubernetes_sets_are_left_alone(void **state)
{
    char *environment[] = {
        "RETRYD_PORT=tcp://127.0.0.1:8480",
        "RETRYD_SERVICE_HOST=127.0.0.1",
        "RETRYD_KAFKA_SERVICE_HOST=127.0.0.1",
        "RETRYD_KAFKA_PORT_9092_TCP_PORT=9092",
        "RETRYD_HTTP_PORT=tcp://127.0.0.1:8480",
        "RETRYD_HTTP_SERVICE_PORT=8480",
        "RETRYD_=",
        "",
        NULL,
    };
    g_autoptr(GPtrArray) settings = settings_new();
    environment_apply(settings, environment);
    assert_int_equal(settings->len, 0);
}

int main(void)
{
    const struct CMUnitTest settings[] = {
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved_or_typed),
        cmocka_unit_test(long_values_comments_and_section_names_survive),
        cmocka_unit_test(odd_characters_survive_in_secrets_and_in_quotes),
        cmocka_unit_test(a_line_that_cannot_be_read_is_named_but_not_shown),
        cmocka_unit_test(characters_that_pasting_leaves_behind_are_named),
        cmocka_unit_test(what_is_ambiguous_or_too_large_is_refused),
        cmocka_unit_test(the_environment_overrides_the_file),
        cmocka_unit_test(variables_that_kubernetes_sets_are_left_alone),
    };
    return cmocka_run_group_tests(settings, NULL, NULL);
}
