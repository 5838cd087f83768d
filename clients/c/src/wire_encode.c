#include "wire.h"

#include <pb_encode.h>
#include <retry.pb.h>
#include <stdlib.h>
#include <string.h>

#define CALLBACK(function, argument)                                                               \
    ((pb_callback_t){ .funcs.encode = (function), .arg = (void *)(argument) })

struct wrapper {
    const struct retryd_wire *wire;
    const struct retryd_failure *failure;
};

typedef bool writer(pb_ostream_t *stream, const void *what);

static bool write_delimited(pb_ostream_t *stream, uint32_t tag, writer *write, const void *what)
{
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    return write(&sizing, what) && pb_encode_tag(stream, PB_WT_STRING, tag) &&
           pb_encode_varint(stream, sizing.bytes_written) && write(stream, what);
}

static bool write_raw(pb_ostream_t *stream, const void *what)
{
    const struct retryd_bytes *bytes = what;
    return bytes->size == 0 || pb_write(stream, bytes->data, bytes->size);
}

static bool unless_absent(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const struct retryd_bytes *bytes = *argument;
    return !bytes->data || write_delimited(stream, field->tag, write_raw, bytes);
}

static bool unless_empty(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const struct retryd_bytes *bytes = *argument;
    return bytes->size == 0 || write_delimited(stream, field->tag, write_raw, bytes);
}

static bool encode_headers(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    static const char ours[] = "retryd-";
    const struct retryd_original *original = *argument;

    for (size_t i = 0; i < original->header_count; i++) {
        const struct retryd_header *header = &original->headers[i];
        if (header->name.size >= strlen(ours) && memcmp(header->name.data, ours, strlen(ours)) == 0)
            continue;
        retryd_v1_Header message = {
            .name = CALLBACK(unless_empty, &header->name),
            .value = CALLBACK(unless_absent, &header->value),
        };
        if (!pb_encode_tag_for_field(stream, field) ||
            !pb_encode_submessage(stream, retryd_v1_Header_fields, &message))
            return false;
    }
    return true;
}

static bool write_original(pb_ostream_t *stream, const void *what)
{
    const struct retryd_original *original = what;
    retryd_v1_Record message = {
        .topic = CALLBACK(unless_empty, &original->topic),
        .has_partition = original->has_partition,
        .partition = original->partition,
        .has_offset = original->has_offset,
        .offset = original->offset,
        .has_timestamp_ms = original->has_timestamp_ms,
        .timestamp_ms = original->timestamp_ms,
        .key = CALLBACK(unless_absent, &original->key),
        .value = CALLBACK(unless_absent, &original->value),
        .headers = CALLBACK(encode_headers, original),
    };
    return pb_encode(stream, retryd_v1_Record_fields, &message) &&
           write_raw(stream, &original->unknown);
}

static bool write_delays(pb_ostream_t *stream, const void *what)
{
    const struct retryd_wire *wire = what;
    for (size_t i = 0; i < wire->remaining_count; i++) {
        if (!pb_encode_varint(stream, wire->remaining_ms[i]))
            return false;
    }
    return true;
}

static bool encode_delays(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const struct retryd_wire *wire = *argument;
    return wire->remaining_count == 0 || write_delimited(stream, field->tag, write_delays, wire);
}

static bool encode_failures(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const struct wrapper *wrapper = *argument;
    for (size_t i = 0; i < wrapper->wire->failure_count; i++) {
        if (!write_delimited(stream, field->tag, write_raw, &wrapper->wire->failures[i]))
            return false;
    }
    retryd_v1_Failure message = {
        .at_ms = wrapper->failure->at_ms,
        .type = CALLBACK(unless_empty, &wrapper->failure->type),
        .message = CALLBACK(unless_empty, &wrapper->failure->message),
    };
    return pb_encode_tag_for_field(stream, field) &&
           pb_encode_submessage(stream, retryd_v1_Failure_fields, &message);
}

static bool write_wrapper(pb_ostream_t *stream, const struct wrapper *wrapper)
{
    const struct retryd_wire *wire = wrapper->wire;
    retryd_v1_RetryWrapper message = {
        .id = CALLBACK(unless_empty, &wire->id),
        .group = CALLBACK(unless_empty, &wire->group),
        .target_topic = CALLBACK(unless_empty, &wire->target_topic),
        .delay_ms = wire->delay_ms,
        .remaining_ms = CALLBACK(encode_delays, wire),
        .attempt = wire->attempt,
        .failures = CALLBACK(encode_failures, wrapper),
        .request_id = CALLBACK(unless_empty, &wire->request_id),
        .replays = wire->replays,
        .dead_reason = (retryd_v1_DeadReason)wire->dead_reason,
    };
    /* The original is written apart, so that its unknown fields can go inside it. */
    return write_delimited(stream, retryd_v1_RetryWrapper_original_tag, write_original,
                           &wire->original) &&
           pb_encode(stream, retryd_v1_RetryWrapper_fields, &message) &&
           write_raw(stream, &wire->unknown);
}

void *retryd_wire_encode(const struct retryd_wire *wire, const struct retryd_failure *failure,
                         size_t *size)
{
    const struct wrapper wrapper = { wire, failure };
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    if (!write_wrapper(&sizing, &wrapper))
        return NULL;

    *size = sizing.bytes_written;
    void *buffer = malloc(*size);
    pb_ostream_t stream = pb_ostream_from_buffer(buffer, *size);
    if (buffer && write_wrapper(&stream, &wrapper))
        return buffer;
    free(buffer);
    return NULL;
}
