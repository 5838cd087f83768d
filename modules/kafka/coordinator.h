/* Chooses the client for admin requests that go to the group's coordinator.
 *
 * For those, a librdkafka handle keeps to the first coordinator that it has found for as long as
 * that broker is up. Once the role has moved, only a new handle gets an answer.
 *
 * For the files in kafka/. */
#ifndef KAFKA_COORDINATOR_H
#define KAFKA_COORDINATOR_H

#include "kafka/client.h"

struct coordinator {
    const struct config *config;
    struct client *first; /* Borrowed. Its on_event gets the spare's events too. */
    struct client spare;
    int requests;
    bool has_moved;
};

/* Returns the client to make one request with. Must not be called from within an answer. */
struct client *coordinator_begin(struct coordinator *coordinator);

/* Call once for each request, with librdkafka's error code. */
void coordinator_end(struct coordinator *coordinator, int code);

void coordinator_close(struct coordinator *coordinator);

#endif
