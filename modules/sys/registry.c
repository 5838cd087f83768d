/* io/registry.h on libcurl's multi interface. */
#include "io/registry.h"

#include <curl/curl.h>
#include <ev.h>

#include "io/loop.h"

enum { ANSWER_BYTES_MAX = 4 << 20 };

struct registry {
    const struct registry_config *config;
    CURLM *multi;
    struct task timer, report;
    GHashTable *watchers; /* From a socket to its ev_io. */
    GQueue transfers;
};

struct transfer {
    CURL *curl;
    GString *body;
    bool is_over, is_too_large;
    struct error problem;
    void (*done)(void *context, const struct registry_answer *answer);
    void *context;
};

G_STATIC_ASSERT(sizeof(struct error) >= CURL_ERROR_SIZE);

static void transfer_free(struct registry *registry, struct transfer *transfer)
{
    g_queue_remove(&registry->transfers, transfer);
    curl_multi_remove_handle(registry->multi, transfer->curl);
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
    struct registry *registry = context;
    GList *link = g_queue_find_custom(&registry->transfers, NULL, compare_over);
    if (!link)
        return;
    struct transfer *transfer = link->data;
    struct registry_answer answer = { transfer->problem.text, transfer->is_too_large };
    if (!*answer.problem) {
        answer = (struct registry_answer){ .body = slice_of_string(transfer->body) };
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &answer.status);
    }
    transfer->done(transfer->context, &answer);
    transfer_free(registry, transfer);
    task_soon(&registry->report);
}

static void act(struct registry *registry, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(registry->multi, socket, events, &count);
    for (const CURLMsg *message = NULL;
         (message = curl_multi_info_read(registry->multi, &count));) {
        struct transfer *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer->is_over = true;
        if (transfer->is_too_large)
            error_format(&transfer->problem, "it has more than %d MiB", ANSWER_BYTES_MAX >> 20);
        else if (message->data.result == CURLE_OK)
            *transfer->problem.text = '\0';
        else if (!*transfer->problem.text)
            error_format(&transfer->problem, "%s", curl_easy_strerror(message->data.result));
        task_soon(&registry->report);
    }
}

static void on_timeout(void *registry)
{
    act(registry, CURL_SOCKET_TIMEOUT, 0);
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
    struct registry *registry = context;
    g_hash_table_remove(registry->watchers, &socket);
    if (what == CURL_POLL_REMOVE)
        return 0;
    ev_io *watcher = g_new0(ev_io, 1);
    ev_io_init(watcher, on_ready, socket,
               (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0));
    watcher->data = registry;
    ev_io_start(EV_DEFAULT, watcher);
    g_hash_table_insert(registry->watchers, &watcher->fd, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *context)
{
    struct registry *registry = context;
    if (timeout_ms < 0)
        task_stop(&registry->timer);
    else
        task_after(&registry->timer, timeout_ms + 1);
    return 0;
}

struct registry *registry_open(const struct registry_config *config)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    struct registry *registry = g_new0(struct registry, 1);
    registry->config = config;
    registry->multi = curl_multi_init();
    INVARIANT(code == CURLE_OK && registry->multi);
    registry->watchers = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, watcher_free);
    task_init(&registry->timer, on_timeout, registry);
    task_init(&registry->report, report, registry);
    curl_multi_setopt(registry->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(registry->multi, CURLMOPT_SOCKETDATA, registry);
    curl_multi_setopt(registry->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(registry->multi, CURLMOPT_TIMERDATA, registry);
    return registry;
}

void registry_close(struct registry *registry)
{
    while (registry->transfers.head)
        transfer_free(registry, registry->transfers.head->data);
    curl_multi_cleanup(registry->multi);
    g_hash_table_unref(registry->watchers);
    task_stop(&registry->timer);
    task_stop(&registry->report);
    g_free(registry);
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

/* The file is read for each request, since such tokens are replaced every few minutes. */
static int set_token(CURL *curl, const char *path, struct error *err)
{
    g_autoptr(GString) contents = settings_read_file(path, err);
    if (!contents)
        return -1;
    g_auto(GStrv) parts = g_regex_split_simple("^(?:\\xef\\xbb\\xbf)?\\s*([!-~]+)\\s*\\z",
                                               contents->str, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 2)
        return FAIL(err, "%s must hold one token and nothing else", path);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, parts[1]);
    return 0;
}

void registry_get(struct registry *registry, const char *path,
                  void (*done)(void *context, const struct registry_answer *answer), void *context)
{
    const struct registry_config *config = registry->config;
    CURL *curl = curl_easy_init();
    INVARIANT(curl);
    struct transfer *transfer = g_new(struct transfer, 1);
    *transfer = (struct transfer){ curl, g_string_new(NULL), .done = done, .context = context };
    g_queue_push_tail(&registry->transfers, transfer);
    if (config->token_file && set_token(curl, config->token_file, &transfer->problem) != 0) {
        transfer->is_over = true;
        task_soon(&registry->report);
        return;
    }

    g_autofree char *url = g_strconcat(config->url, path, NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "retryd/" RETRYD_VERSION);
    curl_easy_setopt(curl, CURLOPT_USERNAME, config->username);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, config->password);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, config->certificate_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, config->key_file);
    /* libcurl does not read OpenSSL's variables, by which the bundle finds its authorities. */
    const char *authorities = config->ca_file ? config->ca_file : g_getenv("SSL_CERT_FILE");
    if (authorities) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
        curl_easy_setopt(curl, CURLOPT_CAPATH, config->ca_file ? NULL : g_getenv("SSL_CERT_DIR"));
    }
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a timeout holds the loop until the name server has answered. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->problem.text);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(registry->multi, curl);
}
