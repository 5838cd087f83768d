#include "wire.h"

#include <pb_decode.h>
#include <retry.pb.h>
#include <string.h>

/* As in protobuf's own runtimes, a known number with another wire type is an unknown field. */
#define NUMBER(field) (retryd_v1_##field##_tag << 3 | PB_WT_VARINT)
#define BYTES(field) (retryd_v1_##field##_tag << 3 | PB_WT_STRING)

struct field {
    uint32_t key;
    uint64_t number;
    struct retryd_bytes bytes;
    struct retryd_bytes whole;
};

struct decoder {
    struct retryd_wire *wire;
    uint64_t *remaining_ms;
    uint8_t *unknown;
    uint8_t *original_unknown;
};

typedef bool field_reader(struct decoder *decoder, const struct field *field);

static bool read_fields(struct decoder *decoder, struct retryd_bytes input, field_reader *reader)
{
    if (!input.data)
        return false;
    pb_istream_t stream = pb_istream_from_buffer(input.data, input.size);
    const uint8_t *end = (const uint8_t *)input.data + input.size;

    while (stream.bytes_left > 0) {
        const uint8_t *start = end - stream.bytes_left;
        struct field field = { 0 };
        pb_wire_type_t type;
        uint32_t tag;
        bool at_end;
        if (!pb_decode_tag(&stream, &type, &tag, &at_end) || tag == 0)
            return false;
        field.key = tag << 3 | type;

        if (type == PB_WT_VARINT || type == PB_WT_STRING) {
            if (!pb_decode_varint(&stream, &field.number))
                return false;
        } else if (!pb_skip_field(&stream, type)) {
            return false;
        }
        if (type == PB_WT_STRING) {
            field.bytes = (struct retryd_bytes){ end - stream.bytes_left, (size_t)field.number };
            if (field.number > stream.bytes_left || !pb_read(&stream, NULL, field.bytes.size))
                return false;
        }
        field.whole = (struct retryd_bytes){ start, (size_t)(end - stream.bytes_left - start) };
        if (!reader(decoder, &field))
            return false;
    }
    return true;
}

static bool read_text(struct retryd_bytes *text, const struct field *field)
{
    *text = field->bytes;
    return retryd_text_is_utf8(*text);
}

static bool keep_unknown(uint8_t *buffer, struct retryd_bytes *kept, const struct field *field)
{
    memcpy(buffer + kept->size, field->whole.data, field->whole.size);
    *kept = (struct retryd_bytes){ buffer, kept->size + field->whole.size };
    return true;
}

static bool check_failure(struct decoder *decoder, const struct field *field)
{
    (void)decoder;
    bool is_text = field->key == BYTES(Failure_type) || field->key == BYTES(Failure_message);
    return !is_text || retryd_text_is_utf8(field->bytes);
}

static bool read_failure(struct decoder *decoder, struct retryd_bytes failure)
{
    struct retryd_wire *wire = decoder->wire;
    if (wire->failure_count == RETRYD_FAILURES_MAX - 1) {
        wire->failure_count--;
        memmove(&wire->failures[1], &wire->failures[2], (wire->failure_count - 1) * sizeof failure);
    }
    wire->failures[wire->failure_count++] = failure;
    return read_fields(decoder, failure, check_failure);
}

static bool read_packed_delays(struct decoder *decoder, struct retryd_bytes packed)
{
    pb_istream_t stream = pb_istream_from_buffer(packed.data, packed.size);
    while (stream.bytes_left > 0) {
        if (!pb_decode_varint(&stream, &decoder->remaining_ms[decoder->wire->remaining_count++]))
            return false;
    }
    return true;
}

static bool read_original(struct decoder *decoder, const struct field *field)
{
    struct retryd_original *original = &decoder->wire->original;
    switch (field->key) {
    case BYTES(Record_topic):
        return read_text(&original->topic, field);
    case NUMBER(Record_partition):
        original->has_partition = true;
        original->partition = (int32_t)field->number;
        return true;
    case NUMBER(Record_offset):
        original->has_offset = true;
        original->offset = (int64_t)field->number;
        return true;
    case NUMBER(Record_timestamp_ms):
        original->has_timestamp_ms = true;
        original->timestamp_ms = (int64_t)field->number;
        return true;
    case BYTES(Record_key):
    case BYTES(Record_value):
    case BYTES(Record_headers):
        return true;
    default:
        return keep_unknown(decoder->original_unknown, &original->unknown, field);
    }
}

static bool read_wrapper(struct decoder *decoder, const struct field *field)
{
    struct retryd_wire *wire = decoder->wire;
    switch (field->key) {
    case BYTES(RetryWrapper_original):
        return read_fields(decoder, field->bytes, read_original);
    case BYTES(RetryWrapper_id):
        return read_text(&wire->id, field);
    case BYTES(RetryWrapper_group):
        return read_text(&wire->group, field);
    case BYTES(RetryWrapper_target_topic):
        return read_text(&wire->target_topic, field);
    case NUMBER(RetryWrapper_delay_ms):
        wire->delay_ms = field->number;
        return true;
    case BYTES(RetryWrapper_remaining_ms):
        return read_packed_delays(decoder, field->bytes);
    case NUMBER(RetryWrapper_remaining_ms):
        decoder->remaining_ms[wire->remaining_count++] = field->number;
        return true;
    case NUMBER(RetryWrapper_attempt):
        wire->attempt = (uint32_t)field->number;
        return true;
    case BYTES(RetryWrapper_failures):
        return read_failure(decoder, field->bytes);
    case BYTES(RetryWrapper_request_id):
        return read_text(&wire->request_id, field);
    case NUMBER(RetryWrapper_replays):
        wire->replays = (uint32_t)field->number;
        return true;
    case NUMBER(RetryWrapper_dead_reason):
        return true;
    case NUMBER(RetryWrapper_payload_crc32):
        wire->has_payload_crc32 = true;
        wire->payload_crc32 = (uint32_t)field->number;
        return true;
    default:
        return keep_unknown(decoder->unknown, &wire->unknown, field);
    }
}

bool retryd_wire_decode(struct retryd_bytes input, void *scratch, struct retryd_wire *wire)
{
    /* A byte of input is at most one delay, or one byte of either list of unknown fields. */
    uint8_t *unknown = (uint8_t *)scratch + input.size * sizeof(uint64_t);
    struct decoder decoder = { wire, scratch, unknown, unknown + input.size };
    *wire = (struct retryd_wire){ .remaining_ms = scratch };
    return read_fields(&decoder, input, read_wrapper);
}
