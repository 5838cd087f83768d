/* What a record on a retry topic, or on an adopted one, asks for and what becomes of it. */
#ifndef WIRE_ARRIVAL_H
#define WIRE_ARRIVAL_H

#include "config/config.h"
#include "wire/wrapper.h"

/* What every owner reads from a record in the same way, whatever its clock and configuration. The
 * marks of rules/checkpoint.h go by it. */
struct claim {
    int64_t offset;
    struct slice target;
    int64_t from_ms;
    uint64_t delay_ms;
    bool is_configured; /* The delay came from the configuration. */
};

struct arrival {
    struct wrapper wrapper;
    struct slice bytes; /* The wrapper, encoded. */
    bool is_dead;       /* It goes to the dead-letter topic, at once. */
    const char *cause;  /* Why, if that is retryd's own decision. Safe to log. */

    int64_t due_ms;
    bool counts_from_now; /* Its timestamp does not say when it failed. */
    struct claim claim;

    GString *encoded;
    GStringChunk *scratch;
    struct error problem;
};

/* One arrival can read any number of records in turn. */
void arrival_init(struct arrival *arrival);
void arrival_clear(struct arrival *arrival);

/* Never fails: what cannot be read becomes a dead letter. Borrows from the record.
 * `adoption` is the section that adopts the record's topic, since `adopted_at_ms`, or NULL. */
void arrival_read(struct arrival *arrival, const struct record *record, const struct config *config,
                  const struct adopt_config *adoption, int64_t adopted_at_ms, int64_t now_ms);

/* Turns an ordered one that has been cancelled into its marker. */
void arrival_make_marker(struct arrival *arrival, int64_t now_ms);

/* Turns an arrival that was going to wait into a REFUSED dead letter. */
void arrival_refuse(struct arrival *arrival, const char *cause, int64_t now_ms);

#endif
