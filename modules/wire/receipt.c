#include "wire/receipt.h"

#include <inttypes.h>

/* FNV-1a, of a length and then the bytes. Ids that collide only share a gate or a turn. */
static uint64_t mix(uint64_t hash, struct slice bytes)
{
    const uint64_t prime = 0x100000001b3;
    hash = (hash ^ bytes.size) * prime;
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (unsigned char)bytes.data[i]) * prime;
    return hash;
}

static int64_t id_of(struct slice first, struct slice second)
{
    return (int64_t)(mix(mix(0xcbf29ce484222325, first), second) >> 2) + 1;
}

int64_t receipt_gate_id(struct slice group, struct slice dependency)
{
    return id_of(dependency, group);
}

int64_t receipt_key_id(const struct wrapper *ordered)
{
    char key[16];
    for (size_t i = 0; i < 8; i++) {
        key[i] = (char)(ordered->order.key_hash >> 8 * i);
        key[8 + i] = (char)(ordered->order.epoch >> 8 * i);
    }
    return id_of((struct slice){ key, sizeof key }, ordered->group);
}

struct receipt receipt_for(const struct wrapper *wrapper, int64_t gate_id)
{
    const struct retryd_order *order = &wrapper->order;
    return (struct receipt){ gate_id, order->is_set ? receipt_key_id(wrapper) : 0, order->offset,
                             order->is_follower ? order->after : -1 };
}

void receipt_format(const struct receipt *receipt, const char *topic, int32_t partition,
                    char text[RECEIPT_TEXT_BYTES])
{
    g_snprintf(text, RECEIPT_TEXT_BYTES, "%s:%d:%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64,
               topic, partition, (uint64_t)receipt->gate_id, (uint64_t)receipt->key_id,
               (uint64_t)receipt->offset, (uint64_t)receipt->after + 1);
}

bool receipt_read(struct receipt *receipt, const struct record *record)
{
    struct slice header = record_header_text(record, RECEIPT_HEADER);
    if (!header.data || header.size >= RECEIPT_TEXT_BYTES)
        return false;
    g_autofree char *text = slice_to_text(header);
    const char *colon = strrchr(text, ':');
    g_auto(GStrv) parts = g_strsplit(colon ? colon + 1 : "", ".", 0);
    guint64 numbers[4];
    if (g_strv_length(parts) != G_N_ELEMENTS(numbers))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (!g_ascii_string_to_unsigned(parts[i], 16, 0, INT64_MAX, &numbers[i], NULL))
            return false;
    }

    /* A key that is blocked at offset 0 is finished up to -1. */
    bool is_before_all = slice_is(record_header_text(record, DONE_HEADER), "-1");
    *receipt = (struct receipt){ (int64_t)numbers[0],
                                 (int64_t)numbers[1],
                                 (int64_t)numbers[2],
                                 (int64_t)numbers[3] - 1,
                                 record_last_header(record, UNAVAILABLE_HEADER) != NULL,
                                 is_before_all ? -1 : record_header_number(record, DONE_HEADER) };
    return true;
}

bool receipt_is_alone(const struct record *record)
{
    return record->value.size == 0 && !record->problem &&
           record_last_header(record, RECEIPT_HEADER) &&
           !record_last_header(record, "retryd-target") && !record_last_header(record, "retryd-id");
}
