#include "wrapper.h"

#include "kafka.h"

#include <inttypes.h>
#include <retry.pb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer key is not repeated outside the wrapper: the retry topics allow only 64 KiB extra. */
enum { KEY_MAX = 16 * 1024 };

enum { OUTAGE_FIRST_MS = 1000, OUTAGE_MAX_MS = 30000, OLD_SERVICE_DELAY_MS = 1000 };

/* wire may point to own_topic afterwards. */
static int choose_target(struct retryd_wire *wire, const retryd_record *record,
                         bool reads_own_topic, char *own_topic, retryd_error *error)
{
    if (wire->order.is_set ||
        retryd_config_destination(record->config, reads_own_topic) == RETRYD_OWN_TOPIC) {
        if (retryd_config_own_topic(record->config, record->read_from, own_topic, error) != 0)
            return -1;
        wire->target_topic = retryd_bytes_of(own_topic);
    } else {
        bool is_on_original = retryd_bytes_equal(wire->original.topic, record->read_from);
        wire->target_topic = retryd_bytes_of(is_on_original ? "" : record->read_from);
    }
    return 0;
}

static uint32_t one_more(uint32_t count)
{
    return count < UINT32_MAX ? count + 1 : count;
}

static void take_option(struct retryd_wire *wire, const retryd_record *record)
{
    wire->attempt = one_more(wire->attempt);
    wire->delay_ms =
        record->verdict == RETRYD_RETRY_AFTER ? record->after_ms : wire->remaining_ms[0];
    wire->remaining_ms++;
    wire->remaining_count--;
}

static void wait_for_dependency(struct retryd_wire *wire)
{
    wire->attempt = one_more(wire->attempt);
    wire->delay_ms = OUTAGE_FIRST_MS;
    for (uint32_t i = 1; i < wire->outage.failures && wire->delay_ms < OUTAGE_MAX_MS; i++)
        wire->delay_ms *= 2;
    if (wire->delay_ms > OUTAGE_MAX_MS)
        wire->delay_ms = OUTAGE_MAX_MS;
}

static struct retryd_outage outage_after(const retryd_record *record, int64_t now_ms)
{
    struct retryd_outage outage = retryd_record_outage(record);
    uint32_t before = retryd_record_has_same_outage(record, &outage) ? outage.failures : 0;
    outage.failures = retryd_record_is_patient(record, now_ms) ? one_more(before) : 0;
    if (record->verdict == RETRYD_UNAVAILABLE) {
        outage.since_ms = outage.is_set ? outage.since_ms : now_ms;
        outage.is_set = true;
        outage.dependency = record->dependency;
        outage.patience_ms = record->config->patience_ms;
    }
    return outage;
}

void retryd_wrapper_start(struct retryd_wrapper *wrapper, const char *topic)
{
    *wrapper = (struct retryd_wrapper){ .partition = RD_KAFKA_PARTITION_UA };
    memcpy(wrapper->topic, topic, strlen(topic) + 1);
}

void retryd_wrapper_add_header(struct retryd_wrapper *wrapper, const char *name,
                               struct retryd_bytes value)
{
    if (!wrapper->headers)
        wrapper->headers = rd_kafka_headers_new(5);
    rd_kafka_header_add(wrapper->headers, name, -1, value.data ? value.data : "",
                        (ssize_t)value.size);
}

