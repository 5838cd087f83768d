/* Where the dead-letter topic does not keep records for ever, writes each unresolved dead letter to
 * it again before it expires, with its time of death. */
#ifndef DEAD_COPY_FORWARD_H
#define DEAD_COPY_FORWARD_H

#include "cluster/instance.h"
#include "wire/decision.h"

struct copy_forward {
    struct instance *instance;
    struct record_location after; /* Where this round stands. */
    int64_t until_ms;             /* It copies what was written before; 0 between two rounds. */
    int64_t sends, send_bytes;
    int64_t logged_ms;
};

/* Begins a round, unless one is under way. A round ends once the producer and the decisions are
 * closed, and needs no other clearing. */
void copy_forward_sweep(struct copy_forward *copier);

#endif
