/* A connection to the API of a running retryd. Every call blocks. */
#ifndef CLI_REMOTE_H
#define CLI_REMOTE_H

#include "base/error.h"
#include "base/json.h"

#define REMOTE_DEFAULT_URL "http://127.0.0.1:8480"

struct remote;

struct remote_request {
    const char *method;
    const char *path; /* Below /api/v1. */
    json_t *query;    /* An object of strings, or NULL. */
    const json_t *body;
    /* If set, a successful answer is handed over line by line, until this returns false. */
    bool (*on_line)(void *context, struct slice line);
    void *context;
};

/* Without a url it takes RETRYD_URL or the default, and without a token_file, RETRYD_TOKEN.
 * Returns NULL with err set if either is unusable. Nothing is sent yet. */
struct remote *remote_open(const char *url, const char *token_file, struct error *err);

/* Accepts NULL. */
void remote_close(struct remote *remote);

/* Returns the answer for the caller to release (an empty object with on_line), or NULL with err
 * saying what to do next. */
json_t *remote_call(struct remote *remote, const struct remote_request *request, struct error *err);

/* The HTTP status of the last call, or 0 if no whole answer came. */
long remote_status(const struct remote *remote);

#endif
