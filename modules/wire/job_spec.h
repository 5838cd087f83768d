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
    int64_t snapshot; /* The last dead letter's serial that it covers; -1: all there are now. */
};

/* Reads the body of POST /api/v1/jobs. "How long ago" in its filter counts from now_ms. */
MUST_CHECK int job_spec_parse(struct job_spec *order, json_t *body, const struct config *config,
                              int64_t now_ms, struct error *err);

#endif
