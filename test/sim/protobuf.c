#include "protobuf.h"

enum { VARINT = 0, BYTES = 2 };

static void put_varint(GString *message, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        g_string_append_c(message, (char)(number | 0x80));
    g_string_append_c(message, (char)number);
}

void put_number(GString *message, int field, uint64_t number)
{
    put_varint(message, (uint64_t)field << 3 | VARINT);
    put_varint(message, number);
}

void put_bytes(GString *message, int field, struct slice bytes)
{
    put_varint(message, (uint64_t)field << 3 | BYTES);
    put_varint(message, bytes.size);
    g_string_append_len(message, bytes.data, (gssize)bytes.size);
}

static uint64_t take_varint(struct slice *message)
{
    uint64_t number = 0;
    for (int shift = 0; message->size > 0 && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*message->data++;
        message->size--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* A number comes as the size of a slice without data. */
static struct slice find(struct slice message, uint64_t wanted)
{
    struct slice found = NO_SLICE;
    while (message.size > 0) {
        uint64_t tag = take_varint(&message);
        struct slice value = { NULL, take_varint(&message) };
        if ((tag & 7) == BYTES) {
            value = (struct slice){ message.data, MIN(value.size, message.size) };
            message = (struct slice){ message.data + value.size, message.size - value.size };
        }
        if (tag == wanted)
            found = value;
    }
    return found;
}

uint64_t get_number(struct slice message, int field)
{
    return find(message, (uint64_t)field << 3 | VARINT).size;
}

struct slice get_bytes(struct slice message, int field)
{
    return find(message, (uint64_t)field << 3 | BYTES);
}
