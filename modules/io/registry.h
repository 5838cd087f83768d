/* HTTP requests to the schema registry. */
#ifndef IO_REGISTRY_H
#define IO_REGISTRY_H

#include "config/values.h"
#include "io/transfer.h"

struct registry;

/* Borrows the configuration, and connects only when it is asked something. */
struct registry *registry_open(const struct registry_config *config);

/* What is under way is dropped, without its callback. */
void registry_close(struct registry *registry);

/* `path` follows the url. Calls `done` once, on a later turn and within the timeout. */
void registry_get(struct registry *registry, const char *path,
                  void (*done)(void *context, const struct transfer_answer *answer), void *context);

#endif
