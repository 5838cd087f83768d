/* Bulk actions on dead letters: their list, their limits and their saved state.
 *
 * A job covers the dead letters that this instance had indexed when it began. What it has finished
 * is no longer in the index, so after a restart it simply starts over on what is left. */
#ifndef DEAD_JOBS_H
#define DEAD_JOBS_H

#include "dead/job.h"
#include "wire/job_spec.h"

enum { JOBS_RUNNING_MAX = 8, JOBS_KEPT_MAX = 100 };

struct jobs {
    struct job_context shared;
    GPtrArray *all;
};

/* Resumes those that the store has as unfinished. */
struct jobs *jobs_new(struct instance *instance, bool (*is_fetching)(void *context), void *context);
void jobs_free(struct jobs *jobs);

/* Whether none waits for the broker. */
bool jobs_are_idle(const struct jobs *jobs);
bool jobs_are_full(const struct jobs *jobs);

/* `order` is a body that job_spec_parse accepts. Returns NULL if the store fails. */
struct job *jobs_start(struct jobs *jobs, json_t *order, const char *by);

/* struct job, oldest first. */
const GPtrArray *jobs_all(const struct jobs *jobs);

#endif
