/* wrapper_decode and wrapper_encode: the protobuf bytes of a wrapper. */
#include <pb_decode.h>
#include <pb_encode.h>
#include <retry.pb.h>

#include "wire/wrapper.h"

#define WRAPPER(field) retryd_v1_RetryWrapper_##field##_tag
#define RECORD(field) retryd_v1_Record_##field##_tag
#define HEADER(field) retryd_v1_Header_##field##_tag
#define FAILURE(field) retryd_v1_Failure_##field##_tag

G_STATIC_ASSERT((int)DEAD_REASON_COUNT == (int)_retryd_v1_DeadReason_ARRAYSIZE);

/* One field of a message, and the walk that stands on it. */
struct field {
    struct slice rest;
    const char *problem; /* Set once the message proves unreadable. */
    uint32_t tag;
    pb_wire_type_t type;
    uint64_t number;
    struct slice bytes;
    struct slice whole; /* With its tag. */
};

static pb_istream_t stream_of(struct slice bytes)
{
    return pb_istream_from_buffer((const pb_byte_t *)bytes.data, bytes.size);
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
    field->bytes = (struct slice){ field->rest.data + field->rest.size - stream->bytes_left, size };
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
    field->whole = (struct slice){ field->rest.data, field->rest.size - stream.bytes_left };
    field->rest = (struct slice){ field->rest.data + field->whole.size, stream.bytes_left };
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

static struct slice bytes_in(struct field *field)
{
    return has_type(field, PB_WT_STRING) ? field->bytes : NO_SLICE;
}

/* These return what is wrong with the message, or NULL. */

static const char *decode_header(struct wrapper *wrapper, struct slice bytes)
{
    struct header header = { 0 };
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        if (field.tag == HEADER(name))
            header.name = bytes_in(&field);
        else if (field.tag == HEADER(value))
            header.value = bytes_in(&field);
        else
            header.wire = bytes;
    }
    wrapper_add_header(wrapper, &header);
    return field.problem;
}

static const char *decode_failure(struct failure *failure, struct slice bytes)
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
            failure->wire = bytes;
    }
    return field.problem;
}

static const char *decode_original(struct wrapper *wrapper, struct slice bytes)
{
    struct record *record = &wrapper->original;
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
            field.problem = decode_header(wrapper, field.bytes);
        else
            record->wire = bytes;
    }
    return field.problem;
}

static const char *add_option(struct delays *remaining, uint64_t delay_ms)
{
    if (remaining->count == DELAYS_MAX)
        return "it has more than 1000 retry options";
    remaining->ms[remaining->count++] = delay_ms;
    return NULL;
}

/* A repeated number may come packed or one by one. */
static const char *decode_options(struct delays *remaining, struct field *field)
{
    if (field->type == PB_WT_VARINT)
        return add_option(remaining, field->number);

    pb_istream_t stream = stream_of(bytes_in(field));
    const char *problem = field->problem;
    while (!problem && stream.bytes_left > 0) {
        uint64_t delay_ms = 0;
        problem = pb_decode_varint(&stream, &delay_ms) ? add_option(remaining, delay_ms)
                                                       : "its retry options are cut short";
    }
    return problem;
}

static void decode_field(struct wrapper *wrapper, struct field *field)
{
    switch (field->tag) {
    case WRAPPER(original):
        if (has_type(field, PB_WT_STRING))
            field->problem = decode_original(wrapper, field->bytes);
        break;
    case WRAPPER(id):
        wrapper->id = bytes_in(field);
        break;
    case WRAPPER(group):
        wrapper->group = bytes_in(field);
        break;
    case WRAPPER(target_topic):
        wrapper->target_topic = bytes_in(field);
        break;
    case WRAPPER(delay_ms):
        wrapper->delay_ms = number_in(field);
        break;
    case WRAPPER(remaining_ms):
        field->problem = decode_options(&wrapper->remaining, field);
        break;
    case WRAPPER(attempt):
        wrapper->attempt = (uint32_t)number_in(field);
        break;
    case WRAPPER(failures):
        if (has_type(field, PB_WT_STRING))
            field->problem = decode_failure(wrapper_next_failure(wrapper), field->bytes);
        break;
    case WRAPPER(request_id):
        wrapper->request_id = bytes_in(field);
        break;
    case WRAPPER(replays):
        wrapper->replays = (uint32_t)number_in(field);
        break;
    case WRAPPER(dead_reason):
        wrapper->dead_reason = (uint32_t)number_in(field);
        break;
    case WRAPPER(payload_crc32):
        wrapper->payload_crc32 = (uint32_t)number_in(field);
        break;
    default:
        break;
    }
}

int wrapper_decode(struct wrapper *wrapper, struct slice bytes, struct error *err)
{
    wrapper_init(wrapper);
    bool has_original = false;
    struct field field = { .rest = bytes };
    while (next_field(&field)) {
        decode_field(wrapper, &field);
        has_original |= field.tag == WRAPPER(original);
        if (field.tag > WRAPPER(payload_crc32))
            wrapper->wire = bytes;
    }

    if (field.problem)
        return FAIL(err, "%s", field.problem);
    if (!has_original)
        return FAIL(err, "it holds no original record");
    if (wrapper_target(wrapper).size == 0)
        return FAIL(err, "it names no topic");
    if (wrapper->id.size > WRAPPER_ID_MAX || !slice_is_text(wrapper->id))
        return FAIL(err, "its id is not UTF-8 text of at most %d bytes", WRAPPER_ID_MAX);
    if (wrapper->group.size > WRAPPER_GROUP_MAX || !slice_is_text(wrapper->group))
        return FAIL(err, "its group is not UTF-8 text of at most %d bytes", WRAPPER_GROUP_MAX);
    return 0;
}

