/* Puts into words the cause or the one dead letter that a job's filter names by an id. */
#ifndef DEAD_JOB_ABOUT_H
#define DEAD_JOB_ABOUT_H

#include "dead/query.h"

/* Starts zeroed. */
struct job_about {
    struct filter filter;
    struct dead_query *query;
    bool is_through;
    json_t *words; /* The API's About, or NULL. */
};

/* Returns true when it is through. A failure of the store shows at db_check. */
bool job_about_step(struct job_about *about, struct instance *instance,
                    const struct filter *filter);
void job_about_clear(struct job_about *about);

#endif
