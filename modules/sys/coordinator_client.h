/* A short-lived client for admin requests that go to the group's coordinator.
 *
 * Those are not safe on a handle that lives on. librdkafka keeps to the first coordinator that it
 * has found, although the role has moved or that broker has died. And it frees a request twice if
 * the coordinator turns up after the request's timeout. So a request gets a timeout that it never
 * reaches, and the client is closed instead.
 *
 * For the files in sys/. */
#ifndef SYS_COORDINATOR_CLIENT_H
#define SYS_COORDINATOR_CLIENT_H

#include "sys/client.h"

enum { COORDINATOR_REQUEST_TIMEOUT_MS = 3600000 };

struct coordinator_client {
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
void coordinator_client_init(struct coordinator_client *coordinator);
void coordinator_client_clear(struct coordinator_client *coordinator);

/* Returns the client to make one request with, or NULL if that request is going to be abandoned. */
struct client *coordinator_client_begin(struct coordinator_client *coordinator);

/* Call for each answer, with librdkafka's error code. */
void coordinator_client_end(struct coordinator_client *coordinator, int code);

#endif
