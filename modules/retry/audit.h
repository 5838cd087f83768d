/* Finds out when an owned partition is no longer the log that was being read, by reading its anchor
 * again from time to time. rules/bookmark.h has the idea. */
#ifndef RETRY_AUDIT_H
#define RETRY_AUDIT_H

#include "retry/group.h"

/* Goes back to each anchor, and saves those that have moved up. */
void audit_sweep(struct instance *instance);

/* The consumer's events. They go on to intake, unless there is a hole where the anchor was. */
void audit_on_record(void *instance, const struct record *record);
void audit_on_end(void *instance, const struct partition_offset *end);

#endif
