#include "sys/trial.h"

#include <librdkafka/rdkafka.h>

#include "io/admin.h"
#include "io/producer.h"

/* The properties of Kafka's Java client that librdkafka may lack, and what takes their place. */
static const struct {
    const char *names, *substitute;
} properties[] = {
    { "max\\.request\\.size", "[retry] max_record_size" },
    { "buffer\\.memory", "queue.buffering.max.kbytes" },
    { "fetch\\.max\\.wait\\.ms", "fetch.wait.max.ms" },
    { "send\\.buffer\\.bytes", "socket.send.buffer.bytes" },
    { "receive\\.buffer\\.bytes", "socket.receive.buffer.bytes" },
    { "sasl\\.jaas\\.config", "sasl.username and sasl.password" },
    { "ssl\\.truststore\\.(location|certificates)", "ssl.ca.location, with a PEM file" },
    { "ssl\\.keystore\\.(key|certificate\\.chain)", "ssl.key.pem and ssl.certificate.pem" },
    { "(key|value)\\.(de)?serializer|.*\\.class(es)?|max\\.block\\.ms|max\\.poll\\.records|"
      "default\\.api\\.timeout\\.ms|client\\.dns\\.lookup|metadata\\.(max\\.idle|recovery)\\..*|"
      "retry\\.backoff\\.max\\.ms|socket\\.connection\\.setup\\.timeout\\.max\\.ms|partitioner\\..*"
      "|"
      "exclude\\.internal\\.topics|metrics?\\..*|enable\\.metrics\\.push|security\\.providers|"
      "compression\\.\\w+\\.level|sasl\\.login\\..*|sasl\\.kerberos\\.ticket\\..*|"
      "ssl\\.(protocol|enabled\\.protocols|provider|\\w+store\\.(type|password)|"
      "\\w+manager\\.algorithm|secure\\.random\\.implementation)|"
      "schema\\.registry\\..*|basic\\.auth\\..*|spring\\..*",
      "" },
};

/* "" if nothing has to take its place, and NULL if it is not one of Java's. */
static const char *find_substitute(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        g_autofree char *pattern = g_strdup_printf("^(%s)$", properties[i].names);
        if (g_regex_match_simple(pattern, name, G_REGEX_RAW, 0))
            return properties[i].substitute;
    }
    return NULL;
}

/* A file that is copied from a Java application has many of these, so all are named at once. */
static int refuse_java_properties(const struct config *config, struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    const struct setting *first = NULL;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < config->settings->len; i++) {
        const struct setting *setting = config->settings->pdata[i];
        const char *substitute =
            g_str_equal(setting->section, "kafka") ? find_substitute(setting->key) : NULL;
        if (!substitute || rd_kafka_conf_set(conf, setting->key, setting->value, err->text,
                                             sizeof err->text) == RD_KAFKA_CONF_OK)
            continue;
        g_string_append_printf(list, *substitute ? "%s%s (use %s)" : "%s%s%s", first ? ", " : "",
                               setting->key, substitute);
        first = first ? first : setting;
    }
    rd_kafka_conf_destroy(conf);
    if (!first)
        return 0;
    error_format(err, "Java's client has this property, and librdkafka does not. Remove %s",
                 list->str);
    return settings_blame(first, err);
}

int kafka_check_config(const struct config *config, struct error *err)
{
    if (refuse_java_properties(config, err) != 0)
        return -1;

    /* Some mistakes, such as a missing certificate or two sizes that do not go together, show only
     * when a handle is made, and only with the properties that its kind adds. */
    struct config offline = *config;
    offline.is_offline = true;
    static const struct consumer_events no_events;
    struct admin *admin = admin_open(&offline, err);
    struct producer *producer = admin ? producer_open(&offline, err) : NULL;
    struct consumer *consumer = producer ? consumer_open(&offline, &no_events, NULL, err) : NULL;
    int rc = consumer ? 0 : -1;
    consumer_close(consumer);
    producer_close(producer);
    admin_close(admin);
    return rc;
}
