#include "cluster/fleet_topic.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/reader.h"
#include "io/producer.h"

enum {
    FORMAT_VERSION = 1,
    PART_BYTES = PRODUCER_BATCH_BYTES / 2,
    SENDS_MAX = 2 * (FLEET_MESSAGE_MAX_BYTES / PART_BYTES),
    STALE_MS = 10000, /* An instance that was frozen must not act on what was asked meanwhile. */
};

/* The numbers of a record's key. */
enum { KEY_FROM, KEY_TO, KEY_PART, KEY_PARTS, KEY_NUMBERS };

/* A message of which some parts have come. */
struct partial {
    int64_t from, next_part;
    GString *text;
};

struct fleet_topic {
    struct instance *instance;
    void (*on_heard)(void *context, const struct fleet_message *message);
    void *context;
    int64_t self;
    struct reader reader;
    GHashTable *partials; /* By sender. */
    bool is_started;
    int sends;
    const char *problem;
    int64_t logged_ms;
};

struct part_send {
    struct pending_send send;
    struct fleet_topic *topic;
};

static void on_sent(struct pending_send *send)
{
    g_autofree struct part_send *part = (struct part_send *)send;
    struct fleet_topic *topic = part->topic;
    struct instance *instance = topic->instance;
    topic->sends--;
    if (send->result == SEND_FAILED)
        return;
    topic->problem = send->result == SEND_DONE ? NULL : send->problem;
    if (topic->problem && log_is_due(&topic->logged_ms))
        log_error("cannot use %s (%s), so an instance answers only for itself; `retryd topics` "
                  "prints how to create it, and retryd must be allowed to read and write it",
                  topic->reader.topic, topic->problem);

    /* What was said before its own first word is not for this process. */
    if (!topic->problem && !topic->reader.readers && !instance->is_stopping)
        reader_start(&topic->reader, instance->readers,
                     (struct read_position){ send->offset, NO_WITNESS });
}

bool fleet_topic_say(struct fleet_topic *topic, int64_t to, const char *type, json_t *body)
{
    struct instance *instance = topic->instance;
    json_auto_t *message = json_pack("{s:i, s:o, s:s, s:I, s:o}", "v", FORMAT_VERSION, "group",
                                     json_text(slice_of(instance->config->group_id)), "type", type,
                                     "at_ms", JSON_IN(instance_now_ms(instance)), "body", body);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, message);
    if (text->len > FLEET_MESSAGE_MAX_BYTES)
        return false;

    size_t parts = (text->len + PART_BYTES - 1) / PART_BYTES;
    for (size_t i = 0; i < parts && topic->is_started && topic->sends < SENDS_MAX; i++) {
        g_autofree char *key =
            g_strdup_printf("%" PRId64 "/%" PRId64 "/%zu/%zu", topic->self, to, i, parts);
        struct record record = RECORD_INIT;
        record.topic = slice_of(topic->reader.topic);
        record.partition = 0;
        record.key = slice_of(key);
        record.value = (struct slice){ text->str + i * PART_BYTES,
                                       MIN(text->len - i * PART_BYTES, PART_BYTES) };
        struct part_send *part = g_new(struct part_send, 1);
        *part = (struct part_send){ { .done = on_sent }, topic };
        topic->sends++;
        producer_send(instance->producer, &record, false, &part->send);
    }
    return true;
}

static void hear(struct fleet_topic *topic, int64_t from, struct slice text)
{
    const struct instance *instance = topic->instance;
    json_auto_t *json = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    json_auto_t *own_group = json_text(slice_of(instance->config->group_id));
    struct fleet_message message = { from };
    json_t *group = NULL;
    json_int_t version = 0, at_ms = 0;
    if (json_unpack(json, "{s:I, s:o, s:s, s:I, s:o}", "v", &version, "group", &group, "type",
                    &message.type, "at_ms", &at_ms, "body", &message.body) == 0 &&
        version == FORMAT_VERSION && json_equal(group, own_group) &&
        at_ms >= instance_now_ms(instance) - STALE_MS)
        topic->on_heard(topic->context, &message);
}

static bool read_key(struct slice key, int64_t *numbers)
{
    g_autofree char *text = slice_to_text(slice_cut(key, 128));
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);
    bool is_read = g_strv_length(parts) == KEY_NUMBERS;
    for (size_t i = 0; is_read && i < KEY_NUMBERS; i++)
        is_read = g_ascii_string_to_signed(parts[i], 10, 0, INT64_MAX - 1, &numbers[i], NULL);
    return is_read;
}

static bool on_record(struct reader *reader, const struct record *record)
{
    struct fleet_topic *topic = reader->context;
    int64_t key[KEY_NUMBERS];
    if (!record->value.data || !read_key(record->key, key) || key[KEY_FROM] == topic->self ||
        (key[KEY_TO] != 0 && key[KEY_TO] != topic->self))
        return true;

    if (key[KEY_PART] == 0) {
        struct partial *first = g_new(struct partial, 1);
        *first = (struct partial){ key[KEY_FROM], 0, g_string_new(NULL) };
        g_hash_table_replace(topic->partials, &first->from, first);
    }
    struct partial *partial = g_hash_table_lookup(topic->partials, &key[KEY_FROM]);
    if (partial && partial->next_part++ == key[KEY_PART] &&
        partial->text->len + record->value.size <= FLEET_MESSAGE_MAX_BYTES) {
        g_string_append_len(partial->text, record->value.data, (gssize)record->value.size);
        if (partial->next_part < key[KEY_PARTS])
            return true;
        hear(topic, partial->from, slice_of_string(partial->text));
    }
    g_hash_table_remove(topic->partials, &key[KEY_FROM]);
    return true;
}

static void on_other_log(struct reader *reader)
{
    reader_start(reader, reader->readers, READ_POSITION_START);
}

static void on_batch_end(void *context)
{
}

void fleet_topic_start(struct fleet_topic *topic)
{
    topic->is_started = true;
    if (topic->sends == 0 && (!topic->reader.readers || topic->problem))
        fleet_topic_say(topic, 0, "start", json_object());
}

bool fleet_topic_is_started(const struct fleet_topic *topic)
{
    return topic->is_started;
}

const char *fleet_topic_problem(const struct fleet_topic *topic)
{
    return topic->problem;
}

static void partial_free(void *partial)
{
    g_string_free(((struct partial *)partial)->text, TRUE);
    g_free(partial);
}

struct fleet_topic *
fleet_topic_new(struct instance *instance,
                void (*on_heard)(void *context, const struct fleet_message *message), void *context)
{
    static const struct reader_events events = { on_record, NULL, on_other_log, on_batch_end };
    struct fleet_topic *topic = g_new(struct fleet_topic, 1);
    *topic = (struct fleet_topic){
        instance,
        on_heard,
        context,
        random_id(),
        { instance->config->fleet_topic, 0, true, &events, topic, .is_unchecked = true },
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, partial_free),
    };
    return topic;
}

void fleet_topic_free(struct fleet_topic *topic)
{
    reader_stop(&topic->reader);
    g_hash_table_unref(topic->partials);
    g_free(topic);
}
