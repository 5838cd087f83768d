/* What faults can do to io/producer.h. */
#ifndef SIM_PRODUCER_H
#define SIM_PRODUCER_H

#include "world.h"

void producers_begin(void);

/* A fatal error: all that is on its way fails, and some of it arrives all the same. */
void producers_fail(const struct host *host);

/* Whether nothing is on its way, from any process, dead or alive. */
bool producers_are_idle(void);

#endif
