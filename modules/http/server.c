#include "http/server.h"

#include <errno.h>

#include "http/team.h"
#include "http/up_to_date.h"

enum { IDLE_TIMEOUT_S = 30, HEAD_MAX_BYTES = 64 * 1024 };

/* Room for the largest record in base64. Only an admin's body is read at all. */
static size_t body_limit(const struct request *request)
{
    const struct config *config = request->instance->config;
    return (size_t)(2 * config->max_record_bytes + 64 * KIB +
                    request->route->whole_records * config->max_unpacked_bytes);
}

static const char *header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static bool matches(const char *pattern, const char *path, struct slice *argument)
{
    size_t fixed = strcspn(pattern, "*");
    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return g_str_equal(pattern, path);
    *argument = (struct slice){ path + fixed, strcspn(path + fixed, "/") };
    return argument->size > 0 && g_str_equal(pattern + fixed + 1, path + fixed + argument->size);
}

/* Sets the route if the method fits too. Returns the methods that the path has. */
static GString *find_route(struct request *request, const char *method, const char *path,
                           bool *is_page)
{
    const struct endpoint *const tables[] = {
        health_routes,  status_routes, instance_routes,  outage_routes,
        blocked_routes, pause_routes,  pending_routes,   pending_change_routes,
        dead_routes,    letter_routes, import_routes,    erase_routes,
        job_routes,     rate_routes,   dashboard_routes, request->http->extra_routes,
    };
    GString *methods = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const struct endpoint *route = tables[i]; route && route->method; route++) {
            struct slice argument = NO_SLICE;
            if (!matches(route->path, path, &argument))
                continue;
            g_string_append_printf(methods, "%s%s", methods->len ? ", " : "", route->method);
            if (!request->route &&
                g_str_equal(route->method, g_str_equal(method, "HEAD") ? "GET" : method)) {
                request->route = route;
                request->argument = slice_to_text(argument);
                *is_page = tables[i] == dashboard_routes;
            }
        }
    }
    return methods;
}

struct gathering {
    const char *name;
    GString *values;
    int count;
};

static enum MHD_Result gather(void *context, enum MHD_ValueKind kind, const char *name,
                              const char *value)
{
    struct gathering *gathering = context;
    if (g_ascii_strcasecmp(name, gathering->name) == 0)
        g_string_append_printf(gathering->values, "%s%s", gathering->count++ ? "," : "", value);
    return MHD_YES;
}

/* Every header of this name, with commas between. Returns how many there are. */
static int all_headers(const struct request *request, const char *name, GString *values)
{
    struct gathering gathering = { name, values };
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, gather, &gathering);
    return gathering.count;
}

static enum role role_needed(const struct request *request)
{
    /* They name every topic and group, so a team could otherwise just leave its token out. */
    const struct grants *grants = request->http->access->grants;
    if (!request->route ||
        (grants && grants->has_scopes && g_str_equal(request->route->path, "/metrics")))
        return ROLE_READ;
    return request->route->needs;
}

static int check_access(struct request *request, bool is_page)
{
    const struct config *config = request->instance->config;
    const struct access *access = request->http->access;
    struct credentials credentials = {
        header(request, "Authorization"),  header(request, "X-Retryd-User"),
        header(request, "Host"),           header(request, "Origin"),
        header(request, "Sec-Fetch-Site"), header(request, "Accept-Language"),
    };

    /* Of two users, one is the client's own word. */
    g_autoptr(GString) user = g_string_new(NULL);
    g_autoptr(GString) groups = g_string_new(NULL);
    if (access_is_proxy(
            config, MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                        ->client_addr) &&
        all_headers(request, config->proxy_user_header, user) == 1) {
        all_headers(request, config->proxy_groups_header, groups);
        credentials.proxy_user = user->str;
        credentials.proxy_groups = groups->str;
    }
    const struct caller *caller = &request->caller;
    request->has_tokens = access->grants;
    request->caller = access_identify(access, &credentials);
    request->who = caller->name;

    enum role needs = role_needed(request);
    if (caller->role == ROLE_NONE && needs != ROLE_NONE && caller->is_signed_in)
        return request_fail(request, MHD_HTTP_FORBIDDEN,
                            "%s is signed in, but [http] token_file has no line for that user or "
                            "their groups",
                            caller->name);
    if (caller->role == ROLE_NONE && needs != ROLE_NONE)
        return request_fail(request, MHD_HTTP_UNAUTHORIZED,
                            "this needs a token from [http] token_file, sent as Authorization: "
                            "Bearer TOKEN");
    const char *refusal = access_refusal(access, &credentials, caller->role, is_page);
    if (refusal)
        return request_fail(request, MHD_HTTP_FORBIDDEN, "%s", refusal);
    if (caller->role < needs)
        return request_fail(request, MHD_HTTP_FORBIDDEN, "%s",
                            caller->is_signed_in ? "this user may only read"
                                                 : "this token may only read; use an admin token");
    return 0;
}

static int check_body(struct request *request)
{
    const char *length = header(request, "Content-Length"), *type = header(request, "Content-Type");
    uint64_t size = length ? g_ascii_strtoull(length, NULL, 10) : 0;
    if (header(request, "Transfer-Encoding"))
        return request_fail(request, MHD_HTTP_LENGTH_REQUIRED, "send the body with Content-Length");
    if (size == 0)
        return 0;
    if (request->route->needs != ROLE_ADMIN)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "this route takes no body");
    if (size > body_limit(request))
        return request_fail(request, MHD_HTTP_CONTENT_TOO_LARGE,
                            "a body may have %zu bytes at most", body_limit(request));
    if (!type || g_ascii_strncasecmp(type, "application/json", strlen("application/json")) != 0)
        return request_fail(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                            "send the body as Content-Type: application/json");
    return 0;
}

