#include "http/request.h"

#include "http/state.h"
#include "http/team.h"

enum { STREAM_BLOCK_BYTES = 64 * 1024, REST_MS = 5 };

void request_suspend(struct request *request)
{
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
}

void request_resume(struct request *request)
{
    if (!request->is_suspended)
        return;
    request->is_suspended = false;
    MHD_resume_connection(request->connection);
    task_soon(&request->http->run);
}

static void add_headers(struct MHD_Response *response, const char *const *headers)
{
    for (; headers && *headers; headers += 2) {
        if (!MHD_get_response_header(response, headers[0]))
            MHD_add_response_header(response, headers[0], headers[1]);
    }
}

static void answer(struct request *request, unsigned status, const char *content_type,
                   struct MHD_Response *response)
{
    static const char *const defaults[][2] = {
        { "Cache-Control", "no-store" },
        { "Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'" },
        { "Cross-Origin-Resource-Policy", "same-origin" },
        { "X-Content-Type-Options", "nosniff" },
        { NULL },
    };
    INVARIANT(!request->is_answered);
    request->is_answered = true;
    add_headers(response, (const char *const *)defaults);
    MHD_add_response_header(response, "Content-Type", content_type);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    request_resume(request);
}

void request_send(struct request *request, unsigned status, const char *content_type,
                  struct slice bytes, const char *const *headers)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(
        bytes.size, (void *)slice_data(bytes), MHD_RESPMEM_MUST_COPY);
    add_headers(response, headers);
    answer(request, status, content_type, response);
}

void request_reply(struct request *request, unsigned status, json_t *json)
{
    INVARIANT(json);
    /* The node has gone by the time that the last requests are turned away. */
    if (!request->http->is_closing)
        json = team_confine(&request->caller, request->instance->config, json);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, json);
    json_decref(json);
    g_string_append_c(text, '\n');
    request_send(request, status, "application/json", slice_of_string(text), NULL);
}

int request_fail(struct request *request, unsigned status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    request_reply(request, status, json_pack("{s:o}", "error", json_text(slice_of(text))));
    return -1;
}

void *request_keep(struct request *request, size_t size, void (*clear)(void *state))
{
    INVARIANT(!request->state);
    request->clear = clear;
    return request->state = g_malloc0(size);
}

void request_step(struct request *request, void (*step)(struct request *request))
{
    request->step = step;
    if (!g_queue_find(&request->http->steps, request))
        g_queue_push_tail(&request->http->steps, request);
    task_soon(&request->http->work);
}

static void end_rest(void *context)
{
    struct request *request = context;
    request->is_resting = false;
    request_step(request, request->step);
}

void request_rest(struct request *request, void (*step)(struct request *request))
{
    INVARIANT(!request->is_resting);
    request->step = step;
    request->is_resting = true;
    task_init(&request->rest, end_rest, request);
    task_after(&request->rest, REST_MS);
}

void request_work(void *context)
{
    struct http *http = context;
    struct request *request = g_queue_pop_head(&http->steps);
    if (!request)
        return;
    request->step(request);
    if (request->stream && !request->is_resting)
        request_resume(request);
    task_soon(&http->work);
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    struct request *request = context;
    GString *stream = request->stream;
    if (request->is_stream_broken || request->http->is_closing)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (stream->len == 0 && request->is_stream_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (stream->len == 0) {
        request_suspend(request);
        request_step(request, request->step);
    }
    size_t size = MIN(room, stream->len);
    memcpy(out, stream->str, size);
    g_string_erase(stream, 0, (gssize)size);
    return (ssize_t)size;
}

void request_stream(struct request *request, const char *content_type,
                    void (*fill)(struct request *request))
{
    request->stream = g_string_new(NULL);
    request->step = fill;
    answer(request, MHD_HTTP_OK, content_type,
           MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                             request, NULL));
}

void request_free(struct request *request)
{
    g_queue_remove(&request->http->steps, request);
    if (request->is_resting)
        task_stop(&request->rest);
    if (request->clear)
        request->clear(request->state);
    if (request->stream)
        g_string_free(request->stream, TRUE);
    g_string_free(request->upload, TRUE);
    json_decref(request->query);
    json_decref(request->body);
    json_decref(request->held);
    g_free(request->state);
    g_free(request->argument);
    g_free(request->lack);
    g_free(request->caller.name);
    json_decref(request->caller.scope);
    g_free(request);
}
