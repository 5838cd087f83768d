/* A short-lived client for admin requests that go to the group's coordinator.
 *
 * Those are not safe on a handle that lives on. librdkafka keeps to the first coordinator that it
 * has found, although the role has moved or that broker has died. And it frees a request twice if
 * the coordinator turns up after the request's timeout. So a request gets a timeout that it never
 * reaches, and the client is closed instead.
 *
 * For the files in kafka/. */
#ifndef KAFKA_INQUIRY_H
#define KAFKA_INQUIRY_H

#include "kafka/client.h"

enum { INQUIRY_REQUEST_TIMEOUT_MS = 3600000 };

struct inquiry {
    const struct config *config;
    bool is_consumer; /* On a producer, a failed request for offsets crashes librdkafka. */
    int64_t idle_ms;  /* How long the client is kept for a next request. */
    /* The requests under way will get no answer. Has the client's context. */
    void (*on_abandoned)(void *context, const char *problem);
    struct client client; /* With on_event and context. */

    /* Its own. */
    int requests;
    struct error problem;
    struct task close;
};

/* Set the members above first. */
void inquiry_init(struct inquiry *inquiry);
void inquiry_clear(struct inquiry *inquiry);

/* Returns the client to make one request with, or NULL if that request is going to be abandoned. */
struct client *inquiry_begin(struct inquiry *inquiry);

/* Call for each answer, with librdkafka's error code. */
void inquiry_end(struct inquiry *inquiry, int code);

#endif
