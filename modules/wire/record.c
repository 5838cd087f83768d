#include "wire/record.h"

enum { FINGERPRINT_BYTES = 128 };

const struct header *record_last_header(const struct record *record, const char *name)
{
    for (size_t i = record->header_count; i > 0; i--) {
        if (slice_is(record->headers[i - 1].name, name))
            return &record->headers[i - 1];
    }
    return NULL;
}

const struct header *record_first_header(const struct record *record, const char *name)
{
    for (size_t i = 0; i < record->header_count; i++) {
        if (slice_is(record->headers[i].name, name))
            return &record->headers[i];
    }
    return NULL;
}

struct slice record_header_text(const struct record *record, const char *name)
{
    const struct header *header = record_last_header(record, name);
    return header ? slice_trim(slice_unquote(header->value)) : NO_SLICE;
}

int64_t record_header_number(const struct record *record, const char *name)
{
    g_autofree char *text = slice_to_text(record_header_text(record, name));
    int64_t number = ABSENT;
    return g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &number, NULL) ? number : ABSENT;
}

static struct slice last_filled(const struct record *record, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = record->header_count; i > 0; i--) {
        const struct header *header = &record->headers[i - 1];
        if (header->value.size > 0 && header->name.size == size &&
            g_ascii_strncasecmp(header->name.data, name, size) == 0)
            return header->value;
    }
    return NO_SLICE;
}

struct slice record_request_id(const struct record *record, const char *header_name)
{
    struct slice id = last_filled(record, header_name);
    return id.data ? id : last_filled(record, "traceparent");
}

uint32_t record_payload_crc32(const struct record *record)
{
    return slice_crc32(slice_crc32(0, record->key), record->value);
}

int64_t record_fingerprint(const struct record *record)
{
    /* The time and a sample are enough, and cost the same for a record of any size. */
    uint64_t facts[] = { GUINT64_TO_LE(record->timestamp_ms), GUINT64_TO_LE(record->value.size) };
    struct slice sample = { record->value.data, MIN(record->value.size, FINGERPRINT_BYTES) };
    return slice_crc32(slice_crc32(0, (struct slice){ (const char *)facts, sizeof facts }), sample);
}
