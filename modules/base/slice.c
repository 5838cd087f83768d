#include "base/slice.h"

#include <libdeflate.h>

struct slice slice_trim(struct slice slice)
{
    while (slice.size > 0 && g_ascii_isspace(slice.data[0])) {
        slice.data++;
        slice.size--;
    }
    while (slice.size > 0 && g_ascii_isspace(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

struct slice slice_unquote(struct slice slice)
{
    slice = slice_trim(slice);
    bool is_quoted =
        slice.size >= 2 && (slice.data[0] == '"' || slice.data[0] == '\'') &&
        memchr(slice.data + 1, slice.data[0], slice.size - 1) == slice.data + slice.size - 1;
    return is_quoted ? (struct slice){ slice.data + 1, slice.size - 2 } : slice;
}

struct slice slice_cut(struct slice slice, size_t max_bytes)
{
    if (slice.size > max_bytes) {
        const char *end = g_utf8_find_prev_char(slice.data, slice.data + max_bytes + 1);
        slice.size = end ? (size_t)(end - slice.data) : 0;
    }
    return slice;
}

char *slice_to_text(struct slice slice)
{
    return g_utf8_make_valid(slice_data(slice), (gssize)slice.size);
}

GString *slice_from_base64(struct slice text)
{
    GString *bytes = g_string_sized_new(text.size + 3);
    int state = 0;
    unsigned save = 0;
    g_string_set_size(bytes, g_base64_decode_step(slice_data(text), text.size, (guchar *)bytes->str,
                                                  &state, &save));

    /* GLib skips what is not base64; encoding again shows whether it did. */
    g_autofree char *again = g_base64_encode((guchar *)bytes->str, bytes->len);
    if (slice_is(text, again))
        return bytes;
    g_string_free(bytes, TRUE);
    return NULL;
}

uint32_t slice_crc32(uint32_t crc, struct slice slice)
{
    return libdeflate_crc32(crc, slice_data(slice), slice.size);
}
