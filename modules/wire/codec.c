#include "codec.h"

#include <pb_decode.h>
#include <pb_encode.h>
#include <retry.pb.h>
#include <string.h>

#define WRAPPER(field) retryd_v1_RetryWrapper_##field##_tag
#define RECORD(field) retryd_v1_Record_##field##_tag
#define HEADER(field) retryd_v1_Header_##field##_tag
#define FAILURE(field) retryd_v1_Failure_##field##_tag
#define OUTAGE(field) retryd_v1_Outage_##field##_tag
#define ORDER(field) retryd_v1_Order_##field##_tag

/* One field of a message, and the walk that stands on it. */
struct field {
    struct retryd_bytes rest;
    const char *problem; /* Set once the message proves unreadable. */
    uint32_t tag;
    pb_wire_type_t type;
    uint64_t number;
    struct retryd_bytes bytes;
    struct retryd_bytes whole; /* With its tag. */
};

static struct retryd_bytes last_bytes(struct retryd_bytes bytes, size_t size)
{
    return (struct retryd_bytes){ (const char *)bytes.data + bytes.size - size, size };
}

static pb_istream_t stream_of(struct retryd_bytes bytes)
{
    return pb_istream_from_buffer(bytes.data, bytes.size);
}

static bool read_value(pb_istream_t *stream, struct field *field)
{
    if (field->type == PB_WT_VARINT)
        return pb_decode_varint(stream, &field->number);
    if (field->type != PB_WT_STRING)
        return pb_skip_field(stream, field->type);

    uint64_t size = 0;
    if (!pb_decode_varint(stream, &size) || size > stream->bytes_left)
        return false;
    field->bytes = (struct retryd_bytes){ last_bytes(field->rest, stream->bytes_left).data, size };
    return pb_read(stream, NULL, size);
}

static bool next_field(struct field *field)
{
    if (field->problem || field->rest.size == 0)
        return false;

    pb_istream_t stream = stream_of(field->rest);
    bool at_end = false;
    if (!pb_decode_tag(&stream, &field->type, &field->tag, &at_end) || field->tag == 0 ||
        !read_value(&stream, field)) {
        field->problem = "it is cut short or is not protobuf";
        return false;
    }
    field->whole = (struct retryd_bytes){ field->rest.data, field->rest.size - stream.bytes_left };
    field->rest = last_bytes(field->rest, stream.bytes_left);
    return true;
}

static bool has_type(struct field *field, pb_wire_type_t type)
{
    if (field->type != type)
        field->problem = "a field has the wrong type";
    return field->type == type;
}

static uint64_t number_in(struct field *field)
{
    return has_type(field, PB_WT_VARINT) ? field->number : 0;
}

static struct retryd_bytes bytes_in(struct field *field)
{
    return has_type(field, PB_WT_STRING) ? field->bytes : (struct retryd_bytes){ 0 };
}

struct retryd_failure *retryd_wire_next_failure(struct retryd_wire *wire)
{
    if (wire->failure_count == RETRYD_FAILURES_MAX) {
        wire->failure_count--;
        memmove(&wire->failures[1], &wire->failures[2],
                (RETRYD_FAILURES_MAX - 2) * sizeof wire->failures[0]);
    }
    struct retryd_failure *failure = &wire->failures[wire->failure_count++];
    *failure = (struct retryd_failure){ 0 };
    return failure;
}

/* These return what is wrong with the message, or NULL. */

static const char *decode_header(const struct retryd_wire_lists *lists, struct retryd_bytes bytes)
{
    struct retryd_header header = { 0 };
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        if (field.tag == HEADER(name))
            header.name = bytes_in(&field);
        else if (field.tag == HEADER(value))
            header.value = bytes_in(&field);
        else
            header.unknown = bytes;
    }
    if (lists->add_header)
        lists->add_header(lists->context, &header);
    return field.problem;
}

static const char *decode_failure(struct retryd_failure *failure, struct retryd_bytes bytes)
{
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        if (field.tag == FAILURE(at_ms))
            failure->at_ms = (int64_t)number_in(&field);
        else if (field.tag == FAILURE(type))
            failure->type = bytes_in(&field);
        else if (field.tag == FAILURE(message))
            failure->message = bytes_in(&field);
        else
            failure->unknown = bytes;
    }
    return field.problem;
}

