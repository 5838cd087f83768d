#include "sys/properties.h"

#include <curl/curl.h>
#include <librdkafka/rdkafka.h>

#include "sys/interceptors.h"
#include "sys/msk_token.h"

/* What the delivery guarantee rests on. The user may repeat these values, but not change them. */
static const struct {
    const char *name, *value, *reason;
} fixed[] = {
    { "enable.auto.commit", "false", "retryd commits only what it has delivered" },
    { "auto.commit.enable", "false", "retryd commits only what it has delivered" },
    { "enable.auto.offset.store", "false", "retryd commits only what it has delivered" },
    { "auto.offset.reset", "earliest", "another value skips records" },
    { "acks", "all", "a record leaves the store only once every replica has it" },
    { "request.required.acks", "-1", "a record leaves the store only once every replica has it" },
    { "delivery.report.only.error", "false", "a record leaves the store on its acknowledgement" },
    { "isolation.level", "read_committed", "an aborted record must not be delivered" },
    { "enable.partition.eof", "true", "retryd must know when it has read all decisions" },
    { "partitioner", "murmur2_random", "a key must pick the partition that Java picks" },
    { "allow.auto.create.topics", "false", "a missing target must become a dead letter" },
    { "partition.assignment.strategy", "roundrobin", "all instances must hand over in one way" },
    { "log.queue", "true", "retryd handles all events on its own loop" },
    { "transactional.id", NULL, "retryd uses no transactions" },
    { "group.protocol", NULL, "all instances must hand over in one way" },
    { "enabled_events", NULL, "retryd chooses the events that it needs" },
    { "background_event_cb", NULL, "retryd handles all events on its own loop" },
};

static const char *const common_defaults[] = {
    "client.id",
    "retryd",
    "socket.nagle.disable",
    "true",
    "socket.keepalive.enable",
    "true",
    "log.connection.close",
    "false",
    "reconnect.backoff.max.ms",
    "2000",
    /* How soon a new partition or a recreated topic is noticed. */
    "topic.metadata.refresh.interval.ms",
    "10000",
    "metadata.max.age.ms",
    "900000",
    NULL,
};

/* A property that this version of librdkafka lacks is left out. */
static void set_all(rd_kafka_conf_t *conf, const char *const *pairs)
{
    for (; pairs && *pairs; pairs += 2)
        rd_kafka_conf_set(conf, pairs[0], pairs[1], NULL, 0);
}

static int set_user_property(rd_kafka_conf_t *conf, const struct setting *setting,
                             struct error *err)
{
    /* librdkafka also takes a topic's properties with this in front. */
    const char *name = setting->key;
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        g_autofree char *alias = g_strconcat("topic.", fixed[i].name, NULL);
        if (!g_str_equal(name, fixed[i].name) && !g_str_equal(name, alias))
            continue;
        const char *value = fixed[i].value;
        bool is_all = g_str_has_suffix(name, "acks") &&
                      (g_str_equal(setting->value, "-1") || g_str_equal(setting->value, "all"));
        if (is_all || (value && g_ascii_strcasecmp(setting->value, value) == 0))
            return 0;
        return FAIL(err, "cannot be changed, because %s; remove it", fixed[i].reason);
    }

    /* librdkafka knows a mechanism only in capitals. */
    g_autofree char *text = g_str_equal(name, "sasl.mechanism") ? g_ascii_strup(setting->value, -1)
                                                                : g_strdup(setting->value);
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, text, err->text, sizeof err->text);
    if (result != RD_KAFKA_CONF_OK && g_str_has_prefix(name, "sasl.oauthbearer.") &&
        strstr(err->text, "not supported in this build"))
        return FAIL(err,
                    "librdkafka %s was built without this; retryd's package, bundle and image "
                    "carry one that has it",
                    kafka_version());
    if (result == RD_KAFKA_CONF_UNKNOWN && !strstr(err->text, "Java"))
        return FAIL(err, "librdkafka %s has no such property; check the spelling", kafka_version());
    if (result != RD_KAFKA_CONF_OK && *setting->value && settings_is_secret(name) &&
        strstr(err->text, setting->value))
        return FAIL(err, "librdkafka refuses the value");
    return result == RD_KAFKA_CONF_OK ? 0 : -1;
}

static bool conf_is(const rd_kafka_conf_t *conf, const char *name, const char *wanted)
{
    char value[32] = "";
    rd_kafka_conf_get(conf, name, value, &(size_t){ sizeof value });
    return g_str_equal(value, wanted);
}

/* With no source of tokens, librdkafka would wait in silence for the application to supply one.
 * Before 2.2 it crashes on renewing an unsecured one. */
static bool lacks_tokens(const rd_kafka_conf_t *conf)
{
    return conf_is(conf, "sasl.mechanisms", "OAUTHBEARER") &&
           !conf_is(conf, "sasl.oauthbearer.method", "oidc") &&
           (rd_kafka_version() < 0x02020000 ||
            !conf_is(conf, "enable.sasl.oauthbearer.unsecure.jwt", "true"));
}

bool kafka_uses_iam(const struct config *config)
{
    const struct setting *setting =
        settings_find(config->settings, "kafka", NULL, "sasl.mechanism");
    return setting && g_ascii_strcasecmp(setting->value, "AWS_MSK_IAM") == 0;
}

char *kafka_msk_region(const struct config *config)
{
    const struct setting *brokers =
        settings_find(config->settings, "kafka", NULL, "bootstrap.servers");
    return kafka_uses_iam(config) ? msk_region(brokers ? brokers->value : "") : NULL;
}

