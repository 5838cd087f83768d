/* The service as a process: signals, HTTP, and starting over on a corrupt store. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "http/request.h"

/* Runs the default loop until SIGTERM or SIGINT, and returns the exit status. Borrows all three.
 * SIGHUP reads `path` again; it and `extra_routes` may be NULL. */
int run_service(struct config *config, const char *path, const struct endpoint *extra_routes);

/* The service that it is running, or NULL. It changes when a corrupt store is rebuilt. */
struct node *run_current_node(void);

#endif
