/* Keeps slow clients from using up the server's connections.
 *
 * Every request has a deadline. And past the limit, a new connection displaces the one that has
 * waited longest without a request that needs a role, so a probe always finds room. */
#ifndef HTTP_CONNECTIONS_H
#define HTTP_CONNECTIONS_H

#include <glib.h>
#include <microhttpd.h>
#include <stdbool.h>

enum {
    CONNECTIONS_MAX = 128,
    CONNECTIONS_WORKING_MAX = 96,
    CONNECTIONS_CLOSING_MAX = 32, /* Displaced, but the library has not noticed yet. */
};

struct connections {
    GQueue idle; /* Those that may be displaced, oldest first. */
    unsigned working;
};

/* Returns what the library must keep as the connection's socket context. */
void *connections_add(struct connections *all, struct MHD_Connection *connection);
void connections_remove(void *socket_context);

/* A request that needs a role has been admitted. Returns false if there are too many of those. */
bool connections_start_work(struct MHD_Connection *connection);

/* Its body has come, and the answer may take as long as it needs. */
void connections_lift_deadline(struct MHD_Connection *connection);

/* Any request has ended. */
void connections_await_next(struct MHD_Connection *connection);

#endif
