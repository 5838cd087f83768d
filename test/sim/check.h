/* The rules of test/faults/check.py, and those for decisions. A broken one is blamed. */
#ifndef SIM_CHECK_H
#define SIM_CHECK_H

#include "ledger.h"

/* For brokers.on_sent and brokers.on_written. */
void check_sent(const struct record *record);
void check_written(const struct record *record, const struct host *writer);

/* Blames a record that is overdue although nothing stands in its way. */
void check_lateness(void);

/* A record of the state topic. */
void check_decision(const struct record *record);

/* What keeps the nodes' lists from being right, for the caller to free; NULL if nothing does. */
char *check_views(void);

#endif
