#include "wire/decision.h"

#include <inttypes.h>

enum { FORMAT_VERSION = 1 };

static const char *const key_prefixes[] = {
    [DECISION_RESOLVED] = "dead/", [DECISION_EDIT] = "edit/",         [DECISION_CANCEL] = "cancel/",
    [DECISION_PAUSE] = "pause/",   [DECISION_RATE] = "rate/",         [DECISION_JOB] = "job/",
    [DECISION_CLAIM] = "claim/",   [DECISION_SNAPSHOT] = "snapshot/", [DECISION_ERASURE] = "erase/",
};

char *decision_dead_letter_name(const struct wrapper *wrapper)
{
    uint32_t crc32 = record_payload_crc32(&wrapper->original) ^ (uint32_t)wrapper->order.epoch;
    return g_strdup_printf("%" PRIu32 "/%08" PRIx32 "/%.*s", wrapper->replays, crc32,
                           SLICE_ARGS(wrapper->id));
}

char *decision_attempt_name(const struct wrapper *wrapper)
{
    return g_strdup_printf("%" PRIu32 "/%" PRIu32 "/%.*s", wrapper->replays, wrapper->attempt,
                           SLICE_ARGS(wrapper->id));
}

char *decision_pause_name(const char *topic, const char *group)
{
    return group ? g_strconcat(topic, "/", group, NULL) : g_strdup(topic);
}

char *decision_key(enum decision_kind kind, const char *name)
{
    return g_strconcat(key_prefixes[kind], name, NULL);
}

enum decision_kind decision_split_key(const char *key, const char **name)
{
    for (enum decision_kind kind = DECISION_RESOLVED; kind < G_N_ELEMENTS(key_prefixes); kind++) {
        if (key_prefixes[kind] && g_str_has_prefix(key, key_prefixes[kind])) {
            *name = key + strlen(key_prefixes[kind]);
            return kind;
        }
    }
    return DECISION_UNKNOWN;
}

json_t *decision_new(const char *action, const char *by, int64_t at_ms,
                     const struct record_location *where)
{
    json_t *value = json_pack("{s:i, s:s, s:o, s:I}", "v", FORMAT_VERSION, "action", action, "by",
                              json_text(slice_of(by)), "at_ms", (json_int_t)at_ms);
    if (where)
        json_object_set_new(
            value, "record",
            json_pack("{s:s, s:I, s:I, s:o*}", "topic", where->topic, "partition",
                      (json_int_t)where->partition, "offset", (json_int_t)where->offset,
                      "timestamp_ms",
                      where->timestamp_ms > 0 ? json_integer(where->timestamp_ms) : NULL));
    return value;
}

json_t *decision_parse(struct slice value, struct record_location *where)
{
    json_auto_t *json = json_loadb(slice_data(value), value.size, 0, NULL);
    json_int_t version = 0, at_ms = 0, partition = 0, offset = 0, timestamp_ms = 0;
    const char *action = NULL, *by = NULL, *topic = "";
    if (json_unpack(json, "{s:I, s:s, s:s, s:I, s?{s:s, s:I, s:I, s?I}}", "v", &version, "action",
                    &action, "by", &by, "at_ms", &at_ms, "record", "topic", &topic, "partition",
                    &partition, "offset", &offset, "timestamp_ms", &timestamp_ms) != 0 ||
        version != FORMAT_VERSION)
        return NULL;
    *where = (struct record_location){ topic, partition, offset, timestamp_ms };
    return json_incref(json);
}

void decision_mark_copy(json_t *value, int64_t covers_ms)
{
    json_object_set_new(value, "covers_ms", json_integer(covers_ms));
}

int64_t decision_copy_covers_ms(const json_t *value)
{
    const json_t *covers = json_object_get(value, "covers_ms");
    return json_is_integer(covers) ? json_integer_value(covers) : ABSENT;
}

bool decision_may_hold_payload(struct slice value)
{
    /* An edit's wrapper, and what a job's filter can have. */
    static const char *const members[] = { "\"wrapper\":", "\"key\":", "\"text\":", "\"error\":" };
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        if (slice_contains(value, slice_of(members[i])))
            return true;
    }
    return false;
}
