/* wrapper_decode and wrapper_encode: between a wrapper and the codec's plain view of it. */
#include <retry.pb.h>

#include "wire/wrapper.h"

G_STATIC_ASSERT((int)DEAD_REASON_COUNT == (int)_retryd_v1_DeadReason_ARRAYSIZE);
G_STATIC_ASSERT((int)WRAPPER_FAILURES_MAX == (int)RETRYD_FAILURES_MAX);
G_STATIC_ASSERT((int)DELAYS_MAX == (int)RETRYD_DELAYS_MAX);

static struct slice slice_from(struct retryd_bytes bytes)
{
    return (struct slice){ bytes.data, bytes.size };
}

static struct retryd_bytes bytes_from(struct slice slice)
{
    return (struct retryd_bytes){ slice.data, slice.size };
}

static void add_header(void *wrapper, const struct retryd_header *header)
{
    wrapper_add_header(wrapper,
                       &(struct header){ slice_from(header->name), slice_from(header->value),
                                         slice_from(header->unknown) });
}

static void take_fields(struct wrapper *wrapper, const struct retryd_wire *wire)
{
    struct record *original = &wrapper->original;
    original->topic = slice_from(wire->original.topic);
    original->partition = wire->original.partition;
    original->offset = wire->original.offset;
    original->timestamp_ms = wire->original.timestamp_ms;
    original->key = slice_from(wire->original.key);
    original->value = slice_from(wire->original.value);
    original->wire = slice_from(wire->original.unknown);
    wrapper->id = slice_from(wire->id);
    wrapper->group = slice_from(wire->group);
    wrapper->target_topic = slice_from(wire->target_topic);
    wrapper->delay_ms = wire->delay_ms;
    wrapper->remaining.count = wire->remaining_count;
    wrapper->attempt = wire->attempt;
    wrapper->request_id = slice_from(wire->request_id);
    wrapper->replays = wire->replays;
    wrapper->dead_reason = wire->dead_reason;
    wrapper->payload_crc32 = wire->payload_crc32;
    wrapper->outage = wire->outage;
    wrapper->order = wire->order;
    wrapper->schedule_id = slice_from(wire->schedule_id);
    wrapper->wire = slice_from(wire->unknown);
    wrapper->failure_count = wire->failure_count;
    for (size_t i = 0; i < wire->failure_count; i++) {
        const struct retryd_failure *failure = &wire->failures[i];
        wrapper->failures[i] =
            (struct failure){ failure->at_ms, slice_from(failure->type),
                              slice_from(failure->message), slice_from(failure->unknown) };
    }
}

static int check_text(const char *what, struct slice text, int max_bytes, struct error *err)
{
    if (text.size > (size_t)max_bytes || !slice_is_text(text))
        return FAIL(err, "its %s is not UTF-8 text of at most %d bytes", what, max_bytes);
    return 0;
}

int wrapper_decode(struct wrapper *wrapper, struct slice bytes, struct error *err)
{
    wrapper_init(wrapper);
    struct retryd_wire wire;
    const struct retryd_wire_lists lists = { wrapper->remaining.ms, add_header, wrapper };
    const char *problem = retryd_wire_decode(&wire, bytes_from(bytes), &lists);
    take_fields(wrapper, &wire);

    if (problem)
        return FAIL(err, "%s", problem);
    if (wrapper_target(wrapper).size == 0)
        return FAIL(err, "it names no topic");
    if (wire.order.partition < 0 || wire.order.offset < 0 || wire.order.after < 0)
        return FAIL(err, "its order has a negative partition or offset");
    if (check_text("id", wrapper->id, WRAPPER_ID_MAX, err) != 0 ||
        check_text("group", wrapper->group, WRAPPER_GROUP_MAX, err) != 0 ||
        check_text("dependency", wrapper_dependency(wrapper), RETRYD_DEPENDENCY_MAX, err) != 0)
        return -1;
    return check_text("schedule id", wrapper->schedule_id, RETRYD_SCHEDULE_ID_MAX, err);
}

/* Valid UTF-8. What had to be cleaned is kept in *cleaned. */
static struct retryd_bytes text_from(struct slice text, GSList **cleaned)
{
    if (slice_is_text(text))
        return bytes_from(text);
    *cleaned = g_slist_prepend(*cleaned, slice_to_text(text));
    return bytes_from(slice_of((*cleaned)->data));
}

void wrapper_encode(const struct wrapper *wrapper, GString *out)
{
    const struct record *original = &wrapper->original;
    g_autofree struct retryd_header *headers = g_new(struct retryd_header, original->header_count);
    for (size_t i = 0; i < original->header_count; i++) {
        const struct header *header = &original->headers[i];
        headers[i] = (struct retryd_header){ bytes_from(header->name), bytes_from(header->value),
                                             bytes_from(header->wire) };
    }
    GSList *cleaned = NULL;
    struct retryd_wire wire = {
        .original = {
            .topic = text_from(original->topic, &cleaned),
            .partition = original->partition,
            .offset = original->offset,
            .timestamp_ms = original->timestamp_ms,
            .key = bytes_from(original->key),
            .value = bytes_from(original->value),
            .headers = headers,
            .header_count = original->header_count,
            .unknown = bytes_from(original->wire),
        },
        .id = text_from(wrapper->id, &cleaned),
        .group = text_from(wrapper->group, &cleaned),
        .target_topic = text_from(wrapper->target_topic, &cleaned),
        .delay_ms = wrapper->delay_ms,
        .remaining_ms = wrapper->remaining.ms,
        .remaining_count = wrapper->remaining.count,
        .attempt = wrapper->attempt,
        .request_id = text_from(wrapper->request_id, &cleaned),
        .replays = wrapper->replays,
        .dead_reason = wrapper->dead_reason,
        .payload_crc32 = wrapper->payload_crc32,
        .outage = wrapper->outage,
        .order = wrapper->order,
        .schedule_id = bytes_from(wrapper->schedule_id),
        .unknown = bytes_from(wrapper->wire),
        .failure_count = wrapper->failure_count,
    };
    for (size_t i = 0; i < wrapper->failure_count; i++) {
        const struct failure *failure = &wrapper->failures[i];
        wire.failures[i] =
            (struct retryd_failure){ failure->at_ms, text_from(failure->type, &cleaned),
                                     text_from(failure->message, &cleaned),
                                     bytes_from(failure->wire) };
    }
    g_string_set_size(out, retryd_wire_encode(&wire, NULL));
    retryd_wire_encode(&wire, out->str);
    g_slist_free_full(cleaned, g_free);
}
