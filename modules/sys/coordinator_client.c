#include "sys/coordinator_client.h"

#include <librdkafka/rdkafka.h>

enum { ANSWER_WAIT_MS = 5000 };

static void on_batch_end(void *context, bool is_drained)
{
}

static void close_client(void *context)
{
    struct coordinator_client *coordinator = context;
    client_retire(&coordinator->client);
    struct error problem = coordinator->problem;
    bool had_requests = coordinator->requests > 0;
    coordinator->requests = 0;
    if (had_requests)
        coordinator->on_abandoned(coordinator->client.context, problem.text);
}

void coordinator_client_init(struct coordinator_client *coordinator)
{
    coordinator->client.on_batch_end = on_batch_end;
    task_init(&coordinator->close, close_client, coordinator);
}

void coordinator_client_clear(struct coordinator_client *coordinator)
{
    task_stop(&coordinator->close);
    client_close(&coordinator->client);
}

struct client *coordinator_client_begin(struct coordinator_client *coordinator)
{
    static const char *const overrides[] = { "enable.idempotence", "false", NULL };
    if (coordinator->requests++ == 0)
        task_after(&coordinator->close, ANSWER_WAIT_MS);
    error_format(&coordinator->problem, "the group's coordinator does not answer");
    if (coordinator->client.handle ||
        client_open(&coordinator->client, coordinator->is_consumer, coordinator->config, NULL,
                    overrides, &coordinator->problem) == 0)
        return &coordinator->client;
    task_soon(&coordinator->close);
    return NULL;
}

void coordinator_client_end(struct coordinator_client *coordinator, int code)
{
    coordinator->requests--;
    if (code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR)
        task_soon(&coordinator->close);
    else
        task_after(&coordinator->close,
                   coordinator->requests > 0 ? ANSWER_WAIT_MS : coordinator->idle_ms);
}
