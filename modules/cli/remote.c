#include "cli/remote.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/units.h"
#include "cli/reply.h"
#include "sys/transfers.h"

enum {
    CONNECT_TIMEOUT_S = 10,
    SILENCE_MAX_S = 300, /* A search through every payload answers only when it is done. */
    TOKEN_MAX = 4096,
};

#define ANSWER_MAX GIB

struct remote {
    CURL *curl;
    struct curl_slist *headers;
    char *url;
    bool has_token;
    long status;
};

struct transfer {
    struct remote *remote;
    const struct remote_request *request;
    GString *received;
};

static bool is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

static int set_url(struct remote *remote, const char *given, struct error *err)
{
    struct slice text = slice_trim(slice_of(given));
    while (text.size > 0 && text.data[text.size - 1] == '/')
        text.size--;
    remote->url =
        g_strdup_printf("%s%.*s", strstr(given, "://") ? "" : "http://", SLICE_ARGS(text));

    /* The message leaves the URL out, as it may hold a password. */
    g_autoptr(GUri) uri = g_uri_parse(remote->url, G_URI_FLAGS_NONE, NULL);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !*host || strpbrk(remote->url, "@?# ") ||
        !g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(uri)))
        return FAIL(err, "--url or RETRYD_URL must look like " REMOTE_DEFAULT_URL
                         ", with no user, password or query");
    if (is_loopback(host))
        curl_easy_setopt(remote->curl, CURLOPT_PROXY, "");
    return 0;
}

static void add_header(struct remote *remote, const char *start, struct slice rest)
{
    g_autofree char *line = g_strdup_printf("%s%.*s", start, SLICE_ARGS(rest));
    remote->headers = curl_slist_append(remote->headers, line);
}

static bool is_one_word(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!g_ascii_isgraph(text.data[i]))
            return false;
    }
    return text.size > 0 && text.size < TOKEN_MAX;
}

static int set_token(struct remote *remote, const char *path, struct error *err)
{
    char contents[2 * TOKEN_MAX];
    struct slice token = slice_of(g_getenv("RETRYD_TOKEN"));
    if (path) {
        FILE *file = fopen(path, "re");
        if (!file)
            return FAIL(err, "cannot read the token file %s: %s", path, g_strerror(errno));
        token = (struct slice){ contents, fread(contents, 1, sizeof contents, file) };
        fclose(file);
        if (slice_starts_with(token, "\xef\xbb\xbf"))
            token = (struct slice){ token.data + 3, token.size - 3 };
    }
    token = slice_trim(token);
    if (!path && token.size == 0)
        return 0;
    if (!is_one_word(token))
        return FAIL(err, "%s must hold one token and nothing else: no role, name or comment",
                    path ? path : "RETRYD_TOKEN");
    add_header(remote, "Authorization: Bearer ", token);
    remote->has_token = true;
    return 0;
}

struct remote *remote_open(const char *url, const char *token_file, struct error *err)
{
    struct remote *remote = g_new0(struct remote, 1);
    remote->curl = transfer_handle_new(NULL);
    const char *variable = g_getenv("RETRYD_URL");
    if (!url)
        url = variable && *variable ? variable : REMOTE_DEFAULT_URL;
    if (set_url(remote, url, err) != 0 || set_token(remote, token_file, err) != 0) {
        remote_close(remote);
        return NULL;
    }

