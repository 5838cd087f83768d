/* The applications: they write failed records to the retry topics and the dead-letter topic. */
#ifndef SIM_TRAFFIC_H
#define SIM_TRAFFIC_H

#include "ledger.h"

#define TRACE_HEADER "trace" /* Every record has it, with its key as the value. */

/* No history lasts this long, so a record with this delay leaves only by an operator's order. */
#define LONG_DELAY_MS HOUR_MS

/* Creates the targets, and writes until that time. */
void traffic_begin(int64_t until_us);
void traffic_create_target(enum target target);

/* Keeps new records off a retry topic, or with NULL off none. */
void traffic_avoid(const char *topic);

/* A record has been delivered, and its handler may fail again. */
void traffic_handle(struct item *item);

/* Writes a transaction to the partition, which ends a little later. */
void traffic_transact(struct partition *partition, bool commits);

#endif
