#include "base/topic_name.h"

bool is_topic_name(struct slice name)
{
    if (name.size == 0 || name.size > TOPIC_NAME_MAX || slice_is(name, ".") || slice_is(name, ".."))
        return false;
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i];
        if (!g_ascii_isalnum(c) && c != '.' && c != '_' && c != '-')
            return false;
    }
    return true;
}
