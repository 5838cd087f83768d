/* Under key order, takes up an assignment: finds its pairs, reads their tables from the commits,
 * and starts each partition where its table says. Nothing here waits for the network. */
#ifndef RETRYD_PAIRING_H
#define RETRYD_PAIRING_H

#include "assignment.h"

/* All zero, apart from the assignment, at first. */
struct retryd_pairing {
    struct retryd_assignment *assignment;
    /* Each source partition and then its own one, until the group's assignment is answered. */
    rd_kafka_topic_partition_list_t *whole;
    int requests_in_flight;
    bool is_asked; /* The request in flight is for whole as it is now. */
    int64_t ask_at_ms;
    /* The partitions that came without their other half, and are not read. */
    rd_kafka_topic_partition_list_t *split;
    int64_t mend_at_ms;
};

/* Takes the list of a rebalance that assigns. */
void retryd_pairing_begin(struct retryd_pairing *pairing,
                          const rd_kafka_topic_partition_list_t *assigned);

/* Sends the requests that are due. */
void retryd_pairing_serve(struct retryd_pairing *pairing);

/* These take the events that answer ListConsumerGroupOffsets and CreatePartitions. */
int retryd_pairing_loaded(struct retryd_pairing *pairing, rd_kafka_event_t *event,
                          retryd_error *error);
void retryd_pairing_grown(struct retryd_pairing *pairing, rd_kafka_event_t *event);

/* Forgets the latest assignment, and answers it with no partitions if it is still open. */
void retryd_pairing_end(struct retryd_pairing *pairing);

#endif
