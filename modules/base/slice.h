/* Borrowed bytes. A slice without data is absent, which is not the same as empty. */
#ifndef BASE_SLICE_H
#define BASE_SLICE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define NO_SLICE ((struct slice){ NULL, 0 })

/* The two arguments for "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, slice_data(slice)

static inline const char *slice_data(struct slice slice)
{
    return slice.data ? slice.data : "";
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){ text, text ? strlen(text) : 0 };
}

static inline struct slice slice_of_string(const GString *string)
{
    return (struct slice){ string->str, string->len };
}

/* A buffer that is used again and again gives back what one large record has made it take. */
static inline void buffer_shrink(GString **buffer)
{
    if ((*buffer)->allocated_len > 4 << 20) {
        g_string_free(*buffer, TRUE);
        *buffer = g_string_new(NULL);
    }
}

/* Absent and empty compare equal. */
static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && memcmp(slice_data(a), slice_data(b), a.size) == 0;
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of(text));
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    size_t size = strlen(prefix);
    return slice.size >= size && memcmp(slice_data(slice), prefix, size) == 0;
}

static inline bool slice_contains(struct slice slice, struct slice part)
{
    return memmem(slice_data(slice), slice.size, slice_data(part), part.size) != NULL;
}

/* Whether it is UTF-8 without a NUL. */
static inline bool slice_is_text(struct slice slice)
{
    return g_utf8_validate_len(slice_data(slice), slice.size, NULL);
}

struct slice slice_trim(struct slice slice);

/* Without surrounding spaces, and without the quotes that JSON or a shell has left around it. */
struct slice slice_unquote(struct slice slice);

/* At most max_bytes from its start, not ending inside a character. */
struct slice slice_cut(struct slice slice, size_t max_bytes);

/* A string of valid UTF-8 for the caller to free. Other bytes become U+FFFD. */
char *slice_to_text(struct slice slice);

/* Returns the bytes for the caller to free, or NULL unless text is standard padded base64. */
GString *slice_from_base64(struct slice text);

/* Continues a CRC-32 (zlib's), which starts at 0. */
uint32_t slice_crc32(uint32_t crc, struct slice slice);

#endif
