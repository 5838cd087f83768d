/* How an HTTP request of ours ended. */
#ifndef IO_TRANSFER_H
#define IO_TRANSFER_H

#include "base/slice.h"

/* Valid during the callback. */
struct transfer_answer {
    const char *problem; /* Why there is no whole answer; or NULL. */
    bool is_too_large;
    long status;
    struct slice body;
};

#endif
