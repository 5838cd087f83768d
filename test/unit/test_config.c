/* What the settings mean. */
#include <stdlib.h>

#include "base/clock.h"
#include "expect.h"

static struct error err;

static char *printed(const struct config *config)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    config_print(config, out);
    fclose(out);
    return text;
}

static void only_the_brokers_are_required(void **state)
{
    struct config *config = expect_config(MINIMAL_INI);
    g_autofree char *topics = g_strjoinv(" ", config->topics);
    assert_string_equal(topics,
                        "retry-act-00h01m retry-act-00h05m retry-act-00h30m retry-act-01h00m");
    assert_string_equal(config->group_id, "retryd");
    assert_string_equal(config->dead_letter_topic, "retry-dlq");
    assert_string_equal(config->state_topic, "retry-state");
    assert_int_equal(config->delays.count, 4);
    assert_int_equal(config->delays.ms[3], HOUR_MS);
    assert_int_equal(config->max_delay_ms, 7 * DAY_MS);
    assert_int_equal(config->sweep_interval_ms, 10000);
    assert_int_equal(config->store_max_bytes, 10 * GIB);
    assert_true(config->create_topics && config->listen.is_loopback);
    config_free(config);

    assert_null(try_config("", &err));
    assert_contains(err.text, "add bootstrap.servers = HOST:PORT");
    assert_null(try_config("[kafka]\nbootstrap.servers =\n", &err));
    assert_contains(err.text, "retryd.ini:2: [kafka] bootstrap.servers: is required");
}

static void a_prefix_renames_what_is_not_given(void **state)
{
    struct config *config = expect_config(MINIMAL_INI "[retry]\nstate_topic = s\nprefix = team\n");
    assert_string_equal(config->topics[0], "team-act-00h01m");
    assert_string_equal(config->dead_letter_topic, "team-dlq");
    assert_string_equal(config->group_id, "teamd");
    assert_string_equal(config->state_topic, "s");
    config_free(config);
}

static void a_mistake_is_told_with_file_line_key_and_mend(void **state)
{
    const char *const mistakes[][3] = {
        { "retry", "max_delay = 15", "\"15\" needs a unit, such as 15s or 15m" },
        { "retry", "max_delay = 366d", "\"366d\" is not between 1ms and 365d" },
        { "retry", "max_delay = 10m", "30m in delays is longer than max_delay" },
        { "retry", "delays = 1m, 8d", "8d in delays is longer than max_delay" },
        { "retry", "max_dealy = 1d", "no such key; this section has prefix, topics" },
        { "retry", "listen = 127.0.0.1:1", "no such key here; move it to [http]" },
        { "retry", "client.id = x", "no such key here; move it to [kafka]" },
        { "retry", "topics = a b", "\"a b\" needs commas" },
        { "retry", "topics = a, a", "a is named twice" },
        { "retry", "topics = retry-dlq", "retry-dlq is named twice" },
        { "retry", "prefix = a/b", "\"a/b\" is not a topic name" },
        { "retry", "create_topics = maybe", "\"maybe\" is neither true nor false" },
        { "retry", "partitions = 0", "\"0\" is not a whole number from 1 to 1000" },
        { "store", "path = ", "needs a value" },
        { "store", "max_size = 1MiB", "\"1MiB\" is not between 4MiB and 8TiB" },
        { "http", "listen = 8480", "\"8480\" is not an IP address and a port" },
        { "http", "listen = 127.0.0.1:65536", "\"127.0.0.1:65536\" is not an IP address" },
        { "http", "listen = 0.0.0.0:8480", "0.0.0.0:8480 is open to other machines" },
        { "log", "level = loud", "\"loud\" is not one of debug, info, warn, error" },
        { "kafka", "client.id = app-${POD}", "has a variable that nothing has filled in" },
        { "kafka", "sasl.password = ${PASSWORD}", "has a variable" },
        { "store", "path = $HOME/retryd.db", "has a variable" },
        { "retry", "allow_targets = {{ .Values.topics }}", "has a variable" },
        { "kafka", "group.id = ", "needs a value" },
        { "kafka:eu", "client.id = x", "the section takes no name" },
        { "target", "rate = 5/s", "the section needs one name" },
        { "target:a, b", "rate = 5/s", "the section needs one name" },
        { "target:\u00a0a", "rate = 5/s", "the section needs one name in ASCII" },
        { "target:a", "rate = 5", "\"5\" is not a rate, such as 500/s" },
        { "retry", "due_timer = true", "is gone" },
        { "adopt:a", "topics = retry-state", "retry-state is named twice" },
        { "adopt:a", "group = billing", "the section needs topics" },
        { "adopt:a", "topic_header = from", "the section needs topics" },
        { "schema_registry", "url = registry:8081", "must be one address such as https://" },
        { "schema_registry", "url = https://ann:pw@registry", "must be one address" },
        { "schema_registry", "url = http://a:8081,http://b:8081", "must be one address" },
        { "schema_registry", "username = ann", "username and password go together" },
        { "retyr", "prefix = a", "no such section; use [kafka], [retry]" },
    };
    EACH (row, mistakes) {
        const char *section = (*row)[0], *line = (*row)[1];
        g_autofree char *ini = g_strdup_printf(MINIMAL_INI "[%s]\n%s\n", section, line);
        g_autofree char *wanted = g_strdup_printf("retryd.ini:4: [%s] %.*s: %s", section,
                                                  (int)strcspn(line, " "), line, (*row)[2]);
        assert_null(try_config(ini, &err));
        assert_contains(err.text, wanted);
    }
}

