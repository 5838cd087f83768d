/* Asks the brokers where partitions end. librdkafka before 2.3 can only do that by blocking, so it
 * is done in the background, one round at a time for all who have asked since the last began. */
#ifndef SYS_ENDS_H
#define SYS_ENDS_H

#include <librdkafka/rdkafka.h>

#include "io/admin.h"

/* Borrows the handle. It must not be a consumer's, on whose connections a fetch may be waiting. */
struct ends *ends_new(rd_kafka_t *handle);

/* Waits for a round that is under way, and drops the answers. Accepts NULL. */
void ends_free(struct ends *ends);

/* admin_list_ends. */
void ends_ask(struct ends *ends, struct partition_offset *partitions, size_t count,
              void (*callback)(void *context), void *context);

#endif
