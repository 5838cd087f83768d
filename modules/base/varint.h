/* Numbers in seven bits a byte, as Protobuf writes them. */
#ifndef BASE_VARINT_H
#define BASE_VARINT_H

#include "base/slice.h"

static inline void varint_append(GString *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(out, (char)(number | 0x80));
    g_string_append_c(out, (char)number);
}

/* Takes one off the front of `bytes`. Returns false if they end first. */
static inline bool varint_take(struct slice *bytes, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && bytes->size > 0; shift += 7) {
        unsigned char byte = (unsigned char)*bytes->data++;
        bytes->size--;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

#endif
