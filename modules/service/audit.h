/* Finds out when an owned partition is no longer the log that was being read, by reading its anchor
 * again from time to time. core/bookmark.h has the idea. */
#ifndef SERVICE_AUDIT_H
#define SERVICE_AUDIT_H

#include "service/group.h"

/* Goes back to each anchor, and saves those that have moved up. */
void audit_sweep(struct service *service);

/* The consumer's events. They go on to intake, unless there is a hole where the anchor was. */
void audit_on_record(void *service, const struct record *record);
void audit_on_end(void *service, const struct partition_offset *end);

#endif
