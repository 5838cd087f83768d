/* What a bulk action on dead letters is asked to do. */
#ifndef WIRE_JOB_SPEC_H
#define WIRE_JOB_SPEC_H

#include "config/config.h"
#include "wire/filter.h"

/* Borrows from the JSON that it was read from. */
struct job_spec {
    bool is_replay; /* Or else a discard. */
    struct filter filter;
    const char *target; /* NULL: each one's own. */
    double rate_per_s;  /* 0: no limit. */
    bool is_dry_run;
};

/* Reads the body of POST /api/v1/jobs, apart from its snapshot. "How long ago" in its filter counts
 * from now_ms. */
MUST_CHECK int job_spec_parse(struct job_spec *spec, json_t *body, const struct config *config,
                              int64_t now_ms, struct error *err);

#endif
