/* The dead letters of other frameworks: what their headers say. */
#ifndef WIRE_ADOPTED_H
#define WIRE_ADOPTED_H

#include "config/values.h"
#include "wire/plain_form.h"

/* Fills in all of `forward` but its policy and request_id_header. It borrows from the record, the
 * adoption and `texts`. */
MUST_CHECK int adopted_read(const struct record *record, const struct adopt_config *adoption,
                            struct forward *forward, GStringChunk *texts, struct error *err);

#endif