static void a_rule_that_a_default_breaks_blames_the_line_that_was_written(void **state)
{
    g_autofree char *ini = g_strdup_printf(MINIMAL_INI "[retry]\nprefix = %0245d\n", 0);
    assert_null(try_config(ini, &err));
    assert_contains(err.text, "retryd.ini:4: [retry] prefix: ");
}

static void brokers_are_taken_in_any_spelling_that_names_hosts(void **state)
{
    const char *const lines[][2] = {
        { "metadata.broker.list = a:1, b:2", "a:1,b:2" },
        { "bootstrap.servers = [\"a:1\", \"[::1]:2\"]", "a:1,[::1]:2" },
        { "bootstrap.servers = [::1]", "[::1]" },
        { "bootstrap.servers = SASL_SSL://a_b:1 c\nsasl.username = "
          "$ConnectionString\nsasl.password = a${b}c",
          "SASL_SSL://a_b:1 c" },
        { "bootstrap.servers = ${BROKERS}", NULL },
        { "bootstrap.servers = a:1;b:2", NULL },
        { "bootstrap.servers = https://a:1", NULL },
        { "bootstrap.servers = <your broker>", NULL },
    };
    EACH (row, lines) {
        g_autofree char *ini = g_strconcat("[kafka]\n", (*row)[0], NULL);
        struct config *config = try_config(ini, &err);
        assert_int_equal(config != NULL, (*row)[1] != NULL);
        if (config)
            assert_string_equal(
                settings_find(config->settings, "kafka", NULL, "bootstrap.servers")->value,
                (*row)[1]);
        else
            assert_contains(err.text, "retryd.ini:2: [kafka] bootstrap.servers: ");
        config_free(config);
    }
}

static void a_mistake_in_the_environment_names_the_variable(void **state)
{
    char *environment[] = { "RETRYD_KAFKA_BOOTSTRAP_SERVERS=a:1", "RETRYD_STORE_SIZE=1GiB", NULL };
    assert_null(config_load(NULL, environment, &err));
    assert_contains(err.text, "RETRYD_STORE_SIZE: [store] size: no such key");
}

static void a_section_with_an_underscore_can_be_set_in_the_environment(void **state)
{
    char *environment[] = { "RETRYD_KAFKA_BOOTSTRAP_SERVERS=a:1",
                            "RETRYD_SCHEMA_REGISTRY_URL=https://b/c//", NULL };
    struct config *config = config_load(NULL, environment, &err);
    assert_string_equal(config->registry.url, "https://b/c");
    config_free(config);
}

