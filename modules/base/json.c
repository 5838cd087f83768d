#include "base/json.h"

static int append_chunk(const char *chunk, size_t size, void *out)
{
    g_string_append_len(out, chunk, (gssize)size);
    return 0;
}

void json_append(GString *out, const json_t *json)
{
    json_dump_callback(json, append_chunk, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

int json_check_members(json_t *object, const struct json_member *members, struct error *err)
{
    static const char *const type_names[] = {
        [JSON_OBJECT] = "an object",       [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a whole number", [JSON_REAL] = "a number",  [JSON_TRUE] = "true or false",
    };
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value) {
        g_autoptr(GString) names = g_string_new(NULL);
        const struct json_member *member = members;
        for (; member->name && !g_str_equal(member->name, name); member++)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", member->name);
        if (!member->name)
            return FAIL(err, "%.60s is not known here; this takes %s", name,
                        names->len ? names->str : "nothing");
        if (member->type != (json_is_false(value) ? JSON_TRUE : json_typeof(value)))
            return FAIL(err, "%s must be %s", name, type_names[member->type]);
    }
    return 0;
}