static void give_up(struct retryd_wrapper *wrapper, struct retryd_wire *wire,
                    const retryd_record *record)
{
    bool is_never = record->verdict == RETRYD_RETRY_NEVER;
    wire->dead_reason = is_never ? retryd_v1_DeadReason_DEAD_REASON_NOT_RETRYABLE
                                 : retryd_v1_DeadReason_DEAD_REASON_EXHAUSTED;
    wire->delay_ms = 0;
    wire->remaining_count = 0;
    wire->order.is_set &= record->config->on_dead == RETRYD_BLOCK;
    retryd_wrapper_start(wrapper, record->config->dead_letter_topic);
    wrapper->event = RETRYD_EVENT_DEAD;
    wrapper->dead_reason = is_never ? "NOT_RETRYABLE" : "EXHAUSTED";

    const struct retryd_failure *failure = &record->failure;
    char cause[RETRYD_TYPE_MAX + 2 + RETRYD_MESSAGE_MAX];
    size_t size = failure->type.size;
    memcpy(cause, failure->type.data, size);
    if (size > 0 && failure->message.size > 0) {
        cause[size++] = ':';
        cause[size++] = ' ';
    }
    memcpy(cause + size, failure->message.data, failure->message.size);
    size += failure->message.size;

    retryd_wrapper_add_header(wrapper, "retryd-id", wire->id);
    retryd_wrapper_add_header(wrapper, "retryd-topic", wire->original.topic);
    retryd_wrapper_add_header(wrapper, "retryd-group", wire->group);
    retryd_wrapper_add_header(wrapper, "retryd-reason", retryd_bytes_of(wrapper->dead_reason));
    retryd_wrapper_add_header(wrapper, "retryd-error", (struct retryd_bytes){ cause, size });
}

static bool copy_key(struct retryd_wrapper *wrapper, struct retryd_bytes key)
{
    if (!key.data || key.size > KEY_MAX)
        return true;
    wrapper->key = malloc(key.size + 1); /* An empty key is not NULL either. */
    if (!wrapper->key)
        return false;
    memcpy(wrapper->key, key.data, key.size);
    wrapper->key_size = key.size;
    return true;
}

/* Leaves out retryd's own headers, and uses wire up. Fails only when out of memory. */
static bool encode(struct retryd_wrapper *wrapper, struct retryd_wire *wire)
{
    static const char ours[] = "retryd-";
    struct retryd_original *original = &wire->original;
    struct retryd_header *kept = calloc(original->header_count + 1, sizeof *kept);
    if (!kept)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < original->header_count; i++) {
        struct retryd_bytes name = original->headers[i].name;
        if (name.size < strlen(ours) || memcmp(name.data, ours, strlen(ours)) != 0)
            kept[count++] = original->headers[i];
    }
    original->headers = kept;
    original->header_count = count;

    wrapper->value = malloc(retryd_wire_encode(wire, NULL));
    wrapper->value_size = retryd_wire_encode(wire, wrapper->value);
    original->headers = NULL;
    free(kept);
    return wrapper->value != NULL;
}

int retryd_wrapper_fill(struct retryd_wrapper *wrapper, struct retryd_bytes key,
                        struct retryd_wire *wire, retryd_error *error)
{
    if ((!wire || encode(wrapper, wire)) && copy_key(wrapper, key))
        return 0;
    retryd_wrapper_clear(wrapper);
    return retryd_error_set(error, "out of memory");
}

static void follow(struct retryd_wrapper *wrapper, struct retryd_wire *wire,
                   const retryd_record *record)
{
    /* An old retryd knows no followers, and would send this one straight back. */
    wire->delay_ms =
        record->known->order.is_set && !record->receipt.data ? OLD_SERVICE_DELAY_MS : 0;
    wire->outage.failures = 0;
    retryd_wrapper_start(wrapper, retryd_config_tier(record->config, 0));
    wrapper->event = RETRYD_EVENT_FOLLOWED;
}

static void apply_policy(struct retryd_wrapper *wrapper, struct retryd_wire *wire,
                         const retryd_record *record, int64_t now_ms)
{
    const retryd_config *config = record->config;
    if (wire->attempt == 0) {
        wire->remaining_ms = config->policy.delays_ms;
        wire->remaining_count = config->policy.count;
    }
    wire->outage = outage_after(record, now_ms);
    struct retryd_failure *failure = retryd_wire_next_failure(wire);
    *failure = record->failure;
    failure->at_ms = now_ms;

    if (retryd_record_is_dead(record, now_ms)) {
        give_up(wrapper, wire, record);
        return;
    }
    bool is_patient = wire->outage.failures > 0;
    if (is_patient)
        wait_for_dependency(wire);
    else
        take_option(wire, record);
    /* A key's wrappers must all reach one partition of one tier. */
    retryd_wrapper_start(wrapper,
                         retryd_config_tier(config, wire->order.is_set ? 0 : wire->delay_ms));
    wrapper->event = is_patient ? RETRYD_EVENT_UNAVAILABLE : RETRYD_EVENT_RETRIED;
}

