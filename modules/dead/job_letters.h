/* A job's dead letters, from their claim until they are resolved. A replay is marked as done only
 * once the broker has acknowledged it. */
#ifndef DEAD_JOB_LETTERS_H
#define DEAD_JOB_LETTERS_H

#include "dead/claims.h"
#include "rules/pace.h"
#include "wire/job_spec.h"
#include "wire/outgoing.h"

struct job_letters {
    /* Set these before job_letters_init. They are borrowed. */
    struct claims *claims;
    const struct job_spec *spec;
    int64_t mark;
    const char *by;
    int64_t latest_ms; /* A later death is not the job's. */
    struct task *wake; /* Has job_letters_step called. */

    /* For the job to read and reset. */
    int64_t failed;
    bool has_missed; /* One that it has let go is still listed. */
    struct error problem;
    int64_t backoff_until_ms;

    struct pace pace;
    GQueue ready, undecided;
    int64_t claiming, sent, sent_bytes, batches;
    bool is_cancelled;
    struct outgoing outgoing;
};

void job_letters_init(struct job_letters *letters);

/* Only when it is idle, or when the producer and the decisions have been closed. */
void job_letters_clear(struct job_letters *letters);

/* How many it wants now. If none, *wait_ms is lowered to when it may. */
size_t job_letters_room(const struct job_letters *letters, int64_t *wait_ms);

/* Takes over an array of names that claims_take has given. */
void job_letters_claim(struct job_letters *letters, json_t *names);

/* Goes on with a claim that another run of the job has left. */
void job_letters_adopt(struct job_letters *letters, const char *claim, const json_t *value);

/* Acts on a slice's worth. Returns how long to wait before the next, or NEVER. */
int64_t job_letters_step(struct job_letters *letters);

/* Lets go of those that it has not begun with. Unless the job is cancelled, one
 * that may have been sent stays claimed for its next run. */
void job_letters_stop(struct job_letters *letters, bool is_cancelled);

static inline bool job_letters_are_idle(const struct job_letters *letters)
{
    return letters->batches == 0;
}

#endif
