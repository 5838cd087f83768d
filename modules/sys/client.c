#include "sys/client.h"

#include <errno.h>
#include <librdkafka/rdkafka.h>
#include <sys/eventfd.h>
#include <syslog.h>
#include <unistd.h>

#include "base/log.h"
#include "io/loop.h"
#include "sys/disposal.h"
#include "sys/msk_login.h"

enum { POLL_INTERVAL_MS = 2000, TROUBLES_MAX = 64 };

/* Each run of a consumer's events ends in a commit, so a trickle of them is gathered. Not soon
 * after a run that had to be cut short: that is a flood, and must not wait. */
enum { GATHER_US = 4000, FLOOD_US = 100000 };

/* Every handle has the same troubles and repeats them, so each kind is logged once in a while.
 * That all brokers are down follows a line with each one's cause, and would only draw the eye. */
static void log_trouble(rd_kafka_resp_err_t code, const char *text)
{
    static int64_t logged_ms[TROUBLES_MAX];
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN &&
        log_is_due(&logged_ms[(unsigned)code % TROUBLES_MAX]))
        log_warn("kafka: %s", text);
    else
        log_debug("kafka: %s", text);
}

const char *client_explain(int code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR__DESTROY:
        return "the broker had not answered when retryd stopped waiting";
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
        return "the broker did not answer in time";
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__RESOLVE:
        return "the broker cannot be reached";
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
        return "the topic does not exist";
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        return "the broker has not named the topic's partitions yet";
    case RD_KAFKA_RESP_ERR__NO_OFFSET:
        return "the broker did not confirm it";
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
        return "too many records are waiting for the broker";
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
        return "the login to the broker has failed";
    case RD_KAFKA_RESP_ERR__SSL:
        return "the TLS connection to the broker has failed";
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        return "the broker does not support that";
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
        return "the group's coordinator is not known yet";
    case RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST:
    case RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED:
        return "this instance has lost its place in the group";
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
        return "the request is not valid";
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__UNDERFLOW:
        return "what the broker sent cannot be read";
    default:
        return code < RD_KAFKA_RESP_ERR__END ? "the connection to the broker has failed"
                                             : rd_kafka_err2str(code);
    }
}

void client_log_topic_trouble(const char *action, const char *topic, int code)
{
    static GHashTable *lines; /* When each was last logged. */
    if (!lines)
        lines = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *what = g_strdup_printf("%s topic %s", action, topic);
    int64_t *logged_ms = g_hash_table_lookup(lines, what);
    if (!logged_ms) {
        logged_ms = g_new0(int64_t, 1);
        g_hash_table_insert(lines, g_strdup(what), logged_ms);
    }
    if (log_is_due(logged_ms))
        log_warn("cannot %s: %s", what, client_explain(code));
}

/* librdkafka's text does not always say which topic it is about. */
static void log_error_event(rd_kafka_event_t *event)
{
    const char *text = rd_kafka_event_error_string(event);
    rd_kafka_topic_partition_t *where = rd_kafka_event_topic_partition(event);
    g_autofree char *placed = where ? g_strdup_printf("topic %s: %s", where->topic, text) : NULL;
    log_trouble(rd_kafka_event_error(event), placed ? placed : text);
    if (where)
        rd_kafka_topic_partition_destroy(where);
}

static void log_event(rd_kafka_event_t *event)
{
    const char *facility = "", *text = "";
    int level = LOG_DEBUG;
    rd_kafka_event_log(event, &facility, &text, &level);

    /* CONFWARN only says that a consumer's property was given to a producer, or the reverse.
     * FAIL comes again as an error event. SSL and OIDC give the cause of the one that follows. */
    if (level > LOG_WARNING || g_str_equal(facility, "CONFWARN") || g_str_equal(facility, "FAIL"))
        log_debug("kafka: %s", text);
    else if (g_str_equal(facility, "SSL"))
        log_trouble(RD_KAFKA_RESP_ERR__TRANSPORT, text);
    else if (g_str_equal(facility, "OIDC"))
        log_trouble(RD_KAFKA_RESP_ERR__AUTHENTICATION, text);
    else
        log_trouble((rd_kafka_resp_err_t)(g_str_hash(facility) % TROUBLES_MAX), text);
}

