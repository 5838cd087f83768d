/* The consumer that test/clients/test_scenarios.py drives. It prints a JSON line for each event. */
#include <getopt.h>
#include <jansson.h>
#include <openssl/evp.h>
#include <retryd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct options {
    const char *brokers, *topic, *group, *prefix, *policy, *destination, *fail;
    bool latest, halt;
};

static volatile sig_atomic_t is_terminated;

static void on_sigterm(int number)
{
    (void)number;
    is_terminated = 1;
}

static void print(json_t *line)
{
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(line);
}

static json_t *base64(const void *data, size_t size)
{
    if (!data)
        return json_null();
    unsigned char *text = malloc(size / 3 * 4 + 5);
    EVP_EncodeBlock(text, data, (int)size);
    json_t *string = json_string((char *)text);
    free(text);
    return string;
}

/* What follows prefix in text, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool breaks_rule(const char *rule, const char *value, uint32_t attempt)
{
    const char *limit = after(rule, "below:");
    const char *path = after(rule, "file:");
    if (limit)
        return attempt < strtoul(limit, NULL, 10);
    if (path)
        return after(value, "db") && access(path, F_OK) == 0;
    return strcmp(rule, "always") == 0;
}

static int judge(retryd_record *record, const char *value, const char *rule)
{
    uint32_t attempt = retryd_record_attempt(record);
    const char *delay = after(value, "after:");
    if (after(value, "fatal"))
        return retryd_fail_permanently(record, "driver.Fatal", "boom");
    if (delay && attempt == 0)
        return retryd_fail_after(record, strtoll(delay, NULL, 10), "driver.Busy", "boom");
    if (!delay && breaks_rule(rule, value, attempt))
        return retryd_fail(record, "driver.Failure", "boom");
    return 0;
}

static int handle(retryd_record *record, void *opaque)
{
    const struct options *options = opaque;
    const rd_kafka_message_t *message = retryd_record_message(record);
    char value[32] = "";
    if (message->payload)
        memcpy(value, message->payload, message->len < 31 ? message->len : 31);
    if (after(value, "undecodable"))
        return retryd_fail_permanently(record, "driver.Undecodable", "boom");
    if (after(value, "unreachable") && retryd_record_attempt(record) == 0)
        return retryd_fail(record, "driver.Unreachable", "boom");

    int status = judge(record, value, options->fail);
    print(json_pack(
        "{ss sb ss sI sI ss ss sI sI ss so so}", "event", "handled", "ok", status == 0, "id",
        retryd_record_id(record), "attempt", (json_int_t)retryd_record_attempt(record), "replays",
        (json_int_t)retryd_record_replays(record), "request_id", retryd_record_request_id(record),
        "topic", retryd_record_topic(record), "offset", (json_int_t)retryd_record_offset(record),
        "timestamp_ms", (json_int_t)retryd_record_timestamp_ms(record), "record_topic",
        rd_kafka_topic_name(message->rkt), "key", base64(message->key, message->key_len), "value",
        base64(message->payload, message->len)));
    if (options->halt && after(value, "halt"))
        _exit(137);
    return status;
}

static void on_metric(retryd_event event, const char *topic, const char *id, const char *reason,
                      void *opaque)
{
    static const char *const names[] = { "handled", "skipped", "retried", "dead", "held" };
    (void)topic, (void)id, (void)opaque;
    if (event != RETRYD_EVENT_HANDLED)
        print(json_pack("{ss ss*}", "event", names[event], "reason", reason));
}

static void set_policy(retryd_config *config, const char *text)
{
    if (text[0] >= 'a') {
        retryd_config_set_policy(config, text);
        return;
    }
    int64_t delays_ms[1001];
    size_t count = 0;
    for (char *end; *text && count < 1001; text = end + (*end != '\0'))
        delays_ms[count++] = strtoll(text, &end, 10);
    retryd_config_set_delays(config, delays_ms, count);
}

static retryd_config *configure(const struct options *options)
{
    retryd_config *config = retryd_config_new(options->group);
    retryd_config_set_kafka(config, "bootstrap.servers", options->brokers);
    retryd_config_set_kafka(config, "auto.offset.reset", options->latest ? "latest" : "earliest");
    retryd_config_set_kafka(config, "session.timeout.ms", "6000");
    retryd_config_set_kafka(config, "heartbeat.interval.ms", "1000");
    retryd_config_set_prefix(config, options->prefix);
    set_policy(config, options->policy);
    if (options->destination)
        retryd_config_set_destination(config, strcmp(options->destination, "own") == 0
                                                  ? RETRYD_OWN_TOPIC
                                                  : RETRYD_ORIGINAL_TOPIC);
    retryd_config_on_metrics(config, on_metric, NULL);
    return config;
}

static bool parse(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        { "brokers", required_argument, NULL, 0 }, { "topic", required_argument, NULL, 1 },
        { "group", required_argument, NULL, 2 },   { "prefix", required_argument, NULL, 3 },
        { "policy", required_argument, NULL, 4 },  { "destination", required_argument, NULL, 5 },
        { "fail", required_argument, NULL, 6 },    { "latest", no_argument, NULL, 'l' },
        { "halt", no_argument, NULL, 'h' },        { 0 },
    };
    const char **texts[] = { &options->brokers, &options->topic,  &options->group,
                             &options->prefix,  &options->policy, &options->destination,
                             &options->fail };
    for (int found; (found = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (found == 'l')
            options->latest = true;
        else if (found == 'h')
            options->halt = true;
        else if (found >= 0 && found <= 6)
            *texts[found] = optarg;
        else
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct options options = { .prefix = "retry", .policy = "tiered", .fail = "never" };
    if (!parse(argc, argv, &options))
        return 1;
    signal(SIGTERM, on_sigterm);

    retryd_error error;
    retryd_config *config = configure(&options);
    retryd_consumer *consumer =
        retryd_consumer_new(config, &options.topic, 1, handle, &options, &error);
    retryd_config_free(config);

    bool is_ready = false;
    int status = consumer ? 0 : -1;
    while (status >= 0 && !is_terminated) {
        status = retryd_consumer_step(consumer, 100, &error);
        if (!is_ready && retryd_consumer_is_ready(consumer)) {
            is_ready = true;
            print(json_pack("{ss}", "event", "ready"));
        }
    }
    if (status < 0)
        fprintf(stderr, "%s\n", error.text);
    if (retryd_consumer_close(consumer, &error) != 0)
        fprintf(stderr, "%s\n", error.text);
    return status < 0;
}
