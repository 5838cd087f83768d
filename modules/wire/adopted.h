/* The headers that Spring Kafka, Kafka Connect and Kafka Streams put on their dead letters. */
#ifndef WIRE_ADOPTED_H
#define WIRE_ADOPTED_H

#include "wire/plain_form.h"

/* Fills in the origin, the group and the error. Fails if no header names the original topic.
 * Borrows from the record and from `scratch`. */
MUST_CHECK int adopted_read(const struct record *record, struct forward *forward, GString *scratch,
                            struct error *err);

#endif
