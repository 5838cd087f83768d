/* Following a job to its end: a progress bar on a terminal, and now and then a line elsewhere. */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include "cli/action.h"

/* Follows the job, also through a restart of retryd, and prints how it ended. Fails unless it did
 * all its work. Ctrl-C ends the watching, not the job. */
MUST_CHECK int watch_job(struct invocation *call, json_t *job);

/* The job's id as text, for the caller to free. */
char *watch_job_id(const json_t *job);

#endif
