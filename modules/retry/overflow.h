/* Fetches the records that intake left in Kafka, a queue at a time: when the store has room for
 * them, or else just before they are due. rules/admission.h decides. */
#ifndef RETRY_OVERFLOW_H
#define RETRY_OVERFLOW_H

#include "retry/intake.h"

struct overflow *overflow_new(struct intake *intake);

/* Call after the instance's readers are closed. */
void overflow_free(struct overflow *overflow);

/* There may be something to fetch. */
void overflow_wake(struct overflow *overflow);

#endif
