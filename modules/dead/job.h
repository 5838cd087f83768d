/* One run of a job on this instance: it counts the job's dead letters, hands them to
 * dead/job_letters.h, and tells the state topic how it stands. */
#ifndef DEAD_JOB_H
#define DEAD_JOB_H

#include "dead/claims.h"
#include "dead/index.h"
#include "wire/filter.h"
#include "wire/job_record.h"

/* What jobs need to know of the waiting records' side. */
struct job_host {
    /* Whether this is the instance to run the jobs. Normally only one is. */
    bool (*is_leader)(void *context);
    /* A replay waits for this: what it sent before the instance can release would all go at once.
     */
    bool (*is_fetching)(void *context);
    bool (*has_pauses)(void *context);
    bool (*is_paused)(void *context, const char *source, const char *group, const char *target);
    void *context;
};

/* Borrowed by every run. */
struct job_setting {
    struct claims *claims;
    const struct dead_index *index;
    struct job_host host;
    struct task *on_over; /* Is run when job_is_over turns true. */
};

struct job *job_open(const struct job_setting *setting, const struct job_record *record);

/* Only when it is over, or when the producer and the decisions have been closed. */
void job_free(void *job);

int64_t job_mark(const struct job *job);

/* The job has finished, or this instance has stopped running it. */
bool job_is_over(const struct job *job);

/* What is on its way is still finished. */
void job_cancel(struct job *job);

/* Takes over an abandoned claim of the job, or leaves that for later. Returns false if the job has
 * no more use for it. */
bool job_adopt(struct job *job, const char *claim, const json_t *value);

/* It looks again whether it may run. The second also whether its targets are still paused. */
void job_wake(struct job *job);
void job_note_pauses(struct job *job);

/* Who has resolved the dead letter that a filter names, for the caller to free; or NULL. A failure
 * of the store shows at db_check. */
char *job_explain_absence(struct db *db, const struct filter *filter);

#endif