static void pump(void *context)
{
    struct client *client = context;
    int64_t began_us = clock_steady_us(), deadline_us = began_us + SLICE_US;
    rd_kafka_event_t *event = NULL;
    while ((event = rd_kafka_queue_poll(client->queue, 0))) {
        rd_kafka_event_type_t type = rd_kafka_event_type(event);
        if (type == RD_KAFKA_EVENT_LOG)
            log_event(event);
        else if (type == RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH && client->msk_region)
            msk_login_renew(client->handle, client->msk_region);
        else if (!client->on_event(client->context, event) && type == RD_KAFKA_EVENT_ERROR)
            log_error_event(event);
        rd_kafka_event_destroy(event);
        if (clock_steady_us() > deadline_us)
            break;
    }

    if (event)
        client->cut_short_us = began_us;
    bool gathers = client->is_consumer && began_us - client->cut_short_us > FLOOD_US;
    client->next_run_us = gathers ? began_us + GATHER_US : 0;

    /* The descriptor is written only when the queue stops being empty. And a consumer that is not
     * polled leaves its group, so an idle one is polled too. */
    if (event)
        task_soon(&client->pump);
    else if (client->is_consumer)
        task_after(&client->pump, POLL_INTERVAL_MS);
    client->on_batch_end(client->context, !event);
}

static void on_wake(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct client *client = watcher->data;
    eventfd_t count = 0;
    eventfd_read(client->wake_fd, &count);
    task_stop(&client->pump);
    int64_t wait_ms = (client->next_run_us - clock_steady_us()) / 1000;
    if (wait_ms > 0)
        task_after(&client->pump, wait_ms);
    else
        pump(client);
}

int client_open(struct client *client, bool is_consumer, const struct config *config,
                const char *const *defaults, const char *const *overrides, struct error *err)
{
    client->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->wake_fd < 0)
        return FAIL(err, "eventfd: %s", g_strerror(errno));
    client->handle = properties_make_handle(is_consumer, config, defaults, overrides, err);
    if (!client->handle) {
        close(client->wake_fd);
        return -1;
    }

    /* librdkafka renews its own kinds of token on a thread of its own. This fails for the rest. */
    rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(client->handle));

    client->msk_region = kafka_msk_region(config);
    client->is_consumer = is_consumer;
    if (is_consumer)
        rd_kafka_poll_set_consumer(client->handle);
    client->queue = is_consumer ? rd_kafka_queue_get_consumer(client->handle)
                                : rd_kafka_queue_get_main(client->handle);
    rd_kafka_set_log_queue(client->handle, client->queue);
    rd_kafka_queue_io_event_enable(client->queue, client->wake_fd, &(eventfd_t){ 1 },
                                   sizeof(eventfd_t));

    ev_io_init(&client->wake, on_wake, client->wake_fd, EV_READ);
    client->wake.data = client;
    ev_io_start(EV_DEFAULT, &client->wake);
    task_init(&client->pump, pump, client);
    task_soon(&client->pump);
    return 0;
}

/* Returns the handle, for the caller to destroy. */
static rd_kafka_t *detach(struct client *client)
{
    msk_login_forget(client->handle);
    g_clear_pointer(&client->msk_region, g_free);
    task_stop(&client->pump);
    ev_io_stop(EV_DEFAULT, &client->wake);
    rd_kafka_queue_io_event_enable(client->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(client->queue);
    close(client->wake_fd);
    return g_steal_pointer(&client->handle);
}

void client_retire(struct client *client)
{
    if (client->handle)
        disposal_begin(detach(client));
}

void client_close(struct client *client)
{
    if (client->handle)
        rd_kafka_destroy_flags(detach(client), RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    disposal_finish();
}
