/* The answer to a redelivery that asks for one. clients/README.md has the rules. */
#ifndef RETRYD_RECEIPT_H
#define RETRYD_RECEIPT_H

#include "wrapper.h"

/* Returns whether there is one, for the caller to clear. No I/O. */
bool retryd_receipt_make(struct retryd_wrapper *receipt, const retryd_record *record,
                         int64_t now_ms);

#endif