static bool append_to_string(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size)
{
    g_string_append_len(stream->state, (const char *)bytes, (gssize)size);
    return true;
}

/* The streams below grow as needed, so writing cannot fail. */

static void put_number(pb_ostream_t *out, uint32_t tag, uint64_t number, bool present)
{
    if (present)
        INVARIANT(pb_encode_tag(out, PB_WT_VARINT, tag) && pb_encode_varint(out, number));
}

static void put_bytes(pb_ostream_t *out, uint32_t tag, struct slice bytes, bool present)
{
    if (present)
        INVARIANT(pb_encode_tag(out, PB_WT_STRING, tag) &&
                  pb_encode_string(out, (const pb_byte_t *)slice_data(bytes), bytes.size));
}

static void put_text(pb_ostream_t *out, uint32_t tag, struct slice text)
{
    g_autofree char *cleaned = slice_is_text(text) ? NULL : slice_to_text(text);
    put_bytes(out, tag, cleaned ? slice_of(cleaned) : text, text.size > 0);
}

static void put_message(pb_ostream_t *out, uint32_t tag,
                        void (*encode)(pb_ostream_t *, const void *), const void *message)
{
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    encode(&sizing, message);
    INVARIANT(pb_encode_tag(out, PB_WT_STRING, tag) && pb_encode_varint(out, sizing.bytes_written));
    if (out->callback)
        encode(out, message);
    else
        out->bytes_written += sizing.bytes_written;
}

static void put_unknown(pb_ostream_t *out, struct slice wire, uint32_t last_known_tag)
{
    for (struct field field = { .rest = wire }; next_field(&field);) {
        if (field.tag > last_known_tag)
            INVARIANT(pb_write(out, (const pb_byte_t *)field.whole.data, field.whole.size));
    }
}

static void encode_header(pb_ostream_t *out, const void *message)
{
    const struct header *header = message;
    put_bytes(out, HEADER(name), header->name, header->name.size > 0);
    put_bytes(out, HEADER(value), header->value, header->value.data != NULL);
    put_unknown(out, header->wire, HEADER(value));
}

static void encode_failure(pb_ostream_t *out, const void *message)
{
    const struct failure *failure = message;
    put_number(out, FAILURE(at_ms), (uint64_t)failure->at_ms, failure->at_ms != 0);
    put_text(out, FAILURE(type), failure->type);
    put_text(out, FAILURE(message), failure->message);
    put_unknown(out, failure->wire, FAILURE(message));
}

static void encode_record(pb_ostream_t *out, const void *message)
{
    const struct record *record = message;
    put_text(out, RECORD(topic), record->topic);
    put_number(out, RECORD(partition), (uint64_t)record->partition, record->partition != ABSENT);
    put_number(out, RECORD(offset), (uint64_t)record->offset, record->offset != ABSENT);
    put_number(out, RECORD(timestamp_ms), (uint64_t)record->timestamp_ms,
               record->timestamp_ms != ABSENT);
    put_bytes(out, RECORD(key), record->key, record->key.data != NULL);
    put_bytes(out, RECORD(value), record->value, record->value.data != NULL);
    for (size_t i = 0; i < record->header_count; i++)
        put_message(out, RECORD(headers), encode_header, &record->headers[i]);
    put_unknown(out, record->wire, RECORD(headers));
}

static void encode_options(pb_ostream_t *out, const void *message)
{
    const struct delays *remaining = message;
    for (size_t i = 0; i < remaining->count; i++)
        INVARIANT(pb_encode_varint(out, remaining->ms[i]));
}

void wrapper_encode(const struct wrapper *wrapper, GString *bytes)
{
    g_string_truncate(bytes, 0);
    pb_ostream_t stream = { .callback = append_to_string, .state = bytes, .max_size = SIZE_MAX };
    pb_ostream_t *out = &stream;

    put_message(out, WRAPPER(original), encode_record, &wrapper->original);
    put_text(out, WRAPPER(id), wrapper->id);
    put_text(out, WRAPPER(group), wrapper->group);
    put_text(out, WRAPPER(target_topic), wrapper->target_topic);
    put_number(out, WRAPPER(delay_ms), wrapper->delay_ms, wrapper->delay_ms != 0);
    if (wrapper->remaining.count > 0)
        put_message(out, WRAPPER(remaining_ms), encode_options, &wrapper->remaining);
    put_number(out, WRAPPER(attempt), wrapper->attempt, wrapper->attempt != 0);
    for (size_t i = 0; i < wrapper->failure_count; i++)
        put_message(out, WRAPPER(failures), encode_failure, &wrapper->failures[i]);
    put_text(out, WRAPPER(request_id), wrapper->request_id);
    put_number(out, WRAPPER(replays), wrapper->replays, wrapper->replays != 0);
    put_number(out, WRAPPER(dead_reason), wrapper->dead_reason, wrapper->dead_reason != 0);
    put_number(out, WRAPPER(payload_crc32), (uint64_t)wrapper->payload_crc32,
               wrapper->payload_crc32 != ABSENT);
    put_unknown(out, wrapper->wire, WRAPPER(payload_crc32));
}
