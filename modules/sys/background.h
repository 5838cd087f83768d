/* Lends a librdkafka thread to a call of librdkafka's that has only a blocking form.
 *
 * It is the background thread of a handle that knows no broker. So rd_kafka_destroy of that handle
 * waits for the call under way, and for nothing else. */
#ifndef SYS_BACKGROUND_H
#define SYS_BACKGROUND_H

#include <librdkafka/rdkafka.h>

/* `run` is called on that thread, and must destroy its event. Returns NULL if there is no thread to
 * be had. */
rd_kafka_t *background_open(void (*run)(rd_kafka_t *helper, rd_kafka_event_t *event, void *context),
                            void *context);

/* Has `run` called once. */
void background_wake(rd_kafka_t *helper);

#endif
