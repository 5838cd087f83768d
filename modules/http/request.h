/* One HTTP request, as its handler sees it.
 *
 * A handler answers exactly once: before it returns, or later from a callback or a step. The
 * request stays valid until then. */
#ifndef HTTP_REQUEST_H
#define HTTP_REQUEST_H

#include <microhttpd.h>

#include "base/json.h"
#include "http/access.h"
#include "node/node.h"

#define API "/api/v1"

enum { PAGE_DEFAULT = 50, PAGE_MAX = 1000 };

struct request {
    struct node *node;
    struct instance *instance;
    struct caller caller;
    bool has_tokens;
    const char *who; /* The caller's name. */
    char *argument;  /* What the route's "*" stood for. */
    json_t *query;   /* An object of strings. */
    json_t *body;    /* An object; empty if there was none. */
    void *state;     /* See request_keep. */
    char *lack;      /* Why the store may lack some of what the route reads, or NULL. */

    /* The server's. */
    struct http *http;
    struct MHD_Connection *connection;
    const struct endpoint *route;
    GString *upload, *stream;
    void (*step)(struct request *request);
    void (*clear)(void *state);
    struct task rest;
    int64_t began_ms;
    json_t *held; /* An answer that waits for its schemas. */
    bool is_resting, is_started, is_answered, is_suspended, is_stream_ended, is_stream_broken;
};

/* A table of these ends with a row without a method. */
struct endpoint {
    const char *method;
    const char *path; /* One "*" may stand for a segment. */
    enum role needs;
    void (*handle)(struct request *request);
    int64_t whole_records; /* How many of the largest size its body may hold, beyond the usual. */
};

/* Takes over the JSON. */
void request_reply(struct request *request, unsigned status, json_t *json);

/* Answers {"error": TEXT}. Returns -1. */
int request_fail(struct request *request, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Copies the bytes. `headers` is name, value, ..., NULL, or NULL; they replace the defaults. */
void request_send(struct request *request, unsigned status, const char *content_type,
                  struct slice bytes, const char *const *headers);

/* Gives the request zeroed state that lives as long as it does. `clear`, if not NULL, frees what
 * the state holds, and must not use the service. */
void *request_keep(struct request *request, size_t size, void (*clear)(void *state));

/* Calls `step` once, on a later turn of the loop. All requests together get one step a turn, and a
 * step should last a slice at most. */
void request_step(struct request *request, void (*step)(struct request *request));

/* request_step after a few milliseconds, for a step that waits for something else. */
void request_rest(struct request *request, void (*step)(struct request *request));

/* Answers 200 with a body that `fill` appends to request->stream, a step at a time and only as fast
 * as the client reads. It sets is_stream_ended after the last, or is_stream_broken. */
void request_stream(struct request *request, const char *content_type,
                    void (*fill)(struct request *request));

/* For the server. */

void request_suspend(struct request *request);
void request_resume(struct request *request);

/* Runs the next request's step. */
void request_work(void *http);

void request_free(struct request *request);

#endif
