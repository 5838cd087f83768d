#include "brokers.h"

#include "history.h"

struct brokers brokers;

void brokers_begin(void)
{
    brokers = (struct brokers){ keep_list(), .coordinator = (int)between(0, BROKERS - 1) };
}

bool hears(const struct host *host, int broker)
{
    return !brokers.is_down[broker] && host->links[broker] == LINK_UP;
}

bool reaches(const struct host *host, int broker)
{
    /* With no replies, a connection takes requests only for a little longer. */
    bool lingers =
        host->links[broker] == LINK_DEAF && world.now_us < host->deaf_since_us + MS(1000);
    return hears(host, broker) || (lingers && !brokers.is_down[broker]);
}

static void elect(int *role, int broker)
{
    if (broker >= 0 && *role != broker)
        return;
    int first = (int)between(0, BROKERS - 1);
    for (int i = first; i < first + BROKERS; i++) {
        if (!brokers.is_down[i % BROKERS])
            *role = i % BROKERS;
    }
}

void brokers_elect(int broker)
{
    elect(&brokers.coordinator, broker);
    for (guint t = 0; t < brokers.topics->len; t++) {
        struct topic *topic = brokers.topics->pdata[t];
        for (int i = 0; i < topic->count; i++)
            elect(&topic->partitions[i].leader, broker);
    }
}

struct topic *topic_find(const char *name)
{
    for (guint i = 0; i < brokers.topics->len; i++) {
        struct topic *topic = brokers.topics->pdata[i];
        if (g_str_equal(topic->name, name))
            return topic;
    }
    return NULL;
}

struct partition *partition_find(const char *topic, int64_t index)
{
    struct topic *found = topic_find(topic);
    return found && index >= 0 && index < found->count ? &found->partitions[index] : NULL;
}

void topic_configure(struct topic *topic, const char *const *settings)
{
    for (; settings && *settings; settings += 2) {
        const char *name = settings[0], *value = settings[1];
        if (g_str_equal(name, "cleanup.policy")) {
            topic->is_compacted = strstr(value, "compact") != NULL;
            topic->is_deleting = strstr(value, "delete") != NULL;
        }
        if (g_str_equal(name, "message.timestamp.type"))
            topic->has_append_time = g_str_equal(value, "LogAppendTime");
        else if (g_str_equal(name, "max.message.bytes"))
            topic->max_record_bytes = g_ascii_strtoll(value, NULL, 10);
        else if (g_str_equal(name, "retention.ms"))
            topic->retention_ms = g_ascii_strtoll(value, NULL, 10);
        else if (g_str_equal(name, "delete.retention.ms"))
            topic->tombstone_ms = g_ascii_strtoll(value, NULL, 10);
    }
}

struct topic *topic_create(const char *name, int partitions, const char *const *settings)
{
    struct topic *topic = keep(sizeof *topic);
    *topic =
        (struct topic){ keep_text("%s", name), .is_deleting = true, .max_record_bytes = 1048588,
                        .retention_ms = 7 * DAY_MS, .tombstone_ms = DAY_MS };
    topic_configure(topic, settings);
    g_ptr_array_add(brokers.topics, topic);
    topic_grow(topic, partitions);
    return topic;
}

void topic_grow(struct topic *topic, int partitions)
{
    INVARIANT(partitions <= PARTITIONS_MAX);
    TELL("topic %s has %d partitions", topic->name, partitions);
    for (; topic->count < partitions; topic->count++) {
        struct partition *partition = &topic->partitions[topic->count];
        *partition = (struct partition){ topic, topic->count, .entries = keep_list(),
                                         .open_from = -1, .committed = -1 };
        elect(&partition->leader, -1);
    }
    brokers.on_change(NULL);
}

void topic_delete(struct topic *topic)
{
    TELL("topic %s is deleted", topic->name);
    topic->is_deleted = true;
    g_ptr_array_remove(brokers.topics, topic);
    brokers.on_change(NULL);
}

/* `gap` leaves a NUL after it, as librdkafka does after a name. */
static struct slice copy_to(char **at, struct slice slice, size_t gap)
{
    if (slice.data)
        slice.data = memcpy(*at, slice.data, slice.size);
    *at += slice.size + gap;
    return slice;
}

struct record keep_record(const struct record *record)
{
    size_t size = record->topic.size + 1 + record->key.size + record->value.size;
    for (size_t i = 0; i < record->header_count; i++)
        size += sizeof(struct header) + record->headers[i].name.size + 1 +
                record->headers[i].value.size;
    struct header *headers = keep(size);
    char *at = (char *)(headers + record->header_count);

    struct record copy = *record;
    copy.topic = copy_to(&at, record->topic, 1);
    copy.key = copy_to(&at, record->key, 0);
    copy.value = copy_to(&at, record->value, 0);
    copy.wire = NO_SLICE;
    copy.headers = headers;
    for (size_t i = 0; i < record->header_count; i++) {
        headers[i].name = copy_to(&at, record->headers[i].name, 1);
        headers[i].value = copy_to(&at, record->headers[i].value, 0);
    }
    return copy;
}

struct entry *partition_append(struct partition *partition, const struct record *record)
{
    struct entry *entry = keep(sizeof *entry);
    entry->record = *record;
    entry->record.topic = slice_of(partition->topic->name);
    entry->record.partition = partition->index;
    entry->record.offset = partition_high(partition);
    if (partition->topic->has_append_time || record->timestamp_ms <= 0)
        entry->record.timestamp_ms = wall_ms();
    g_ptr_array_add(partition->entries, entry);
    history_mix((uint64_t)entry->record.offset << 32 | slice_crc32(0, record->value));
    brokers.on_change(partition);
    return entry;
}

void partition_trim(struct partition *partition, int64_t below)
{
    if (below <= partition->low)
        return;
    TELL("%s [%d] is trimmed to %" PRId64, partition->topic->name, partition->index, below);
    partition->low = below;
    brokers.on_change(partition);
}

static void compact(struct partition *partition, int64_t below)
{
    g_autoptr(GHashTable) later_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int64_t offset = below - 1; offset >= partition->low; offset--) {
        struct entry *entry = partition->entries->pdata[offset];
        const struct record *record = &entry->record;
        if (entry->kind != ENTRY_RECORD)
            continue;
        bool is_latest = g_hash_table_add(
            later_keys, g_base64_encode((const guchar *)slice_data(record->key), record->key.size));
        bool has_expired = !record->value.data &&
                           wall_ms() - record->timestamp_ms > partition->topic->tombstone_ms;
        if (!is_latest || has_expired)
            entry->kind = ENTRY_COMPACTED;
    }
}

static void expire(struct partition *partition)
{
    int64_t below = partition->low, since_ms = wall_ms() - partition->topic->retention_ms;
    while (below < partition_stable(partition) &&
           ((struct entry *)partition->entries->pdata[below])->record.timestamp_ms < since_ms)
        below++;
    partition_trim(partition, below);
}

void brokers_clean(void)
{
    for (guint t = 0; t < brokers.topics->len; t++) {
        struct topic *topic = brokers.topics->pdata[t];
        for (struct partition *each = topic->partitions; each < topic->partitions + topic->count;
             each++) {
            /* The last record is in the active segment, which is not compacted. */
            int64_t high = partition_high(each);
            if (topic->is_compacted)
                compact(each, (one_in(2) ? high : between(0, high)) - 1);
            if (topic->is_deleting && topic->retention_ms >= 0)
                expire(each);
        }
    }
}
