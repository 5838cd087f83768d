/* The marker that lets a key go on without one of its records. */
#ifndef DEAD_MARKER_H
#define DEAD_MARKER_H

#include "cluster/instance.h"
#include "io/producer.h"

/* Sends it to a retry topic: to this partition, or with ABSENT to its key's. */
void marker_send(struct instance *instance, const struct wrapper *marker, const char *topic,
                 int64_t partition, struct pending_send *send);

/* The marker that a dead letter must leave before it is resolved, encoded, for the caller to keep
 * until then; NULL if it needs none. `replayed_to` is absent for a discard. */
GString *marker_of(struct slice letter, struct slice replayed_to);

/* Sends what was kept, frees it and sets it to NULL. Returns false if it was NULL already. */
bool marker_send_kept(struct instance *instance, GString **kept, struct pending_send *send);

#endif
