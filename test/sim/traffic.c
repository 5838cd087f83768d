#include "traffic.h"

#include "history.h"
#include "protobuf.h"
#include "timeline.h"

enum { NARROW_BYTES = 3000, BULKY_BYTES = 150000, WIDE_GAP = 2100 };

static int64_t ends_us;
static const char *avoided;

void traffic_avoid(const char *topic)
{
    avoided = topic;
}

void traffic_create_target(enum target target)
{
    const char *const narrow[] = { "max.message.bytes", keep_text("%d", NARROW_BYTES), NULL };
    topic_create(target_names[target], (int)between(1, 3), target == NARROW ? narrow : NULL);
}

static struct item *make_item(enum target target, size_t size)
{
    struct item *item = item_add();
    char *value = memset(keep(size), '.', size);
    g_snprintf(value, size, "value of %s", item->key);
    item->value = (struct slice){ value, size };
    item->id = keep_text("id-%s", item->key);
    item->target = target;
    item->partition =
        target == DOOMED ? ABSENT : between(0, topic_find(target_names[target])->count - 1);
    item->is_too_large = target == NARROW && size > NARROW_BYTES;
    return item;
}

static const struct record *write_wrapped(struct partition *partition, const struct item *item,
                                          int64_t attempt, int64_t delay_ms, int reason)
{
    g_autoptr(GString) header = g_string_new(NULL), original = g_string_new(NULL);
    g_autoptr(GString) wrapper = g_string_new(NULL);
    put_bytes(header, HEADER_NAME, slice_of(TRACE_HEADER));
    put_bytes(header, HEADER_VALUE, slice_of(item->key));
    put_bytes(original, RECORD_TOPIC, slice_of(target_names[item->target]));
    if (item->partition != ABSENT)
        put_number(original, RECORD_PARTITION, (uint64_t)item->partition);
    put_bytes(original, RECORD_KEY, slice_of(item->key));
    put_bytes(original, RECORD_VALUE, item->value);
    put_bytes(original, RECORD_HEADER, slice_of_string(header));
    put_bytes(wrapper, WRAPPER_ORIGINAL, slice_of_string(original));
    put_bytes(wrapper, WRAPPER_ID, slice_of(item->id));
    put_bytes(wrapper, WRAPPER_GROUP, slice_of(item->key[1] % 2 ? "shipping" : "invoices"));
    put_number(wrapper, WRAPPER_DELAY, (uint64_t)delay_ms);
    put_number(wrapper, WRAPPER_ATTEMPT, (uint64_t)attempt);
    put_number(wrapper, WRAPPER_REASON, (uint64_t)reason);
    const struct record record = { .key = slice_of(item->key),
                                   .value = keep_slice(slice_of_string(wrapper)) };
    return &partition_append(partition, &record)->record;
}

/* The plain form; without its headers, it is malformed. */
static const struct record *write_plain(struct partition *partition, struct item *item,
                                        int64_t delay_ms)
{
    struct header *headers = keep(3 * sizeof *headers);
    headers[0] = (struct header){ slice_of(TRACE_HEADER), slice_of(item->key) };
    headers[1] = (struct header){ slice_of("retryd-target"), slice_of(target_names[item->target]) };
    headers[2] = (struct header){ slice_of("retryd-delays"),
                                  slice_of(keep_text("%" PRId64 "ms", delay_ms)) };
    const struct record plain = { .key = slice_of(item->key),
                                  .value = item->value,
                                  .headers = headers,
                                  .header_count = item->is_malformed ? 1 : 3 };
    const struct record *record = &partition_append(partition, &plain)->record;
    item->partition = ABSENT;
    item->id = keep_text("%s:%" PRId64 ":%" PRId64 ":%" PRId64 ":", record->topic.data,
                         record->partition, record->offset, record->timestamp_ms);
    return record;
}

static void ask(struct item *item, int64_t attempt, int64_t delay_ms, const struct record *record)
{
    debt_ask(item, 0, attempt, delay_ms, record)->has_value[0] = true;
}

static struct partition *pick_partition(const char *name)
{
    struct topic *topic = topic_find(name);
    if (!topic || (avoided && g_str_equal(name, avoided)))
        return NULL;
    struct partition *partition = &topic->partitions[between(0, topic->count - 1)];
    return brokers.is_down[partition->leader] ? NULL : partition;
}