/* Refuses what can be refused before the body is read. */
static void admit(struct request *request, const char *method, const char *path)
{
    bool is_page = false;
    g_autoptr(GString) methods = find_route(request, method, path, &is_page);
    if (check_access(request, is_page) != 0)
        return;
    if (request->route && request->route->needs != ROLE_NONE &&
        !connections_start_work(request->connection))
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "%d requests are under way, which is the limit; try again",
                     CONNECTIONS_WORKING_MAX);
    else if (request->route)
        check_body(request);
    else if (methods->len == 0)
        request_fail(request, MHD_HTTP_NOT_FOUND, "there is no such route");
    else
        request_send(request, MHD_HTTP_METHOD_NOT_ALLOWED, "application/json",
                     slice_of("{\"error\":\"this route takes only the methods in Allow\"}\n"),
                     (const char *const[]){ "Allow", methods->str, NULL });
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_size, const char *value, size_t value_size)
{
    struct request *request = context;
    const struct slice text = { value, value_size };
    if (name_size == 0 && value_size == 0)
        return MHD_YES;
    if (!slice_is_text((struct slice){ name, name_size }) || !slice_is_text(text))
        request_fail(request, MHD_HTTP_BAD_REQUEST, "query parameters must be UTF-8 text");
    else if (json_object_get(request->query, name))
        request_fail(request, MHD_HTTP_BAD_REQUEST, "%.60s is given twice; keep one", name);
    else
        json_object_set_new(request->query, name, json_text(text));
    return request->is_answered ? MHD_NO : MHD_YES;
}

static void handle(struct request *request)
{
    const struct endpoint *route = request->route;
    const char *refusal = role_needed(request) == ROLE_NONE
                              ? NULL
                              : team_admit(&request->caller, route->method, route->path,
                                           request->argument, request->query, request->body);
    if (refusal)
        request_fail(request, MHD_HTTP_FORBIDDEN, "%s", refusal);
    else
        up_to_date_handle(request);
}

static void start(struct request *request)
{
    request->is_started = true;
    connections_lift_deadline(request->connection);
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, request);
    if (request->is_answered)
        return;

    json_error_t error = { 0 };
    const GString *upload = request->upload;
    request->body = upload->len == 0 ? json_object()
                                     : json_loadb(upload->str, upload->len,
                                                  JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (json_is_object(request->body))
        handle(request);
    else
        request_fail(request, MHD_HTTP_BAD_REQUEST, "the body must be a JSON object%s%s",
                     request->body ? "" : ": ", error.text);
    if (!request->is_answered)
        request_suspend(request);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state)
{
    struct http *http = context;
    struct request *request = *state;
    if (http->is_closing)
        return MHD_NO;

    if (!request) {
        request = *state = g_new(struct request, 1);
        *request = (struct request){ .node = http->node,
                                     .instance = &http->node->instance,
                                     .query = json_object(),
                                     .http = http,
                                     .connection = connection,
                                     .upload = g_string_new(NULL) };
        g_hash_table_add(http->requests, request);
        admit(request, method, path);
    } else if (*size > 0) {
        g_string_append_len(request->upload, data, (gssize)*size);
        *size = 0;
    } else if (!request->is_started && !request->is_answered) {
        start(request);
    }
    return MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    connections_await_next(connection);
    if (!*state)
        return;
    g_hash_table_remove(((struct http *)context)->requests, *state);
    request_free(g_steal_pointer(state));
}

static void run(void *context)
{
    struct http *http = context;
    task_stop(&http->run);
    MHD_run(http->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES)
        task_after(&http->run, (int64_t)timeout_ms);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = connections_add(&http->connections, connection);
        return;
    }
    connections_remove(*state);
    /* At its limit the library stops listening, and starts again only on a run after one in which
     * a connection has closed. If that was the last one, nothing else would bring such a run. */
    task_soon(&http->run);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    run(watcher->data);
}

struct http *http_open(struct node *node, const struct access *access,
                       const struct endpoint *extra_routes, struct error *err)
{
    const struct address *address = &node->instance.config->listen;
    struct http *http = g_new(struct http, 1);
    *http = (struct http){ node, access, extra_routes };
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
            (address->socket.ss_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0),
        0, NULL, NULL, on_request, http, MHD_OPTION_SOCK_ADDR, &address->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(CONNECTIONS_MAX + CONNECTIONS_CLOSING_MAX),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)HEAD_MAX_BYTES, MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_END);
    if (!http->daemon) {
        error_format(err, "cannot listen on %s: %s; change [http] listen", address->text,
                     g_strerror(errno));
        g_free(http);
        return NULL;
    }

    http->requests = g_hash_table_new(NULL, NULL);
    task_init(&http->run, run, http);
    task_init(&http->work, request_work, http);
    ev_io_init(&http->ready, on_ready,
               MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EV_READ);
    http->ready.data = http;
    ev_io_start(EV_DEFAULT, &http->ready);
    return http;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    http->is_closing = true;
    GHashTableIter all;
    g_hash_table_iter_init(&all, http->requests);
    for (struct request *request = NULL; g_hash_table_iter_next(&all, (void **)&request, NULL);) {
        if (request->is_started && !request->is_answered)
            request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "retryd is stopping; try again");
        request_resume(request);
    }
    ev_io_stop(EV_DEFAULT, &http->ready);
    MHD_run(http->daemon);
    MHD_stop_daemon(http->daemon);
    task_stop(&http->run);
    task_stop(&http->work);
    g_hash_table_unref(http->requests);
    g_free(http);
}