    add_header(remote, "Content-Type: application/json", NO_SLICE);
    if (is_one_word(slice_of(g_get_user_name())))
        add_header(remote, "X-Retryd-User: ", slice_of(g_get_user_name()));
    curl_easy_setopt(remote->curl, CURLOPT_HTTPHEADER, remote->headers);
    curl_easy_setopt(remote->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(remote->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(remote->curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_MAX_S);
    return remote;
}

void remote_close(struct remote *remote)
{
    if (!remote)
        return;
    curl_easy_cleanup(remote->curl);
    curl_slist_free_all(remote->headers);
    g_free(remote->url);
    g_free(remote);
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

static size_t on_data(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    const struct remote_request *request = transfer->request;
    GString *received = transfer->received;
    curl_easy_getinfo(transfer->remote->curl, CURLINFO_RESPONSE_CODE, &transfer->remote->status);

    const char *end = data + size, *newline = NULL;
    while (request->on_line && is_success(transfer->remote->status) &&
           (newline = memchr(data, '\n', (size_t)(end - data)))) {
        g_string_append_len(received, data, newline - data);
        if (!request->on_line(request->context, slice_of_string(received)))
            return 0;
        g_string_truncate(received, 0);
        data += newline - data + 1;
    }
    g_string_append_len(received, data, end - data);
    return received->len > ANSWER_MAX ? 0 : size;
}

static char *url_of(const struct remote *remote, const struct remote_request *request)
{
    GString *url = g_string_new(remote->url);
    g_string_append_printf(url, "/api/v1%s", request->path);
    char separator = '?';
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (request->query, name, value) {
        g_string_append_printf(url, "%c%s=", separator, name);
        g_string_append_uri_escaped(url, json_string_value(value), NULL, FALSE);
        separator = '&';
    }
    return g_string_free(url, FALSE);
}

static void explain_refusal(const struct remote *remote, const json_t *answer, struct error *err)
{
    const char *message = reply_text(answer, "error");
    if (!*message)
        error_format(err,
                     "%s answered with HTTP status %ld, but not as retryd does; check that --url "
                     "names retryd's [http] listen",
                     remote->url, remote->status);
    else if (remote->status == 401 && remote->has_token)
        error_format(err,
                     "%s does not know this token; compare it with retryd's [http] token_file, "
                     "which is read again on SIGHUP",
                     remote->url);
    else if (remote->status == 401)
        error_format(err, "%s needs a token; set RETRYD_TOKEN, or give --token-file", remote->url);
    else
        error_format(err, "%s", message);
}

static void explain_silence(const struct remote *remote, CURLcode code, struct error *err)
{
    if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST)
        error_format(err,
                     "cannot reach retryd at %s (%s); start it with `retryd run`, or give its "
                     "address with --url or RETRYD_URL",
                     remote->url, curl_easy_strerror(code));
    else
        error_format(err, "no complete answer from %s (%s); see retryd's log, then try again",
                     remote->url, curl_easy_strerror(code));
}

json_t *remote_call(struct remote *remote, const struct remote_request *request, struct error *err)
{
    g_autofree char *url = url_of(remote, request);
    g_autofree char *body = request->body ? json_dumps(request->body, JSON_COMPACT) : NULL;
    g_autoptr(GString) received = g_string_new(NULL);
    struct transfer transfer = { remote, request, received };
    curl_easy_setopt(remote->curl, CURLOPT_URL, url);
    curl_easy_setopt(remote->curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (g_str_equal(request->method, "GET"))
        curl_easy_setopt(remote->curl, CURLOPT_HTTPGET, 1L);
    else
        curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDS, body ? body : "");
    curl_easy_setopt(remote->curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(remote->curl, CURLOPT_WRITEDATA, &transfer);

    CURLcode code = curl_easy_perform(remote->curl);
    curl_easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &remote->status);
    bool is_stream = request->on_line && is_success(remote->status);
    if (code == CURLE_OK && is_stream && received->len > 0)
        code = CURLE_PARTIAL_FILE;
    if (code != CURLE_OK) {
        remote->status = 0;
        explain_silence(remote, code, err);
        return NULL;
    }
    if (is_stream)
        return json_object();

    json_auto_t *answer = json_loadb(received->str, received->len, JSON_ALLOW_NUL, NULL);
    if (is_success(remote->status) && json_is_object(answer))
        return json_incref(answer);
    explain_refusal(remote, answer, err);
    return NULL;
}

long remote_status(const struct remote *remote)
{
    return remote->status;
}
