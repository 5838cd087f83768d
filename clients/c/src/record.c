#include "record.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Not tolower, which follows the locale. */
static int ascii_lower(int byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static bool equal_ignoring_case(struct retryd_bytes bytes, const char *text)
{
    if (bytes.size != strlen(text))
        return false;
    for (size_t i = 0; i < bytes.size; i++) {
        if (ascii_lower(((const uint8_t *)bytes.data)[i]) != ascii_lower((uint8_t)text[i]))
            return false;
    }
    return true;
}

struct retryd_bytes retryd_record_header(const retryd_record *record, const char *name)
{
    const struct retryd_original *original = &record->fresh.original;
    for (size_t i = original->header_count; i-- > 0;) {
        const struct retryd_header *header = &original->headers[i];
        if (header->value.size > 0 && equal_ignoring_case(header->name, name))
            return header->value;
    }
    return retryd_bytes_of(NULL);
}

static struct retryd_bytes last_header(const struct retryd_original *original, const char *name)
{
    for (size_t i = original->header_count; i-- > 0;) {
        if (retryd_bytes_equal(original->headers[i].name, name))
            return original->headers[i].value;
    }
    return retryd_bytes_of(NULL);
}

/* out needs text.size bytes. */
static bool decode_base64(struct retryd_bytes text, uint8_t *out, size_t *size)
{
    const char *digits = text.data;
    if (text.size % 4 != 0)
        return false;
    size_t padding = digits[text.size - 1] != '=' ? 0 : digits[text.size - 2] != '=' ? 1 : 2;
    uint32_t bits = 0;
    *size = 0;
    for (size_t i = 0; i < text.size - padding; i++) {
        int digit = retryd_base64_digit(digits[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        if (i % 4 > 0)
            out[(*size)++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    return true;
}

static uint32_t payload_crc32(const struct retryd_original *original)
{
    /* libdeflate starts afresh when given NULL. */
    uint32_t crc = 0;
    if (original->key.size > 0)
        crc = libdeflate_crc32(crc, original->key.data, original->key.size);
    if (original->value.size > 0)
        crc = libdeflate_crc32(crc, original->value.data, original->value.size);
    return crc;
}

static void take_as_new(retryd_record *record, const struct retryd_original *original)
{
    const retryd_config *config = record->config;
    struct retryd_wire *fresh = &record->fresh;

    fresh->original = *original;
    if (original->timestamp_ms < 0)
        fresh->original.timestamp_ms = RETRYD_ABSENT;
    snprintf(record->fresh_id, sizeof record->fresh_id, "%s:%" PRId64 ":%" PRId64 ":%" PRId64 ":%s",
             record->read_from, original->partition, original->offset,
             original->timestamp_ms >= 0 ? original->timestamp_ms : -1, config->group);
    fresh->id = retryd_bytes_of(record->fresh_id);
    fresh->group = retryd_bytes_of(config->group);

    struct retryd_bytes request_id = retryd_record_header(record, config->request_id_header);
    if (request_id.size == 0)
        request_id = retryd_record_header(record, "traceparent");
    fresh->request_id =
        retryd_text_clean(request_id, record->fresh_request_id, RETRYD_REQUEST_ID_MAX);
    record->known = fresh;
}

static bool has_only_utf8(const struct retryd_wire *state)
{
    bool is_utf8 = retryd_text_is_utf8(state->original.topic) && retryd_text_is_utf8(state->id) &&
                   retryd_text_is_utf8(state->group) && retryd_text_is_utf8(state->target_topic) &&
                   retryd_text_is_utf8(state->request_id) &&
                   retryd_text_is_utf8(state->outage.dependency) &&
                   retryd_text_is_utf8(state->schedule_id);
    for (size_t i = 0; i < state->failure_count; i++)
        is_utf8 &= retryd_text_is_utf8(state->failures[i].type) &&
                   retryd_text_is_utf8(state->failures[i].message);
    return is_utf8;
}

/* Fails only when out of memory: a state that is unreadable or was copied here is ignored. */
static bool honour_state(retryd_record *record, const struct retryd_original *original)
{
    struct retryd_bytes text = last_header(original, "retryd-state");
    if (text.size == 0)
        return true;
    record->state_memory = malloc(RETRYD_DELAYS_MAX * sizeof(uint64_t) + text.size);
    if (!record->state_memory)
        return false;

    uint8_t *decoded = (uint8_t *)(record->state_memory + RETRYD_DELAYS_MAX);
    const struct retryd_wire_lists lists = { .remaining_ms = record->state_memory };
    size_t size;
    struct retryd_wire *state = &record->state;
    if (!decode_base64(text, decoded, &size) ||
        retryd_wire_decode(state, (struct retryd_bytes){ decoded, size }, &lists) != NULL ||
        !has_only_utf8(state))
        return true;

    struct retryd_bytes target =
        state->target_topic.size > 0 ? state->target_topic : state->original.topic;
    if (retryd_bytes_equal(target, record->read_from) &&
        state->payload_crc32 == payload_crc32(original)) {
        state->original.key = original->key;
        state->original.value = original->value;
        state->original.headers = original->headers;
        state->original.header_count = original->header_count;
        record->known = state;
    }
    if (record->known == state && !retryd_record_is_foreign(record)) {
        record->receipt = last_header(original, "retryd-receipt");
        record->order = retryd_record_wire(record)->order;
        record->order.is_follower = false;
    }
    return true;
}

static char *copy_text(struct retryd_bytes text)
{
    return strndup(text.data ? text.data : "", text.size);
}

retryd_record *retryd_record_read(const retryd_config *config,
                                  const struct retryd_original *original, retryd_error *error)
{
    if (retryd_config_check(config, error) != 0)
        return NULL;
    retryd_record *record = calloc(1, sizeof *record);
    if (!record)
        goto out_of_memory;
    record->config = config;
    record->read_from = original->topic.data;
    record->done = RETRYD_ABSENT;

    take_as_new(record, original);
    if (!honour_state(record, original))
        goto out_of_memory;
    record->id = copy_text(record->known->id);
    record->request_id = copy_text(record->known->request_id);
    record->topic = copy_text(record->known->original.topic);
    if (record->id && record->request_id && record->topic)
        return record;

out_of_memory:
    retryd_record_free(record);
    retryd_error_set(error, "out of memory");
    return NULL;
}

int retryd_list_headers(const rd_kafka_headers_t *headers, struct retryd_header **list,
                        size_t *count, retryd_error *error)
{
    *count = rd_kafka_header_cnt(headers);
    *list = calloc(*count + 1, sizeof **list);
    if (!*list)
        return retryd_error_set(error, "out of memory");
    for (size_t i = 0; i < *count; i++) {
        struct retryd_header *header = &(*list)[i];
        const char *name = NULL;
        rd_kafka_header_get_all(headers, i, &name, &header->value.data, &header->value.size);
        header->name = retryd_bytes_of(name);
    }
    return 0;
}

static int list_headers(const rd_kafka_message_t *message, struct retryd_header **list,
                        size_t *count, retryd_error *error)
{
    rd_kafka_headers_t *headers;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(message, &headers);
    if (code == RD_KAFKA_RESP_ERR__NOENT)
        return 0;
    if (code)
        return retryd_error_set(error, "read the headers of %s [%" PRId32 "] at %" PRId64 ": %s",
                                rd_kafka_topic_name(message->rkt), message->partition,
                                message->offset, rd_kafka_err2str(code));
    return retryd_list_headers(headers, list, count, error);
}

retryd_record *retryd_record_new(const retryd_config *config, const rd_kafka_message_t *message,
                                 retryd_error *error)
{
    if (!config || !config->is_ordered)
        return retryd_record_of(config, message, error);
    retryd_error_set(error, "key order needs the ready loop: use retryd_consumer_new");
    return NULL;
}

retryd_record *retryd_record_of(const retryd_config *config, const rd_kafka_message_t *message,
                                retryd_error *error)
{
    if (!message || message->err || !message->rkt) {
        retryd_error_set(error, "the message is not a record: %s",
                         message ? rd_kafka_err2str(message->err) : "it is NULL");
        return NULL;
    }
    struct retryd_original original = {
        .topic = retryd_bytes_of(rd_kafka_topic_name(message->rkt)),
        .partition = message->partition,
        .offset = message->offset,
        .timestamp_ms = rd_kafka_message_timestamp(message, NULL),
        .key = { message->key, message->key_len },
        .value = { message->payload, message->len },
    };
    struct retryd_header *headers = NULL;
    if (list_headers(message, &headers, &original.header_count, error) != 0)
        return NULL;
    original.headers = headers;

    retryd_record *record = retryd_record_read(config, &original, error);
    if (!record) {
        free(headers);
        return NULL;
    }
    record->message = message;
    record->headers = headers;
    return record;
}

void retryd_record_free(retryd_record *record)
{
    if (!record)
        return;
    free(record->topic);
    free(record->request_id);
    free(record->id);
    free(record->state_memory);
    free(record->headers);
    free(record);
}

bool retryd_record_is_foreign(const retryd_record *record)
{
    struct retryd_bytes group = record->known->group;
    return group.size > 0 && !retryd_bytes_equal(group, record->config->group);
}

bool retryd_record_should_skip(const retryd_record *record)
{
    return retryd_record_is_foreign(record) || record->known->order.is_marker;
}

const struct retryd_wire *retryd_record_wire(const retryd_record *record)
{
    return record->known->group.size > 0 ? record->known : &record->fresh;
}

const rd_kafka_message_t *retryd_record_message(const retryd_record *record)
{
    return record->message;
}

const char *retryd_record_id(const retryd_record *record)
{
    return record->id;
}

uint32_t retryd_record_attempt(const retryd_record *record)
{
    return record->known->attempt;
}

uint32_t retryd_record_replays(const retryd_record *record)
{
    return record->known->replays;
}

const char *retryd_record_request_id(const retryd_record *record)
{
    return record->request_id;
}

const char *retryd_record_topic(const retryd_record *record)
{
    return record->topic;
}

static int64_t or_unknown(int64_t number)
{
    return number == RETRYD_ABSENT ? -1 : number;
}

int32_t retryd_record_partition(const retryd_record *record)
{
    return (int32_t)or_unknown(record->known->original.partition);
}

int64_t retryd_record_offset(const retryd_record *record)
{
    return or_unknown(record->known->original.offset);
}

int64_t retryd_record_timestamp_ms(const retryd_record *record)
{
    return or_unknown(record->known->original.timestamp_ms);
}
