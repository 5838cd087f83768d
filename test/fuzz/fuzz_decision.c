/* A record of the state topic: its key on the first line, then its value. */
#include "fuzz.h"
#include "wire/decision.h"

void fuzz(struct slice input)
{
    g_autofree char *key = slice_to_text(take_line(&input));
    const char *name = NULL;
    enum decision_kind kind = decision_split_key(key, &name);
    if (kind != DECISION_UNKNOWN) {
        g_autofree char *key_again = decision_key(kind, name);
        INVARIANT(g_str_equal(key, key_again));
    }

    struct record_location where, where_again;
    json_auto_t *value = decision_parse(input, &where);
    if (!value)
        return;
    json_auto_t *rebuilt = decision_new(json_string_value(json_object_get(value, "action")),
                                        json_string_value(json_object_get(value, "by")), 1, &where);
    g_autofree char *text = json_dumps(rebuilt, JSON_COMPACT);
    json_auto_t *again = decision_parse(slice_of(text), &where_again);
    INVARIANT(again && json_equal(json_object_get(again, "by"), json_object_get(value, "by")));
    INVARIANT(g_str_equal(where.topic, where_again.topic) &&
              where.partition == where_again.partition && where.offset == where_again.offset);
}