static void only_loopback_addresses_go_without_tokens(void **state)
{
    const char *const addresses[] = { "localhost:1", "127.9.9.9:1", "[::1]:1", "[::]:1" };
    EACH (address, addresses) {
        g_autofree char *ini = g_strdup_printf(MINIMAL_INI "[http]\nlisten = %s\n", *address);
        struct config *config = try_config(ini, &err);
        assert_int_equal(config == NULL, g_str_equal(*address, "[::]:1"));
        config_free(config);
    }
}

static void for_each_key_an_exact_section_wins_then_the_first_glob(void **state)
{
    struct config *config =
        expect_config(MINIMAL_INI "[target:ord*]\nrate = 1/s\n"
                                  "[target:*]\nrate = 2/s\nallow_compacted = ON\n"
                                  "[target:orders]\nrate = 3/s\n"
                                  "[target:order[0-9]]\nallow_compacted = no\n"
                                  "[target:stock]\nallow_compacted = no\n");
    const struct target_config wanted[] = {
        { "orders", 3, true }, { "order7", 1, true }, { "stock", 2, false }, { "Orders", 2, true }
    };
    EACH (target, wanted) {
        assert_true(config_target(config, target->name).rate_per_s == target->rate_per_s);
        assert_int_equal(config_target(config, target->name).allow_compacted,
                         target->allow_compacted);
    }
    config_free(config);
}

static void some_targets_are_refused_whatever_is_allowed(void **state)
{
    struct config *config = expect_config(
        MINIMAL_INI "[retry]\nallow_targets = __*, retry*, dlt, o?\n[adopt:a]\ntopics = dlt\n");
    assert_int_equal(config_check_target(config, slice_of("o1"), &err), 0);
    const char *const refusals[][2] = {
        { "__consumer_offsets", "internal" },
        { "retry-act-00h05m", "retryd's own" },
        { "retry-dlq", "retryd's own" },
        { "retry-state", "retryd's own" },
        { "retry-state-progress", "retryd's own" },
        { "dlt", "retryd's own" },
        { "o12", "allow_targets" },
        { "..", "not a topic name" },
    };
    EACH (row, refusals)
        assert_fails(config_check_target(config, slice_of((*row)[0]), &err), (*row)[1]);
    assert_fails(config_check_target(config, BYTES("o1\0x"), &err), "not a topic name");
    config_free(config);
}

static void the_printed_settings_hide_secrets_and_read_back_the_same(void **state)
{
    struct config *config =
        expect_config(MINIMAL_INI "sasl.password = hunter2\nssl.key.pem = hunter2\n"
                                  "sasl.oauthbearer.client.secret = hunter2\nclient.id = \"a #1\"\n"
                                  "[target:a*]\nrate = 1/s\n[adopt:b]\ntopics = c\n");
    g_autofree char *text = printed(config);
    assert_null(strstr(text, "hunter2"));
    assert_contains(text, "sasl.password = ********\n");
    assert_contains(text, "[target:a*]\nrate = 1/s\n");

    struct config *again = expect_config(text);
    g_autofree char *text_again = printed(again);
    assert_string_equal(text_again, text);
    config_free(again);
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest config[] = {
        cmocka_unit_test(only_the_brokers_are_required),
        cmocka_unit_test(a_prefix_renames_what_is_not_given),
        cmocka_unit_test(a_mistake_is_told_with_file_line_key_and_mend),
        cmocka_unit_test(a_rule_that_a_default_breaks_blames_the_line_that_was_written),
        cmocka_unit_test(brokers_are_taken_in_any_spelling_that_names_hosts),
        cmocka_unit_test(a_mistake_in_the_environment_names_the_variable),
        cmocka_unit_test(a_section_with_an_underscore_can_be_set_in_the_environment),
        cmocka_unit_test(only_loopback_addresses_go_without_tokens),
        cmocka_unit_test(for_each_key_an_exact_section_wins_then_the_first_glob),
        cmocka_unit_test(some_targets_are_refused_whatever_is_allowed),
        cmocka_unit_test(the_printed_settings_hide_secrets_and_read_back_the_same),
    };
    return cmocka_run_group_tests(config, NULL, NULL);
}
