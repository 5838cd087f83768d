/* Bulk actions on dead letters. A job stands on the state topic, so every instance shows it alike.
 * One instance runs them all, and its successor starts over on what is left of each.
 *
 * Failures of the store show at db_check. */
#ifndef DEAD_JOBS_H
#define DEAD_JOBS_H

#include "dead/job.h"
#include "dead/snapshot.h"
#include "wire/job_spec.h"

enum { JOBS_RUNNING_MAX = 8, JOBS_KEPT_MAX = 100 };

struct jobs *jobs_new(struct claims *claims, const struct dead_index *index, struct job_host host);
void jobs_free(struct jobs *jobs);

/* The jobs may have changed, or who runs them; the claims; the pauses. */
void jobs_wake(struct jobs *jobs);
void jobs_note_claims(struct jobs *jobs);
void jobs_note_pauses(struct jobs *jobs);

/* Forgets old jobs and snapshots. */
void jobs_sweep(struct jobs *jobs);

/* The snapshot that a request's body names, or else one of the present, for the caller to free.
 * Returns NULL with err set if there is no such. */
json_t *jobs_find_snapshot(struct jobs *jobs, const json_t *body, struct error *err);

/* Whether this instance has read all that it covers. */
bool jobs_have_indexed(const struct jobs *jobs, const json_t *snapshot);

int jobs_count_running(const struct jobs *jobs);

/* `body` is one that job_spec_parse accepts. Returns the job's mark. */
int64_t jobs_start(struct jobs *jobs, const json_t *body, const json_t *snapshot, const char *by,
                   decisions_callback *callback, void *context);

/* Keeps the words of dead/job_about.h with a job, since its dead letters will be gone. */
void jobs_name(struct jobs *jobs, int64_t mark, json_t *about, const char *by,
               decisions_callback *callback, void *context);

/* What is on its way is still finished. */
void jobs_cancel(struct jobs *jobs, int64_t mark, const char *by, decisions_callback *callback,
                 void *context);

/* The mark of the job with this id, or 0. */
int64_t jobs_find(const struct jobs *jobs, int64_t id);

/* As the API shows them, for the caller to free: one or NULL, and all, newest first. */
json_t *jobs_describe(const struct jobs *jobs, int64_t mark);
json_t *jobs_describe_all(const struct jobs *jobs);

#endif
