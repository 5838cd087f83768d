/* Reading the API's answers. A member that is absent, or of another type, reads as empty or 0. */
#ifndef CLI_REPLY_H
#define CLI_REPLY_H

#include "base/json.h"

static inline const char *reply_text(const json_t *object, const char *name)
{
    return slice_data(json_slice(json_object_get(object, name)));
}

static inline int64_t reply_integer(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* What {"text": ...} or {"base64": ...} stands for, for the caller to free. NULL for null. */
static inline GString *reply_bytes(const json_t *bytes)
{
    struct slice text = json_slice(json_object_get(bytes, "text"));
    struct slice base64 = json_slice(json_object_get(bytes, "base64"));
    if (text.data)
        return g_string_new_len(text.data, (gssize)text.size);
    return base64.data ? slice_from_base64(base64) : NULL;
}

#endif
