/* HTTP requests that are served from the loop, on libcurl's multi interface. */
#ifndef SYS_TRANSFERS_H
#define SYS_TRANSFERS_H

#include <curl/curl.h>

#include "base/error.h"
#include "io/transfer.h"

struct transfers;

/* May start another transfer, but must not close them. */
typedef void transfer_done(void *context, const struct transfer_answer *answer);

/* A handle that trusts `ca_file`, or with NULL the authorities of this installation. */
CURL *transfer_handle_new(const char *ca_file);

struct transfers *transfers_open(void);

/* What is under way is dropped, without its callback. */
void transfers_close(struct transfers *transfers);

/* Takes over a handle that has its URL and timeout. Calls `done` once, on a later turn. */
void transfers_start(struct transfers *transfers, CURL *curl, transfer_done *done, void *context);

/* The same for a request that cannot be made. */
void transfers_fail(struct transfers *transfers, CURL *curl, const struct error *problem,
                    transfer_done *done, void *context);

#endif
