/* What the server and its requests share. */
#ifndef HTTP_STATE_H
#define HTTP_STATE_H

#include <ev.h>

#include "http/connections.h"
#include "io/loop.h"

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

#endif
