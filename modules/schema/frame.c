#include "schema/frame.h"

#include <inttypes.h>

#include "base/varint.h"

enum { WITH_ID = 0, WITH_GUID = 1, ID_BYTES = 4, GUID_BYTES = 16 };

bool frame_read(struct frame *frame, const struct record *record, enum part part)
{
    struct slice bytes = part_of(record, part);
    const struct header *header =
        record_last_header(record, part == PART_KEY ? "__key_schema_id" : "__value_schema_id");
    bool is_in_header = header && header->value.data;
    struct slice head = is_in_header ? header->value : bytes;
    const uint8_t *at = (const uint8_t *)head.data;
    if (!bytes.data || head.size == 0 || at[0] > WITH_GUID)
        return false;
    size_t size = 1 + (at[0] == WITH_ID ? ID_BYTES : GUID_BYTES);
    if (head.size < size)
        return false;

    *frame =
        (struct frame){ "guids/", 0, bytes, { head.data + size, head.size - size }, is_in_header };
    if (at[0] == WITH_ID) {
        frame->id = (int64_t)at[1] << 24 | at[2] << 16 | at[3] << 8 | at[4];
        g_snprintf(frame->name, sizeof frame->name, "ids/%" PRId64, frame->id);
        return frame->id > 0 && frame->id <= INT32_MAX;
    }
    for (size_t i = 0, used = strlen(frame->name); i < GUID_BYTES; i++) {
        bool has_dash = i >= 4 && i <= 10 && i % 2 == 0;
        used += (size_t)g_snprintf(frame->name + used, sizeof frame->name - used, "%s%02x",
                                   has_dash ? "-" : "", at[1 + i]);
    }
    return true;
}

bool frame_split(const struct frame *frame, bool has_indexes, struct slice *indexes,
                 struct slice *body)
{
    struct slice rest = frame->indexes;
    uint64_t count = 0, index = 0;
    if (has_indexes && (!varint_take(&rest, &count) || count % 2 != 0))
        return false;
    for (count /= 2; count > 0; count--) {
        if (!varint_take(&rest, &index))
            return false;
    }
    *indexes = (struct slice){ frame->indexes.data, frame->indexes.size - rest.size };
    *body = frame->is_in_header ? frame->bytes : rest;
    return true;
}
