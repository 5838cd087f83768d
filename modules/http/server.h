/* libmicrohttpd on the loop: limits, access and routing. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H

#include <ev.h>

#include "http/connections.h"
#include "http/request.h"

/* Borrows its arguments; `extra_routes` may be NULL. Returns NULL with err set. */
struct http *http_open(struct node *node, const struct access *access,
                       const struct endpoint *extra_routes, struct error *err);

/* Call it after node_close, which answers the requests that wait for the broker. Accepts NULL.
 */
void http_close(struct http *http);

/* For the files in http/. */

struct http {
    struct node *node;
    const struct access *access;
    const struct endpoint *extra_routes;
    struct MHD_Daemon *daemon;
    ev_io ready;
    struct task run, work;
    GHashTable *requests; /* A set of struct request. */
    struct connections connections;
    GQueue steps;
    bool is_closing;
};

extern const struct endpoint health_routes[], status_routes[], instance_routes[], pause_routes[],
    pending_routes[], pending_change_routes[], dead_routes[], letter_routes[], job_routes[],
    dashboard_routes[];

void request_suspend(struct request *request);
void request_resume(struct request *request);

/* Runs the next request's step. */
void request_work(void *http);

void request_free(struct request *request);

#endif
