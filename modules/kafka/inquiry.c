#include "kafka/inquiry.h"

#include <librdkafka/rdkafka.h>

enum { ANSWER_WAIT_MS = 5000 };

static void on_batch_end(void *context, bool is_drained)
{
}

static void close_client(void *context)
{
    struct inquiry *inquiry = context;
    client_close(&inquiry->client);
    struct error problem = inquiry->problem;
    bool had_requests = inquiry->requests > 0;
    inquiry->requests = 0;
    if (had_requests)
        inquiry->on_abandoned(inquiry->client.context, problem.text);
}

void inquiry_init(struct inquiry *inquiry)
{
    inquiry->client.on_batch_end = on_batch_end;
    task_init(&inquiry->close, close_client, inquiry);
}

void inquiry_clear(struct inquiry *inquiry)
{
    task_stop(&inquiry->close);
    client_close(&inquiry->client);
}

struct client *inquiry_begin(struct inquiry *inquiry)
{
    static const char *const overrides[] = { "enable.idempotence", "false", NULL };
    if (inquiry->requests++ == 0)
        task_after(&inquiry->close, ANSWER_WAIT_MS);
    error_format(&inquiry->problem, "the group's coordinator does not answer");
    if (inquiry->client.handle ||
        client_open(&inquiry->client, inquiry->is_consumer, inquiry->config, NULL, overrides,
                    &inquiry->problem) == 0)
        return &inquiry->client;
    task_soon(&inquiry->close);
    return NULL;
}

void inquiry_end(struct inquiry *inquiry, int code)
{
    inquiry->requests--;
    if (code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR)
        task_soon(&inquiry->close);
    else
        task_after(&inquiry->close, inquiry->requests > 0 ? ANSWER_WAIT_MS : inquiry->idle_ms);
}
