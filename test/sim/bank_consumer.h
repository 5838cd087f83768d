/* The client library of bank.h, after clients/README.md. */
#ifndef SIM_BANK_CONSUMER_H
#define SIM_BANK_CONSUMER_H

#include "bank.h"

/* It has mishaps until that time, and runs on to the end of the history. */
void bank_consumer_begin(int64_t until_us);

#endif
