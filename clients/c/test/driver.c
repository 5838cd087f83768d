/* The consumer that test/clients/test_scenarios.py drives. It prints a JSON line for each event. */
#include <getopt.h>
#include <jansson.h>
#include <netdb.h>
#include <openssl/evp.h>
#include <retryd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum flag {
    BROKERS,
    TOPIC,
    GROUP,
    PREFIX,
    POLICY,
    DESTINATION,
    FAIL,
    ON_DEAD,
    PATIENCE,
    ASK,
    SESSION_MS,
    MAX_POLL_MS,
    LATEST,
    HALT,
    ORDERED,
    QUIET,
    SCHEDULE,
    FLAG_COUNT
};

/* NULL where not given, and "" for one without a value. */
static const char *flags[FLAG_COUNT] = {
    [PREFIX] = "retry", [POLICY] = "tiered", [FAIL] = "never"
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
    (void)opaque;
    const rd_kafka_message_t *message = retryd_record_message(record);
    char value[32] = "";
    if (message->payload)
        memcpy(value, message->payload, message->len < 31 ? message->len : 31);
    if (after(value, "undecodable"))
        return retryd_fail_permanently(record, "driver.Undecodable", "boom");
    if (after(value, "unreachable") && retryd_record_attempt(record) == 0)
        return retryd_fail(record, "driver.Unreachable", "boom");

    int status = judge(record, value, flags[FAIL]);
    if (!flags[QUIET])
        print(json_pack(
            "{ss sb ss sI sI ss ss sI sI ss so so}", "event", "handled", "ok", status == 0, "id",
            retryd_record_id(record), "attempt", (json_int_t)retryd_record_attempt(record),
            "replays", (json_int_t)retryd_record_replays(record), "request_id",
            retryd_record_request_id(record), "topic", retryd_record_topic(record), "offset",
            (json_int_t)retryd_record_offset(record), "timestamp_ms",
            (json_int_t)retryd_record_timestamp_ms(record), "record_topic",
            rd_kafka_topic_name(message->rkt), "key", base64(message->key, message->key_len),
            "value", base64(message->payload, message->len)));
    if (flags[HALT] && after(value, "halt"))
        _exit(137);
    return status;
}

