/* Of the records of a log that have one schedule id, only the last waits; and none after a cancel.
 *
 * What is replaced or cancelled joins the log's done set, together with the cancel itself. So that
 * holds through a takeover with nothing more to keep. backlog_commit must follow these calls. */
#ifndef RETRY_SCHEDULES_H
#define RETRY_SCHEDULES_H

#include "retry/progress.h"

/* Ends the log's records of this id below an offset. Returns whether one above it has the id. */
bool schedules_end_before(struct backlog *backlog, struct progress *progress, struct log *log,
                          struct slice id, int64_t offset);

/* A record with an id waits in the queue. Returns false, having ended it, if it is replaced. */
bool schedules_note(struct backlog *backlog, struct progress *progress, struct queue *queue,
                    struct slice id, int64_t offset, int64_t due_ms);

#endif