/* To librdkafka and the broker it is OAUTHBEARER, with tokens that sys/msk_login.c supplies. */
static int set_iam(rd_kafka_conf_t *conf, const struct config *config, struct error *err)
{
    g_autofree char *region = kafka_msk_region(config);
    if (!conf_is(conf, "security.protocol", "sasl_ssl"))
        error_format(err, "AWS_MSK_IAM needs security.protocol = SASL_SSL");
    else if (conf_is(conf, "sasl.oauthbearer.method", "oidc") ||
             conf_is(conf, "enable.sasl.oauthbearer.unsecure.jwt", "true"))
        error_format(err, "AWS_MSK_IAM makes its own tokens; remove the sasl.oauthbearer keys");
    else if (!region)
        error_format(err, "bootstrap.servers names no AWS region; set AWS_REGION to the cluster's, "
                          "such as eu-west-1");
    else
        return rd_kafka_conf_set(conf, "sasl.mechanism", "OAUTHBEARER", err->text,
                                 sizeof err->text) == RD_KAFKA_CONF_OK
                   ? 0
                   : -1;
    return settings_blame(settings_find(config->settings, "kafka", NULL, "sasl.mechanism"), err);
}

static int check_login(const rd_kafka_conf_t *conf, const struct config *config, struct error *err)
{
    if (lacks_tokens(conf))
        return FAIL(err,
                    "[kafka] OAUTHBEARER needs sasl.oauthbearer.method = oidc; for Amazon MSK, "
                    "set sasl.mechanism = AWS_MSK_IAM");

    /* librdkafka's default is Kerberos, which does not work without settings of its own. */
    bool is_chosen = false;
    for (guint i = 0; i < config->settings->len; i++) {
        const char *key = ((const struct setting *)config->settings->pdata[i])->key;
        is_chosen |= g_str_equal(key, "sasl.mechanism") || g_str_has_prefix(key, "sasl.kerberos.");
    }
    if (is_chosen || !(conf_is(conf, "security.protocol", "sasl_ssl") ||
                       conf_is(conf, "security.protocol", "sasl_plaintext")))
        return 0;
    error_format(err, "needs a sasl.mechanism beside it: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, "
                      "OAUTHBEARER, AWS_MSK_IAM or GSSAPI");
    return settings_blame(settings_find(config->settings, "kafka", NULL, "security.protocol"), err);
}

static int set_user_properties(rd_kafka_conf_t *conf, bool is_consumer, const struct config *config,
                               struct error *err)
{
    for (guint i = 0; i < config->settings->len; i++) {
        const struct setting *setting = config->settings->pdata[i];
        /* This limits what is sent. A consumer takes any record, but would want larger fetches. */
        bool is_for_producers = g_str_equal(setting->key, "message.max.bytes");
        if (!g_str_equal(setting->section, "kafka") || (is_for_producers && is_consumer))
            continue;
        if (set_user_property(conf, setting, err) != 0)
            return settings_blame(setting, err);
    }
    return kafka_uses_iam(config) ? set_iam(conf, config, err) : check_login(conf, config, err);
}

/* For the token endpoint librdkafka adds OpenSSL's authorities to libcurl's own file, and fails if
 * that is missing, as it is for a bundle outside /opt. */
static void find_authorities(rd_kafka_conf_t *conf)
{
    const char *built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
    if (built_in && !g_file_test(built_in, G_FILE_TEST_EXISTS) &&
        conf_is(conf, "https.ca.location", "") && conf_is(conf, "https.ca.pem", ""))
        rd_kafka_conf_set(conf, "https.ca.location", g_getenv("SSL_CERT_FILE"), NULL, 0);
}

static void fetch_no_token(rd_kafka_t *handle, const char *settings, void *context)
{
}

static void take_offline(rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set(conf, "bootstrap.servers", "", NULL, 0);
    if (conf_is(conf, "sasl.oauthbearer.method", "oidc"))
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, fetch_no_token);
}

static rd_kafka_conf_t *make_conf(bool is_consumer, const struct config *config,
                                  const char *const *defaults, struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set_all(conf, common_defaults);
    set_all(conf, defaults);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (fixed[i].value)
            rd_kafka_conf_set(conf, fixed[i].name, fixed[i].value, NULL, 0);
    }

    if (set_user_properties(conf, is_consumer, config, err) != 0) {
        rd_kafka_conf_destroy(conf);
        return NULL;
    }
    find_authorities(conf);
    /* Without that queue, the wish for a token is an event for the loop. */
    rd_kafka_conf_enable_sasl_queue(conf, !kafka_uses_iam(config));
    if (config->is_offline)
        take_offline(conf);
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_LOG | RD_KAFKA_EVENT_ERROR |
                                       RD_KAFKA_EVENT_REBALANCE);
    return conf;
}

rd_kafka_t *properties_make_handle(bool is_consumer, const struct config *config,
                                   const char *const *defaults, const char *const *overrides,
                                   struct error *err)
{
    rd_kafka_conf_t *conf = make_conf(is_consumer, config, defaults, err);
    if (!conf)
        return NULL;
    set_all(conf, overrides);
    rd_kafka_type_t type = is_consumer ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER;
    rd_kafka_t *handle = config->is_offline ? interceptors_new_bare_handle(type, conf, err)
                                            : interceptors_new_handle(type, conf, err);
    if (!handle)
        error_wrap(err, "[kafka]");
    return handle;
}

const char *kafka_shortfall(const struct config *config)
{
    for (guint i = 0; i < config->settings->len && rd_kafka_version() < 0x02060100; i++) {
        const struct setting *setting = config->settings->pdata[i];
        if (g_str_has_prefix(setting->key, "sasl.mechanism") &&
            g_ascii_strncasecmp(setting->value, "SCRAM", 5) == 0)
            return "SCRAM against Kafka 4 needs librdkafka 2.6.1 or later";
    }
    return NULL;
}

const char *kafka_version(void)
{
    return rd_kafka_version_str();
}
