/* Reads the records that some queues of one log have left in Kafka, without storing them. It takes
 * turns with retry/overflow.h, and with other scans of the same partition. */
#ifndef RETRY_OVERFLOW_SCAN_H
#define RETRY_OVERFLOW_SCAN_H

#include "retry/intake.h"

/* Valid during the visit. */
struct overflowed {
    struct queue *queue;
    int64_t offset, timestamp_ms, due_ms;
    struct slice wrapper;
};

/* Returns false to have no more until the next step. */
typedef bool overflow_visit(void *context, const struct overflowed *record);

/* It will visit those below `end` that the store lacks now, even if it gets them meanwhile. */
struct overflow_scan *overflow_scan_new(struct intake *intake, struct log *log, int64_t end,
                                        overflow_visit *visit, void *context);
void overflow_scan_free(void *scan);

/* Call it in the same turn of the loop. */
void overflow_scan_add(struct overflow_scan *scan, const struct queue *queue);

/* Whether a record of that log is one of those. */
bool overflow_scan_covers(const struct overflow_scan *scan, int64_t offset);

/* Visits come from the loop between the steps. It stops once all that are left are due after
 * `until_ms`. Returns 1 when it is through, 0 to be called again soon, or -1 with err set. */
int overflow_scan_step(struct overflow_scan *scan, int64_t until_ms, struct error *err);

#endif
