#include "schedule.h"

#include "publisher.h"

#include <stdlib.h>
#include <string.h>

static int check_id(struct retryd_bytes id, retryd_error *error)
{
    /* retryd trims these from a header. */
    static const char trimmed[] = " \t\n\v\f\r\"'";
    const char *text = id.data;
    if (id.size > 0 && id.size <= RETRYD_SCHEDULE_ID_MAX && retryd_text_is_utf8(id) &&
        !memchr(text, '\0', id.size) && !strchr(trimmed, text[0]) &&
        !strchr(trimmed, text[id.size - 1]))
        return 0;
    return retryd_error_set(error,
                            "a schedule's id must be 1 to %d bytes of UTF-8, with no space or "
                            "quote at either end",
                            RETRYD_SCHEDULE_ID_MAX);
}

int retryd_schedule_make(struct retryd_wrapper *wrapper, const retryd_config *config,
                         const retryd_scheduled *record, int64_t at_ms, struct retryd_bytes id,
                         int64_t now_ms, retryd_error *error)
{
    if (retryd_check_topic_name(record->topic, error) != 0 || (id.data && check_id(id, error) != 0))
        return -1;
    struct retryd_wire wire = {
        .original = { .topic = retryd_bytes_of(record->topic),
                      .partition = RETRYD_ABSENT,
                      .offset = RETRYD_ABSENT,
                      .timestamp_ms = now_ms,
                      .key = { record->key, record->key ? record->key_size : 0 },
                      .value = { record->value, record->value ? record->value_size : 0 } },
        .delay_ms = at_ms > now_ms ? (uint64_t)(at_ms - now_ms) : 0,
        .payload_crc32 = RETRYD_ABSENT,
        .schedule_id = id,
    };
    struct retryd_header *headers = NULL;
    if (record->headers &&
        retryd_list_headers(record->headers, &headers, &wire.original.header_count, error) != 0)
        return -1;
    wire.original.headers = headers;

    retryd_wrapper_start(wrapper, retryd_config_tier(config, 0));
    wrapper->timestamp_ms = now_ms;
    int status = retryd_wrapper_fill(wrapper, id.data ? id : wire.original.key, &wire, error);
    free(headers);
    return status;
}

int retryd_cancel_make(struct retryd_wrapper *wrapper, const retryd_config *config,
                       struct retryd_bytes id, retryd_error *error)
{
    if (check_id(id, error) != 0)
        return -1;
    retryd_wrapper_start(wrapper, retryd_config_tier(config, 0));
    retryd_wrapper_add_header(wrapper, "retryd-cancel", id);
    return retryd_wrapper_fill(wrapper, id, NULL, error);
}

int retryd_schedule(retryd_publisher *publisher, const retryd_scheduled *record, int64_t at_ms,
                    const char *id, int timeout_ms, retryd_error *error)
{
    struct retryd_wrapper wrapper;
    if (retryd_schedule_make(&wrapper, publisher->config, record, at_ms, retryd_bytes_of(id),
                             retryd_clock_ms(CLOCK_REALTIME), error) != 0)
        return -1;
    return retryd_publisher_deliver(publisher, &wrapper, timeout_ms, error);
}

int retryd_cancel(retryd_publisher *publisher, const char *id, int timeout_ms, retryd_error *error)
{
    struct retryd_wrapper wrapper;
    if (retryd_cancel_make(&wrapper, publisher->config, retryd_bytes_of(id), error) != 0)
        return -1;
    return retryd_publisher_deliver(publisher, &wrapper, timeout_ms, error);
}
