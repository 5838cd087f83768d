#include "sys/transfers.h"

#include <ev.h>

#include "io/loop.h"

enum { ANSWER_BYTES_MAX = 4 << 20 };

struct transfers {
    CURLM *multi;
    struct task timer, report;
    GHashTable *watchers; /* From a socket to its ev_io. */
    GQueue all;
};

struct transfer {
    CURL *curl;
    GString *body;
    bool is_over, is_too_large;
    struct error problem;
    transfer_done *done;
    void *context;
};

G_STATIC_ASSERT(sizeof(struct error) >= CURL_ERROR_SIZE);

static void transfer_free(struct transfers *transfers, struct transfer *transfer)
{
    g_queue_remove(&transfers->all, transfer);
    curl_multi_remove_handle(transfers->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    g_string_free(transfer->body, TRUE);
    g_free(transfer);
}

static int compare_over(const void *transfer, const void *unused)
{
    return !((const struct transfer *)transfer)->is_over;
}

/* One a turn, since its caller may have a schema to compile. */
static void report(void *context)
{
    struct transfers *transfers = context;
    GList *link = g_queue_find_custom(&transfers->all, NULL, compare_over);
    if (!link)
        return;
    struct transfer *transfer = link->data;
    struct transfer_answer answer = { transfer->problem.text, transfer->is_too_large };
    if (!*answer.problem) {
        answer = (struct transfer_answer){ .body = slice_of_string(transfer->body) };
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &answer.status);
    }
    transfer->done(transfer->context, &answer);
    transfer_free(transfers, transfer);
    task_soon(&transfers->report);
}

static void act(struct transfers *transfers, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(transfers->multi, socket, events, &count);
    for (const CURLMsg *message = NULL;
         (message = curl_multi_info_read(transfers->multi, &count));) {
        struct transfer *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer->is_over = true;
        if (transfer->is_too_large)
            error_format(&transfer->problem, "it has more than %d MiB", ANSWER_BYTES_MAX >> 20);
        else if (message->data.result == CURLE_OK)
            *transfer->problem.text = '\0';
        else if (!*transfer->problem.text)
            error_format(&transfer->problem, "%s", curl_easy_strerror(message->data.result));
        task_soon(&transfers->report);
    }
}

static void on_timeout(void *transfers)
{
    act(transfers, CURL_SOCKET_TIMEOUT, 0);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    act(watcher->data, watcher->fd,
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void watcher_free(void *watcher)
{
    ev_io_stop(EV_DEFAULT, watcher);
    g_free(watcher);
}

static int watch_socket(CURL *curl, curl_socket_t socket, int what, void *context, void *unused)
{
    struct transfers *transfers = context;
    g_hash_table_remove(transfers->watchers, &socket);
    if (what == CURL_POLL_REMOVE)
        return 0;
    ev_io *watcher = g_new0(ev_io, 1);
    ev_io_init(watcher, on_ready, socket,
               (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0));
    watcher->data = transfers;
    ev_io_start(EV_DEFAULT, watcher);
    g_hash_table_insert(transfers->watchers, &watcher->fd, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *context)
{
    struct transfers *transfers = context;
    if (timeout_ms < 0)
        task_stop(&transfers->timer);
    else
        task_after(&transfers->timer, timeout_ms + 1);
    return 0;
}

struct transfers *transfers_open(void)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    struct transfers *transfers = g_new0(struct transfers, 1);
    transfers->multi = curl_multi_init();
    INVARIANT(code == CURLE_OK && transfers->multi);
    transfers->watchers = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, watcher_free);
    task_init(&transfers->timer, on_timeout, transfers);
    task_init(&transfers->report, report, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
    return transfers;
}

void transfers_close(struct transfers *transfers)
{
    while (transfers->all.head)
        transfer_free(transfers, transfers->all.head->data);
    curl_multi_cleanup(transfers->multi);
    g_hash_table_unref(transfers->watchers);
    task_stop(&transfers->timer);
    task_stop(&transfers->report);
    g_free(transfers);
}

static size_t on_data(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    transfer->is_too_large = transfer->body->len + size > ANSWER_BYTES_MAX;
    if (transfer->is_too_large)
        return 0;
    g_string_append_len(transfer->body, data, (gssize)size);
    return size;
}

static struct transfer *transfer_new(struct transfers *transfers, CURL *curl, transfer_done *done,
                                     void *context)
{
    struct transfer *transfer = g_new(struct transfer, 1);
    *transfer = (struct transfer){ curl, g_string_new(NULL), .done = done, .context = context };
    g_queue_push_tail(&transfers->all, transfer);
    return transfer;
}

void transfers_fail(struct transfers *transfers, CURL *curl, const struct error *problem,
                    transfer_done *done, void *context)
{
    struct transfer *transfer = transfer_new(transfers, curl, done, context);
    transfer->problem = *problem;
    transfer->is_over = true;
    task_soon(&transfers->report);
}

void transfers_start(struct transfers *transfers, CURL *curl, transfer_done *done, void *context)
{
    struct transfer *transfer = transfer_new(transfers, curl, done, context);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a timeout holds the loop until the name server has answered. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->problem.text);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(transfers->multi, curl);
}

CURL *transfer_handle_new(const char *ca_file)
{
    CURL *curl = curl_easy_init();
    INVARIANT(curl);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "retryd/" RETRYD_VERSION);
    /* libcurl does not read OpenSSL's variables, by which the bundle finds its authorities. */
    const char *authorities = ca_file ? ca_file : g_getenv("SSL_CERT_FILE");
    if (authorities) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
        curl_easy_setopt(curl, CURLOPT_CAPATH, ca_file ? NULL : g_getenv("SSL_CERT_DIR"));
    }
    return curl;
}
