/* Destroys librdkafka handles without holding the loop.
 *
 * rd_kafka_destroy joins the handle's threads, and one of those may be waiting for a name server
 * or compressing. So the call is left to sys/background.h. */
#ifndef SYS_DISPOSAL_H
#define SYS_DISPOSAL_H

#include <librdkafka/rdkafka.h>

/* Takes the handle over. Destroy its queues and topics first. */
void disposal_begin(rd_kafka_t *handle);

/* Blocks until all are gone. */
void disposal_finish(void);

#endif