static const char *decode_outage(struct retryd_outage *outage, struct retryd_bytes bytes)
{
    outage->is_set = true;
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        if (field.tag == OUTAGE(dependency))
            outage->dependency = bytes_in(&field);
        else if (field.tag == OUTAGE(since_ms))
            outage->since_ms = (int64_t)number_in(&field);
        else if (field.tag == OUTAGE(failures))
            outage->failures = (uint32_t)number_in(&field);
        else if (field.tag == OUTAGE(patience_ms))
            outage->patience_ms = number_in(&field);
        else
            outage->unknown = bytes;
    }
    return field.problem;
}

static const char *decode_order(struct retryd_order *order, struct retryd_bytes bytes)
{
    order->is_set = true;
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        order->is_follower |= field.tag == ORDER(after);
        if (field.tag == ORDER(key_hash))
            order->key_hash = number_in(&field);
        else if (field.tag == ORDER(epoch))
            order->epoch = number_in(&field);
        else if (field.tag == ORDER(partition))
            order->partition = (int32_t)number_in(&field);
        else if (field.tag == ORDER(offset))
            order->offset = (int64_t)number_in(&field);
        else if (field.tag == ORDER(after))
            order->after = (int64_t)number_in(&field);
        else if (field.tag == ORDER(is_marker))
            order->is_marker = number_in(&field) != 0;
        else
            order->unknown = bytes;
    }
    return field.problem;
}

static const char *decode_original(struct retryd_original *record,
                                   const struct retryd_wire_lists *lists, struct retryd_bytes bytes)
{
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        if (field.tag == RECORD(topic))
            record->topic = bytes_in(&field);
        else if (field.tag == RECORD(partition))
            record->partition = (int32_t)number_in(&field);
        else if (field.tag == RECORD(offset))
            record->offset = (int64_t)number_in(&field);
        else if (field.tag == RECORD(timestamp_ms))
            record->timestamp_ms = (int64_t)number_in(&field);
        else if (field.tag == RECORD(key))
            record->key = bytes_in(&field);
        else if (field.tag == RECORD(value))
            record->value = bytes_in(&field);
        else if (field.tag == RECORD(headers) && has_type(&field, PB_WT_STRING))
            field.problem = decode_header(lists, field.bytes);
        else
            record->unknown = bytes;
    }
    return field.problem;
}

static const char *add_option(struct retryd_wire *wire, uint64_t *remaining_ms, uint64_t delay_ms)
{
    if (wire->remaining_count == RETRYD_DELAYS_MAX)
        return "it has more than 1000 retry options";
    remaining_ms[wire->remaining_count++] = delay_ms;
    return NULL;
}

/* A repeated number may come packed or one by one. */
static const char *decode_options(struct retryd_wire *wire, uint64_t *remaining_ms,
                                  struct field *field)
{
    if (field->type == PB_WT_VARINT)
        return add_option(wire, remaining_ms, field->number);

    pb_istream_t stream = stream_of(bytes_in(field));
    const char *problem = field->problem;
    while (!problem && stream.bytes_left > 0) {
        uint64_t delay_ms = 0;
        problem = pb_decode_varint(&stream, &delay_ms) ? add_option(wire, remaining_ms, delay_ms)
                                                       : "its retry options are cut short";
    }
    return problem;
}

