/* Copies forward, on their retry topic, the records that are held with no end in sight: behind a
 * gate, a key or a pause. That is done well before retention takes them, and at once for those
 * that Kafka has lost and whose receipts would reach another instance. */
#ifndef RETRY_RENEWAL_H
#define RETRY_RENEWAL_H

#include "retry/delivery.h"

struct renewal *renewal_new(struct backlog *backlog, struct deliveries *deliveries,
                            bool (*may_release)(void *context), void *context);
void renewal_free(struct renewal *renewal);

/* Starts a round, unless one is under way. */
void renewal_sweep(struct renewal *renewal);

#endif
