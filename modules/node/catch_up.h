/* Waits until this instance has read what was in Kafka at the start of the wait: the decisions, the
 * dead letters, and if asked the partitions that it owns. It does not wait for the first reading of
 * either topic after a start, or for an index that is full. */
#ifndef NODE_CATCH_UP_H
#define NODE_CATCH_UP_H

#include "io/consumer.h"
#include "node/parts.h"

/* `behind` is the partitions that it has not read as far in time, or whose end is unknown. */
typedef void catch_up_callback(void *context, const struct partition_offset *behind, size_t count);

/* Calls back once, from the loop, unless the node closes first. */
void catch_up_start(struct node *node, bool with_own_partitions, int64_t patience_ms,
                    catch_up_callback *callback, void *context);

/* Call after the admin client is closed. */
void catch_up_drop_all(struct node *node);

#endif
