/* librdkafka's mock cluster, in this process and on loopback, for `retryd demo`.
 *
 * It keeps the last 5 MiB of each partition in memory. It cannot create, describe or trim topics
 * for its clients. */
#ifndef SYS_MOCK_H
#define SYS_MOCK_H

#include "base/error.h"

enum { MOCK_BROKER_ID = 1 }; /* Of its only broker. */

struct mock;

struct mock *mock_open(struct error *err);

/* Close its clients first. Accepts NULL. */
void mock_close(struct mock *mock);

/* HOST:PORT, for bootstrap.servers. */
const char *mock_address(const struct mock *mock);

/* With one partition. */
void mock_create_topic(struct mock *mock, const char *topic);

#endif
