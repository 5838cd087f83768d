/* Bulk actions on dead letters: their list, their limits and their saved state.
 *
 * A job covers the dead letters that this instance had indexed at its snapshot. What it has
 * finished is no longer in the index, so after a restart it simply starts over on what is left. */
#ifndef DEAD_JOBS_H
#define DEAD_JOBS_H

#include "wire/job_spec.h"

enum { JOBS_RUNNING_MAX = 8, JOBS_KEPT_MAX = 100 };

struct claims;
struct jobs;

/* Resumes those that the store has as unfinished. */
struct jobs *jobs_new(struct claims *claims);
void jobs_free(struct jobs *jobs);

/* The dead letters as they were at one moment, from which "how long ago" counts too. */
struct snapshot {
    int64_t id; /* 0 until it is kept. */
    int64_t at_ms, last_serial;
};

/* The one that a request's body names, or else the present. Fails if this instance does not have
 * it. A failure of the store shows at db_check, as it does for jobs_keep_snapshot. */
MUST_CHECK int jobs_find_snapshot(struct jobs *jobs, const json_t *body, struct snapshot *snapshot,
                                  struct error *err);
void jobs_keep_snapshot(struct jobs *jobs, struct snapshot *snapshot);

bool jobs_are_full(const struct jobs *jobs);
bool jobs_is_running(const struct jobs *jobs, int64_t id);

/* `body` is one that job_spec_parse accepts. Returns the job's id, or 0 if the store fails. */
int64_t jobs_start(struct jobs *jobs, json_t *body, const struct snapshot *snapshot,
                   const char *by);

/* What is on its way is still finished. Accepts an id that it does not have. */
void jobs_cancel(struct jobs *jobs, int64_t id);

/* As the API shows them, for the caller to free: one or NULL, and all, newest first. */
json_t *jobs_describe(const struct jobs *jobs, int64_t id);
json_t *jobs_describe_all(const struct jobs *jobs);

/* This decision has resolved a dead letter, in the open transaction. */
void jobs_count_decision(struct jobs *jobs, const json_t *value);

#endif