static FILE *connect_to(const char *address)
{
    const char *port = strrchr(address, ':');
    char host[256];
    snprintf(host, sizeof host, "%.*s", port ? (int)(port - address) : 0, address);
    struct addrinfo *found;
    if (!port ||
        getaddrinfo(host, port + 1, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
        return NULL;
    int fd = socket(found->ai_family, SOCK_STREAM, 0);
    bool is_connected = fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    return is_connected ? fdopen(fd, "r") : NULL;
}

static int ask(retryd_record *record, void *oracle)
{
    const rd_kafka_message_t *message = retryd_record_message(record);
    char answer[1024];
    if (dprintf(fileno(oracle), "%u %u %.*s\n", retryd_record_attempt(record),
                retryd_record_replays(record), (int)message->len,
                message->payload ? (const char *)message->payload : "") < 0 ||
        !fgets(answer, sizeof answer, oracle))
        _exit(1);
    answer[strcspn(answer, "\n")] = '\0';
    if (strcmp(answer, "ok") == 0)
        return 0;
    if (strcmp(answer, "never") == 0)
        return retryd_fail_permanently(record, "driver.Fatal", "boom");
    if (after(answer, "unavailable") || strcmp(answer, "listed") == 0)
        return retryd_fail_unavailable(record, after(answer, "unavailable "), "driver.Down",
                                       "boom");
    return retryd_fail(record, "driver.Failure", "boom");
}

static void on_metric(retryd_event event, const char *topic, const char *id, const char *reason,
                      void *opaque)
{
    static const char *const names[] = { "handled", "skipped",     "retried",  "dead",
                                         "held",    "unavailable", "followed", "blocked" };
    (void)topic, (void)id, (void)opaque;
    if (flags[QUIET] ? event == RETRYD_EVENT_HELD || event == RETRYD_EVENT_BLOCKED
                     : event != RETRYD_EVENT_HANDLED)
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

static retryd_config *configure(void)
{
    retryd_config *config = retryd_config_new(flags[GROUP] ? flags[GROUP] : "driver");
    char heartbeat_ms[24];
    snprintf(heartbeat_ms, sizeof heartbeat_ms, "%ld",
             flags[SESSION_MS] ? strtol(flags[SESSION_MS], NULL, 10) / 3 : 1000);
    retryd_config_set_kafka(config, "bootstrap.servers", flags[BROKERS]);
    retryd_config_set_kafka(config, "auto.offset.reset", flags[LATEST] ? "latest" : "earliest");
    retryd_config_set_kafka(config, "session.timeout.ms",
                            flags[SESSION_MS] ? flags[SESSION_MS] : "6000");
    retryd_config_set_kafka(config, "heartbeat.interval.ms", heartbeat_ms);
    if (flags[MAX_POLL_MS])
        retryd_config_set_kafka(config, "max.poll.interval.ms", flags[MAX_POLL_MS]);
    retryd_config_set_prefix(config, flags[PREFIX]);
    set_policy(config, flags[POLICY]);
    if (flags[DESTINATION])
        retryd_config_set_destination(config, strcmp(flags[DESTINATION], "own") == 0
                                                  ? RETRYD_OWN_TOPIC
                                                  : RETRYD_ORIGINAL_TOPIC);
    if (flags[PATIENCE])
        retryd_config_set_patience(config, strtoll(flags[PATIENCE], NULL, 10));
    retryd_config_set_ordered(config, flags[ORDERED] != NULL);
    if (flags[ON_DEAD] && strcmp(flags[ON_DEAD], "skip") == 0)
        retryd_config_set_on_dead(config, RETRYD_SKIP);
    retryd_config_on_metrics(config, on_metric, NULL);
    return config;
}

static bool parse(int argc, char **argv)
{
    static const char *const names[FLAG_COUNT] = {
        "brokers", "topic",   "group",    "prefix", "policy",     "destination",
        "fail",    "on-dead", "patience", "ask",    "session-ms", "max-poll-ms",
        "latest",  "halt",    "ordered",  "quiet",  "schedule"
    };
    struct option known[FLAG_COUNT + 1] = { 0 };
    for (int i = 0; i < FLAG_COUNT; i++)
        known[i] =
            (struct option){ names[i], i < LATEST ? required_argument : no_argument, NULL, i };
    for (int found; (found = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (found >= FLAG_COUNT)
            return false;
        flags[found] = optarg ? optarg : "";
    }
    return true;
}

static int obey(retryd_publisher *publisher, char *line, retryd_error *error)
{
    enum { TIMEOUT_MS = 30000 };
    if (after(line, "cancel "))
        return retryd_cancel(publisher, after(line, "cancel "), TIMEOUT_MS, error);
    strsep(&line, " ");
    const char *id = strsep(&line, " ");
    const char *at_ms = strsep(&line, " ");
    if (!line)
        _exit(1);
    const retryd_scheduled record = { flags[TOPIC], "k", 1, line, strlen(line), NULL };
    return retryd_schedule(publisher, &record, strtoll(at_ms, NULL, 10),
                           strcmp(id, "-") == 0 ? NULL : id, TIMEOUT_MS, error);
}

static int schedule(const retryd_config *config, retryd_error *error)
{
    retryd_publisher *publisher = retryd_publisher_new(config, error);
    if (!publisher)
        return -1;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        bool is_done = obey(publisher, line, error) == 0;
        if (!is_done)
            fprintf(stderr, "%s\n", error->text);
        print(json_pack("{ss}", "event", is_done ? "done" : "refused"));
    }
    free(line);
    retryd_publisher_free(publisher);
    return 0;
}

static int consume(const retryd_config *config, FILE *oracle, retryd_error *error)
{
    signal(SIGTERM, on_sigterm);
    retryd_consumer *consumer =
        retryd_consumer_new(config, &flags[TOPIC], 1, oracle ? ask : handle, oracle, error);
    bool is_ready = false;
    int status = consumer ? 0 : -1;
    while (status >= 0 && !is_terminated) {
        status = retryd_consumer_step(consumer, 100, error);
        if (!is_ready && retryd_consumer_is_ready(consumer)) {
            is_ready = true;
            print(json_pack("{ss}", "event", "ready"));
        }
    }
    retryd_error closing;
    if (retryd_consumer_close(consumer, &closing) != 0)
        fprintf(stderr, "%s\n", closing.text);
    return status;
}

int main(int argc, char **argv)
{
    if (!parse(argc, argv))
        return 1;
    signal(SIGPIPE, SIG_IGN);
    FILE *oracle = flags[ASK] ? connect_to(flags[ASK]) : NULL;
    if (flags[ASK] && !oracle) {
        perror(flags[ASK]);
        return 1;
    }
    retryd_error error;
    retryd_config *config = configure();
    int status = flags[SCHEDULE] ? schedule(config, &error) : consume(config, oracle, &error);
    if (status < 0)
        fprintf(stderr, "%s\n", error.text);
    retryd_config_free(config);
    if (oracle)
        fclose(oracle);
    return status < 0;
}