static int64_t pick_delay_ms(void)
{
    return one_in(12) ? LONG_DELAY_MS : one_in(8) ? 0 : between(1, one_in(3) ? 12000 : 2000);
}

static void write_retry(struct partition *partition, enum target target, int64_t delay_ms)
{
    size_t size = target == NARROW && one_in(8)              ? NARROW_BYTES + 1
                  : target == WIDE && world.has_small_stores ? BULKY_BYTES
                                                             : (size_t)between(20, 200);
    struct item *item = make_item(target, size);
    if (size < NARROW_BYTES && one_in(5)) {
        item->is_malformed = one_in(8);
        const struct record *record = write_plain(partition, item, delay_ms);
        ask(item, item->is_malformed ? 0 : 1, item->is_malformed ? 0 : delay_ms, record);
        return;
    }
    item->fails_again = size < NARROW_BYTES && one_in(6);

    /* A client that has lost an acknowledgement writes twice. */
    for (int left = delay_ms < LONG_DELAY_MS && one_in(20) ? 2 : 1; left > 0; left--)
        ask(item, 1, delay_ms, write_wrapped(partition, item, 1, delay_ms, 0));
}

static void write_dead_letter(struct item *item)
{
    struct partition *partition = pick_partition(DEAD_LETTERS);
    if (!partition)
        return;
    write_wrapped(partition, item, 1, 0, REASON_EXHAUSTED);
    letter_add(item, 0, item->value);
}

static void write_burst(void *context)
{
    if (world.now_us >= ends_us)
        return;
    later(MS(between(1, one_in(3) ? 100 : 2000)), write_burst, NULL);
    if (one_in(8))
        write_dead_letter(make_item((enum target)between(WIDE, DOOMED), 50));

    struct partition *partition = pick_partition(tier_names[between(0, TIERS - 1)]);
    enum target target = one_in(2) ? WIDE : (enum target)between(WIDE, DOOMED);
    int64_t delay_ms = pick_delay_ms(), count = between(1, one_in(4) ? 8 : 2);
    if (world.has_small_stores && target == WIDE && delay_ms < LONG_DELAY_MS)
        delay_ms += 15000;
    for (; partition && count > 0; count--)
        write_retry(partition, target, one_in(4) ? pick_delay_ms() : delay_ms);
}

static void fail_again(void *context)
{
    struct item *item = context;
    struct partition *partition = pick_partition(SECOND_TIER);
    int64_t delay_ms = between(0, 3000);
    if (one_in(3))
        write_dead_letter(item);
    else if (partition)
        ask(item, 2, delay_ms, write_wrapped(partition, item, 2, delay_ms, 0));
}

void traffic_handle(struct item *item)
{
    if (item->fails_again && world.now_us < ends_us)
        later(latency_us(), fail_again, item);
    item->fails_again = false;
}

static void end_transaction(void *context)
{
    struct partition *partition = context;
    partition->open_from = -1;
    partition->closed_us = world.now_us;
    partition_append(partition, &(struct record){ 0 })->kind = ENTRY_MARKER;
}

void traffic_transact(struct partition *partition, bool commits)
{
    if (partition->open_from >= 0)
        return;
    partition->open_from = partition_high(partition);
    TELL("a transaction on %s [%d] at %" PRId64 " is going to %s", partition->topic->name,
         partition->index, partition->open_from, commits ? "commit" : "abort");
    for (int64_t left = between(1, 3); left > 0; left--) {
        if (commits) {
            write_retry(partition, NARROW, pick_delay_ms());
        } else {
            write_wrapped(partition, make_item(WIDE, 50), 1, 0, 0);
            ((struct entry *)partition->entries->pdata[partition_high(partition) - 1])->kind =
                ENTRY_ABORTED;
        }
    }

    /* A gap so wide that a reader would rather seek across it. */
    for (int left = !commits && one_in(3) ? WIDE_GAP : 0; left > 0; left--)
        g_ptr_array_add(partition->entries, partition->entries->pdata[partition->open_from]);
    later(MS(between(0, 2000)), end_transaction, partition);
}

void traffic_begin(int64_t until_us)
{
    ends_us = until_us;
    avoided = NULL;
    for (enum target target = WIDE; target < TARGETS; target++)
        traffic_create_target(target);
    later(0, write_burst, NULL);
}