static void decode_field(struct retryd_wire *wire, const struct retryd_wire_lists *lists,
                         struct field *field)
{
    switch (field->tag) {
    case WRAPPER(original):
        if (has_type(field, PB_WT_STRING))
            field->problem = decode_original(&wire->original, lists, field->bytes);
        break;
    case WRAPPER(id):
        wire->id = bytes_in(field);
        break;
    case WRAPPER(group):
        wire->group = bytes_in(field);
        break;
    case WRAPPER(target_topic):
        wire->target_topic = bytes_in(field);
        break;
    case WRAPPER(delay_ms):
        wire->delay_ms = number_in(field);
        break;
    case WRAPPER(remaining_ms):
        field->problem = decode_options(wire, lists->remaining_ms, field);
        break;
    case WRAPPER(attempt):
        wire->attempt = (uint32_t)number_in(field);
        break;
    case WRAPPER(failures):
        if (has_type(field, PB_WT_STRING))
            field->problem = decode_failure(retryd_wire_next_failure(wire), field->bytes);
        break;
    case WRAPPER(request_id):
        wire->request_id = bytes_in(field);
        break;
    case WRAPPER(replays):
        wire->replays = (uint32_t)number_in(field);
        break;
    case WRAPPER(dead_reason):
        wire->dead_reason = (uint32_t)number_in(field);
        break;
    case WRAPPER(payload_crc32):
        wire->payload_crc32 = (uint32_t)number_in(field);
        break;
    case WRAPPER(outage):
        if (has_type(field, PB_WT_STRING))
            field->problem = decode_outage(&wire->outage, field->bytes);
        break;
    case WRAPPER(order):
        if (has_type(field, PB_WT_STRING))
            field->problem = decode_order(&wire->order, field->bytes);
        break;
    case WRAPPER(schedule_id):
        wire->schedule_id = bytes_in(field);
        break;
    default:
        break;
    }
}

const char *retryd_wire_decode(struct retryd_wire *wire, struct retryd_bytes input,
                               const struct retryd_wire_lists *lists)
{
    memset(wire, 0, offsetof(struct retryd_wire, failures));
    wire->original.partition = wire->original.offset = wire->original.timestamp_ms = RETRYD_ABSENT;
    wire->payload_crc32 = RETRYD_ABSENT;
    wire->remaining_ms = lists->remaining_ms;

    bool has_original = false;
    struct field field = { .rest = input };
    while (next_field(&field)) {
        decode_field(wire, lists, &field);
        has_original |= field.tag == WRAPPER(original);
        if (field.tag > WRAPPER(schedule_id))
            wire->unknown = input;
    }
    return field.problem || has_original ? field.problem : "it holds no original record";
}

/* The streams below only count, or have room for what was counted, so writing cannot fail. */

static void put_number(pb_ostream_t *out, uint32_t tag, uint64_t number, bool present)
{
    if (present && pb_encode_tag(out, PB_WT_VARINT, tag))
        pb_encode_varint(out, number);
}

static void put_bytes(pb_ostream_t *out, uint32_t tag, struct retryd_bytes bytes, bool present)
{
    if (present && pb_encode_tag(out, PB_WT_STRING, tag))
        pb_encode_string(out, bytes.data, bytes.size);
}

static void put_text(pb_ostream_t *out, uint32_t tag, struct retryd_bytes text)
{
    put_bytes(out, tag, text, text.size > 0);
}

static void put_message(pb_ostream_t *out, uint32_t tag,
                        void (*encode)(pb_ostream_t *, const void *), const void *message)
{
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    encode(&sizing, message);
    pb_encode_tag(out, PB_WT_STRING, tag);
    pb_encode_varint(out, sizing.bytes_written);
    if (out->callback)
        encode(out, message);
    else
        out->bytes_written += sizing.bytes_written;
}

static void put_unknown(pb_ostream_t *out, struct retryd_bytes message, uint32_t last_known_tag)
{
    for (struct field field = { .rest = message }; next_field(&field);) {
        if (field.tag > last_known_tag)
            pb_write(out, field.whole.data, field.whole.size);
    }
}

static void encode_header(pb_ostream_t *out, const void *message)
{
    const struct retryd_header *header = message;
    put_bytes(out, HEADER(name), header->name, header->name.size > 0);
    put_bytes(out, HEADER(value), header->value, header->value.data != NULL);
    put_unknown(out, header->unknown, HEADER(value));
}

static void encode_failure(pb_ostream_t *out, const void *message)
{
    const struct retryd_failure *failure = message;
    put_number(out, FAILURE(at_ms), (uint64_t)failure->at_ms, failure->at_ms != 0);
    put_text(out, FAILURE(type), failure->type);
    put_text(out, FAILURE(message), failure->message);
    put_unknown(out, failure->unknown, FAILURE(message));
}