int retryd_wrapper_make(struct retryd_wrapper *wrapper, const retryd_record *record,
                        bool reads_own_topic, int64_t now_ms, retryd_error *error)
{
    *wrapper = (struct retryd_wrapper){ 0 };
    if (retryd_record_is_foreign(record))
        return retryd_error_set(error, "the record is another group's retry: skip it");
    if (record->verdict == RETRYD_NOT_FAILED && !record->order.is_follower)
        return retryd_error_set(error, "the record has not failed: call retryd_fail first");

    struct retryd_wire wire = *retryd_record_wire(record);
    wire.dead_reason = retryd_v1_DeadReason_DEAD_REASON_UNSPECIFIED;
    wire.payload_crc32 = RETRYD_ABSENT;
    wire.order = record->order;
    char own_topic[RETRYD_TOPIC_MAX + 1];
    if ((wire.attempt == 0 || wire.order.is_set) &&
        choose_target(&wire, record, reads_own_topic, own_topic, error) != 0)
        return -1;

    if (wire.order.is_follower)
        follow(wrapper, &wire, record);
    else
        apply_policy(wrapper, &wire, record, now_ms);
    wrapper->attempt = wire.attempt;
    wrapper->delay_ms = wire.delay_ms;

    if (!wire.order.is_set || wrapper->dead_reason)
        return retryd_wrapper_fill(wrapper, wire.original.key, &wire, error);
    char hash[17];
    snprintf(hash, sizeof hash, "%012" PRIx64, wire.order.key_hash);
    return retryd_wrapper_fill(wrapper, retryd_bytes_of(hash), &wire, error);
}

void retryd_wrapper_clear(struct retryd_wrapper *wrapper)
{
    if (wrapper->headers)
        rd_kafka_headers_destroy(wrapper->headers);
    free(wrapper->value);
    free(wrapper->key);
    *wrapper = (struct retryd_wrapper){ 0 };
}

rd_kafka_resp_err_t retryd_wrapper_produce(const struct retryd_wrapper *wrapper,
                                           rd_kafka_t *producer, void *message_opaque)
{
    /* One list of headers: with VTYPE_HEADER, librdkafka before 2.12 frees twice on errors. */
    rd_kafka_headers_t *headers = wrapper->headers ? rd_kafka_headers_copy(wrapper->headers) : NULL;
    const rd_kafka_vu_t parts[] = {
        { RD_KAFKA_VTYPE_TOPIC, .u.cstr = wrapper->topic },
        { RD_KAFKA_VTYPE_PARTITION, .u.i32 = wrapper->partition },
        { RD_KAFKA_VTYPE_TIMESTAMP, .u.i64 = wrapper->timestamp_ms },
        { RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY },
        { RD_KAFKA_VTYPE_KEY, .u.mem = { wrapper->key, wrapper->key_size } },
        { RD_KAFKA_VTYPE_VALUE, .u.mem = { wrapper->value, wrapper->value_size } },
        { RD_KAFKA_VTYPE_HEADERS, .u.headers = headers },
        { RD_KAFKA_VTYPE_OPAQUE, .u.ptr = message_opaque },
    };
    rd_kafka_error_t *refusal = rd_kafka_produceva(producer, parts, sizeof parts / sizeof parts[0]);
    rd_kafka_resp_err_t code = rd_kafka_error_code(refusal);
    rd_kafka_error_destroy(refusal);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    return code;
}

int retryd_produce(rd_kafka_t *producer, const retryd_record *record, void *message_opaque,
                   retryd_error *error)
{
    struct retryd_wrapper wrapper;
    if (retryd_wrapper_make(&wrapper, record, false, retryd_clock_ms(CLOCK_REALTIME), error) != 0)
        return -1;
    rd_kafka_resp_err_t code = retryd_wrapper_produce(&wrapper, producer, message_opaque);
    if (code)
        retryd_error_set(error, "publish to %s: %s", wrapper.topic, rd_kafka_err2str(code));
    retryd_wrapper_clear(&wrapper);
    return code ? -1 : 0;
}
