/* One bulk action: it counts its dead letters, then replays or discards them at its pace.
 * A replay is marked as done only once the broker has acknowledged it. */
#ifndef DEAD_JOB_H
#define DEAD_JOB_H

#include "cluster/instance.h"

/* What the jobs of an instance share. */
struct job_context {
    struct instance *instance;
    GHashTable *claims; /* Names of the dead letters that an action has. */
    bool (*is_fetching)(void *context);
    void *context;
};

/* Lets one action at a time have a dead letter, so that a replay sends one version. Returns false
 * if another has it. */
bool job_claim(struct job_context *shared, const char *name);
void job_unclaim(struct job_context *shared, const char *name);

/* Starts or resumes a job from its saved state. Returns NULL if that cannot be read. */
struct job *job_open(struct job_context *shared, json_t *saved);

/* Only when it is over, or when the producer and the decisions have been closed. */
void job_free(void *job);

int64_t job_id(const struct job *job);
bool job_is_over(const struct job *job);

/* What is on its way is still finished. */
void job_cancel(struct job *job);

/* As the API shows it. */
json_t *job_describe(const struct job *job);

#endif