static void encode_outage(pb_ostream_t *out, const void *message)
{
    const struct retryd_outage *outage = message;
    put_text(out, OUTAGE(dependency), outage->dependency);
    put_number(out, OUTAGE(since_ms), (uint64_t)outage->since_ms, outage->since_ms != 0);
    put_number(out, OUTAGE(failures), outage->failures, outage->failures != 0);
    put_number(out, OUTAGE(patience_ms), outage->patience_ms, outage->patience_ms != 0);
    put_unknown(out, outage->unknown, OUTAGE(patience_ms));
}

static void encode_order(pb_ostream_t *out, const void *message)
{
    const struct retryd_order *order = message;
    put_number(out, ORDER(key_hash), order->key_hash, order->key_hash != 0);
    put_number(out, ORDER(epoch), order->epoch, order->epoch != 0);
    put_number(out, ORDER(partition), (uint64_t)order->partition, order->partition != 0);
    put_number(out, ORDER(offset), (uint64_t)order->offset, order->offset != 0);
    put_number(out, ORDER(after), (uint64_t)order->after, order->is_follower);
    put_number(out, ORDER(is_marker), 1, order->is_marker);
    put_unknown(out, order->unknown, ORDER(is_marker));
}

static void encode_record(pb_ostream_t *out, const void *message)
{
    const struct retryd_original *record = message;
    put_text(out, RECORD(topic), record->topic);
    put_number(out, RECORD(partition), (uint64_t)record->partition,
               record->partition != RETRYD_ABSENT);
    put_number(out, RECORD(offset), (uint64_t)record->offset, record->offset != RETRYD_ABSENT);
    put_number(out, RECORD(timestamp_ms), (uint64_t)record->timestamp_ms,
               record->timestamp_ms != RETRYD_ABSENT);
    put_bytes(out, RECORD(key), record->key, record->key.data != NULL);
    put_bytes(out, RECORD(value), record->value, record->value.data != NULL);
    for (size_t i = 0; i < record->header_count; i++)
        put_message(out, RECORD(headers), encode_header, &record->headers[i]);
    put_unknown(out, record->unknown, RECORD(headers));
}

static void encode_options(pb_ostream_t *out, const void *message)
{
    const struct retryd_wire *wire = message;
    for (size_t i = 0; i < wire->remaining_count; i++)
        pb_encode_varint(out, wire->remaining_ms[i]);
}

static void encode_wire(pb_ostream_t *out, const struct retryd_wire *wire)
{
    put_message(out, WRAPPER(original), encode_record, &wire->original);
    put_text(out, WRAPPER(id), wire->id);
    put_text(out, WRAPPER(group), wire->group);
    put_text(out, WRAPPER(target_topic), wire->target_topic);
    put_number(out, WRAPPER(delay_ms), wire->delay_ms, wire->delay_ms != 0);
    if (wire->remaining_count > 0)
        put_message(out, WRAPPER(remaining_ms), encode_options, wire);
    put_number(out, WRAPPER(attempt), wire->attempt, wire->attempt != 0);
    for (size_t i = 0; i < wire->failure_count; i++)
        put_message(out, WRAPPER(failures), encode_failure, &wire->failures[i]);
    put_text(out, WRAPPER(request_id), wire->request_id);
    put_number(out, WRAPPER(replays), wire->replays, wire->replays != 0);
    put_number(out, WRAPPER(dead_reason), wire->dead_reason, wire->dead_reason != 0);
    put_number(out, WRAPPER(payload_crc32), (uint64_t)wire->payload_crc32,
               wire->payload_crc32 != RETRYD_ABSENT);
    if (wire->outage.is_set)
        put_message(out, WRAPPER(outage), encode_outage, &wire->outage);
    if (wire->order.is_set)
        put_message(out, WRAPPER(order), encode_order, &wire->order);
    put_text(out, WRAPPER(schedule_id), wire->schedule_id);
    put_unknown(out, wire->unknown, WRAPPER(schedule_id));
}

size_t retryd_wire_encode(const struct retryd_wire *wire, void *out)
{
    pb_ostream_t stream =
        out ? pb_ostream_from_buffer(out, SIZE_MAX) : (pb_ostream_t)PB_OSTREAM_SIZING;
    encode_wire(&stream, wire);
    return stream.bytes_written;
}
