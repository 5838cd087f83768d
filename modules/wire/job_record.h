/* A job as the state topic has it, and as the API shows it. docs/wire-format.md has the format. */
#ifndef WIRE_JOB_RECORD_H
#define WIRE_JOB_RECORD_H

#include "wire/decision.h"

/* Its decisions, which are borrowed. All but the first are NULL until they are made. */
struct job_record {
    int64_t mark; /* Names it on the state topic, and in the decisions that it makes. */
    json_t *order, *progress, *cancel;
    json_t *about; /* Apart from the order, so that an erasure can take it alone. */
};

enum job_part { JOB_ORDER, JOB_PROGRESS, JOB_CANCEL, JOB_ABOUT };

/* The name of one of them, for the caller to free. */
char *job_record_name(int64_t mark, enum job_part part);

/* The mark in such a name, or 0. */
int64_t job_record_mark(const char *name);

/* Sorts an object of decisions by name into an array of struct job_record, oldest first, for
 * g_array_unref. */
GArray *job_records_in(json_t *decisions);

/* The number that people know it by: where its order first stood on the state topic. */
int64_t job_record_id(const struct job_record *job);

/* Whether its last progress has been written; and whether that, or a cancellation, has. */
bool job_record_is_final(const struct job_record *job);
bool job_record_has_ended(const struct job_record *job);

/* `done` is how many of its decisions have been read, and `on_way` how many more it has claimed. */
json_t *job_record_describe(const struct job_record *job, int64_t done, int64_t on_way,
                            int64_t now_ms);

#endif
