/* A record with a schedule id leaves only once all has been read that was on its partition at its
 * due time, since that may cancel it. This asks the broker where a log ends, and moves its
 * `current_ms` on when intake is there. */
#ifndef RETRY_LOG_ENDS_H
#define RETRY_LOG_ENDS_H

#include "retry/intake.h"

/* Calls `on_current` when a log's time has moved on, and when it may be asked about again. */
struct log_ends *log_ends_new(struct intake *intake,
                              void (*on_current)(void *context, struct log *log), void *context);

/* Call after the admin client is closed. */
void log_ends_free(struct log_ends *ends);

/* Does nothing while the last question about the log is under way. */
void log_ends_ask(struct log_ends *ends, struct log *log);

#endif
