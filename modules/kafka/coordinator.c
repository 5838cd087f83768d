#include "kafka/coordinator.h"

#include <librdkafka/rdkafka.h>

#include "base/log.h"

static void on_batch_end(void *context, bool is_drained)
{
}

static void replace_spare(struct coordinator *coordinator)
{
    static const char *const overrides[] = { "enable.idempotence", "false", NULL };
    /* On a producer's handle, a failed request for a group's offsets crashes librdkafka. */
    bool is_consumer = rd_kafka_type(coordinator->first->handle) == RD_KAFKA_CONSUMER;
    client_close(&coordinator->spare);
    coordinator->spare = (struct client){ .on_event = coordinator->first->on_event,
                                          .on_batch_end = on_batch_end,
                                          .context = coordinator->first->context };
    struct error err;
    if (client_open(&coordinator->spare, is_consumer, coordinator->config, NULL, overrides, &err) !=
        0)
        log_error("cannot start a client for the group's new coordinator: %s", err.text);
    coordinator->has_moved = false;
}

struct client *coordinator_begin(struct coordinator *coordinator)
{
    if (coordinator->has_moved && coordinator->requests == 0)
        replace_spare(coordinator);
    coordinator->requests++;
    return coordinator->spare.handle ? &coordinator->spare : coordinator->first;
}

void coordinator_end(struct coordinator *coordinator, int code)
{
    coordinator->requests--;
    coordinator->has_moved |= code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
}

void coordinator_close(struct coordinator *coordinator)
{
    client_close(&coordinator->spare);
}
