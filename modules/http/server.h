/* libmicrohttpd on the loop: limits, access and routing. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H

#include "http/request.h"
#include "http/state.h"

/* Borrows its arguments; `extra_routes` may be NULL. Returns NULL with err set. */
struct http *http_open(struct node *node, const struct access *access,
                       const struct endpoint *extra_routes, struct error *err);

/* Call it after node_close, which answers the requests that wait for the broker. Accepts NULL.
 */
void http_close(struct http *http);

/* For the files in http/. */

extern const struct endpoint health_routes[], status_routes[], instance_routes[], pause_routes[],
    rate_routes[], pending_routes[], pending_change_routes[], dead_routes[], letter_routes[],
    job_routes[], dashboard_routes[];
extern const struct endpoint import_routes[], erase_routes[], outage_routes[], blocked_routes[];

#endif
