/* One bulk action: it counts its dead letters, then replays or discards them at its pace.
 * A replay is marked as done only once the broker has acknowledged it. */
#ifndef DEAD_JOB_H
#define DEAD_JOB_H

#include "base/json.h"
#include "dead/claims.h"

/* Starts or resumes a job from its saved state. Returns NULL if that cannot be read. */
struct job *job_open(struct claims *claims, json_t *saved);

/* Only when it is over, or when the producer and the decisions have been closed. */
void job_free(void *job);

int64_t job_id(const struct job *job);

/* What its decisions carry, which no other job's do. */
int64_t job_mark(const struct job *job);

bool job_is_over(const struct job *job);

/* What is on its way is still finished. */
void job_cancel(struct job *job);

/* As the API shows it. A failure of the store shows at db_check. */
json_t *job_describe(const struct job *job);

#endif
