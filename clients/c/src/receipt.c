#include "receipt.h"

#include "kafka.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECEIPT_MAX = 512 };

/* Takes TOPIC:PARTITION: from the header, if that names a tier. */
static bool address(struct retryd_wrapper *receipt, const retryd_config *config,
                    struct retryd_bytes header)
{
    char text[RECEIPT_MAX + 1] = "";
    if (header.size == 0 || header.size > RECEIPT_MAX)
        return false;
    memcpy(text, header.data, header.size);
    char *digits = text;
    const char *topic = strsep(&digits, ":");
    size_t size = digits ? strspn(digits, "0123456789") : 0;
    long long partition = size > 0 && digits[size] == ':' ? strtoll(digits, NULL, 10) : -1;
    if (partition < 0 || partition > INT32_MAX)
        return false;

    for (size_t i = 0; i < config->tier_count; i++) {
        if (strcmp(topic, config->tiers[i].topic) == 0) {
            retryd_wrapper_start(receipt, topic);
            receipt->partition = (int32_t)partition;
            return true;
        }
    }
    return false;
}

bool retryd_receipt_make(struct retryd_wrapper *receipt, const retryd_record *record,
                         int64_t now_ms)
{
    if (!address(receipt, record->config, record->receipt))
        return false;
    retryd_wrapper_add_header(receipt, "retryd-receipt", record->receipt);

    const struct retryd_wire *state = record->known;
    if (retryd_record_has_same_outage(record, &state->outage))
        retryd_wrapper_add_header(receipt, "retryd-unavailable", record->dependency);
    if (state->order.is_set) {
        int64_t done = record->done;
        if (done == RETRYD_ABSENT && state->order.offset >= 0)
            done = state->order.offset - !retryd_record_is_finished(record, now_ms);
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, done);
        retryd_wrapper_add_header(receipt, "retryd-done", retryd_bytes_of(text));
    }
    return true;
}

int retryd_produce_receipt(rd_kafka_t *producer, const retryd_record *record, void *message_opaque)
{
    struct retryd_wrapper receipt;
    if (!record->receipt.data ||
        !retryd_receipt_make(&receipt, record, retryd_clock_ms(CLOCK_REALTIME)))
        return 0;
    bool is_queued = !retryd_wrapper_produce(&receipt, producer, message_opaque);
    retryd_wrapper_clear(&receipt);
    return is_queued;
}
