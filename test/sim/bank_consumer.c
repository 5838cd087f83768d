#include "bank_consumer.h"

#include "history.h"
#include "names.h"
#include "timeline.h"
#include "wire/wrapper.h"

#define OWN BANK ".retry"

enum { TABLE_KEYS = 2, COMMIT_MS = 1000, RECORDS_A_TURN = 8 };

struct table {
    uint64_t epoch; /* 0 for no table. */
    int64_t next, own;
    struct blocked {
        bool is_set;
        int64_t done, tail;
    } keys[BANK_KEYS];
};

static struct consumer_state {
    int64_t ends_us, committed_us;
    struct table tables[BANK_PARTITIONS], committed[BANK_PARTITIONS];
    int64_t own_committed[BANK_PARTITIONS];
    GPtrArray *outbox; /* struct record, in order. */
} state;

static bool has_mishap(int64_t rarity)
{
    return world.now_us < state.ends_us && one_in(rarity);
}

static void queue_record(const struct record *record)
{
    struct record *copy = keep(sizeof *copy);
    *copy = keep_record(record);
    g_ptr_array_add(state.outbox, copy);
}

static void publish(const struct wrapper *wrapper)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    wrapper_encode(wrapper, bytes);
    struct record record = RECORD_INIT;
    record.topic = slice_of(wrapper->dead_reason ? DEAD_LETTERS : FIRST_TIER);
    record.key = slice_of(keep_text("%012" PRIx64, wrapper->order.key_hash));
    record.value = slice_of_string(bytes);
    queue_record(&record);
}

/* A receipt whose partition is gone is dropped, and a wrapper waits for its topic. */
static void send_outbox(void)
{
    while (state.outbox->len > 0) {
        const struct record *record = state.outbox->pdata[0];
        struct topic *topic = topic_find(record->topic.data);
        struct partition *partition =
            !topic ? NULL
            : record->value.data
                ? &topic->partitions[slice_crc32(0, record->key) % (uint32_t)topic->count]
                : partition_find(topic->name, record->partition);
        if (partition && !brokers.is_down[partition->leader])
            partition_append(partition, record);
        else if (record->value.data)
            return;
        if (!has_mishap(100))
            g_ptr_array_remove_index(state.outbox, 0);
    }
}

static void answer(const struct record *delivery, int64_t done, bool is_unavailable)
{
    const struct header *asked = record_last_header(delivery, "retryd-receipt");
    if (!asked)
        blame("altered", "an ordered record asks for no receipt");
    if (!asked || has_mishap(30))
        return;
    g_auto(GStrv) parts = g_strsplit(keep_slice(asked->value).data, ":", 3);
    const struct header headers[] = {
        *asked,
        { slice_of("retryd-done"), slice_of(keep_text("%" PRId64, done)) },
        { slice_of("retryd-unavailable"), slice_of("db") },
    };
    struct record receipt = RECORD_INIT;
    receipt.topic = slice_of(parts[0]);
    receipt.partition = g_ascii_strtoll(parts[1], NULL, 10);
    receipt.headers = headers;
    receipt.header_count = is_unavailable ? 3 : 2;
    queue_record(&receipt);
}

static void follow(struct wrapper *wrapper, int64_t after)
{
    wrapper->order.is_follower = true;
    wrapper->order.after = after;
    wrapper->outage.failures = 0;
    wrapper->delay_ms = 0;
    publish(wrapper);
}

static void fail(struct wrapper *wrapper, enum outcome outcome)
{
    struct retryd_outage *outage = &wrapper->outage;
    wrapper->order.is_follower = false;
    wrapper->attempt += outcome != DIES;
    wrapper->dead_reason = outcome == DIES ? DEAD_NOT_RETRYABLE : DEAD_UNSPECIFIED;
    wrapper->delay_ms = outcome == IS_UNAVAILABLE ? 1000 : (uint64_t)between(0, 3000);
    outage->failures = outcome == IS_UNAVAILABLE ? outage->failures + 1 : 0;
    outage->is_set |= outcome == IS_UNAVAILABLE;
    outage->dependency = (struct retryd_bytes){ "db", 2 };
    publish(wrapper);
}

static int count_blocked(const struct table *table)
{
    int count = 0;
    for (int key = 0; key < BANK_KEYS; key++)
        count += table->keys[key].is_set;
    return count;
}

static void read_source(struct table *table, struct posting *posting)
{
    struct blocked *blocked = &table->keys[posting->key];
    if (!blocked->is_set && count_blocked(table) == TABLE_KEYS)
        return;
    const char *key = bank_key_name(posting->key);
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.original.topic = wrapper.group = slice_of(BANK);
    wrapper.original.key = wrapper.original.value = slice_of(key);
    wrapper.target_topic = slice_of(OWN);
    wrapper.id = slice_of(keep_text("%" PRId64 ":%s", posting->offset, key));
    wrapper.order = (struct retryd_order){ true, (uint64_t)posting->key, table->epoch,
                                           posting->partition, posting->offset };
    table->next++;

    enum outcome outcome = blocked->is_set ? SUCCEEDS : bank_call(posting, false);
    TELL("the bank reads %s: %s", wrapper.id.data,
         blocked->is_set ? "follows"
         : outcome       ? "fails"
                         : "succeeds");
    if (blocked->is_set) {
        follow(&wrapper, blocked->tail);
        blocked->tail = posting->offset;
    } else if (outcome != SUCCEEDS) {
        *blocked = (struct blocked){ true, posting->offset - 1, posting->offset };
        fail(&wrapper, outcome);
    }
    wrapper_clear(&wrapper);
}

static int64_t done_of(const struct table *table, int key)
{
    return table->keys[key].is_set ? table->keys[key].done : table->next - 1;
}

static void take_redelivery(struct table *table, const struct record *record,
                            struct wrapper *wrapper)
{
    const struct retryd_order order = wrapper->order;
    struct posting *posting = bank_postings(order.partition)->pdata[order.offset];
    int key = posting->key;
    int64_t done = done_of(table, key);
    bool is_ours = order.epoch == table->epoch;
    TELL("the bank gets %.*s%s, after %" PRId64 "; done is %" PRId64 "%s", SLICE_ARGS(wrapper->id),
         order.is_marker ? ", a marker" : "", order.is_follower ? order.after : -1, done,
         is_ours ? "" : " in another epoch");
    if (order.partition != record->partition)
        blame("altered", "%s comes back on another partition", bank_key_name(key));

    if (is_ours && (order.offset <= done || order.offset >= table->next ||
                    (order.is_follower && order.after > done))) {
        answer(record, done, false);
        if (order.offset > done)
            follow(wrapper, order.offset >= table->next ? order.offset : order.after);
        return;
    }
    if (order.is_marker)
        bank_take_marker(posting);
    enum outcome outcome =
        order.is_marker ? SUCCEEDS : bank_call(posting, wrapper->outage.failures > 0);
    if (is_ours && outcome == SUCCEEDS) {
        table->keys[key].done = order.offset;
        table->keys[key].is_set = order.offset < table->keys[key].tail;
    }
    answer(record, is_ours ? done_of(table, key) : order.offset - (outcome != SUCCEEDS),
           outcome == IS_UNAVAILABLE && wrapper->outage.is_set);
    if (outcome != SUCCEEDS)
        fail(wrapper, outcome);
}

static void read_own(struct table *table, const struct record *record)
{
    g_autoptr(GString) bytes = slice_from_base64(record_header_text(record, "retryd-state"));
    struct wrapper wrapper;
    INVARIANT(bytes &&
              wrapper_decode(&wrapper, slice_of_string(bytes), &(struct error){ "" }) == 0);
    wrapper.original.key = record->key;
    wrapper.original.value = record->value;
    wrapper.payload_crc32 = ABSENT;
    table->own++;
    take_redelivery(table, record, &wrapper);
    wrapper_clear(&wrapper);
}

static void restart(void)
{
    TELL("the bank crashes");
    g_ptr_array_set_size(state.outbox, 0);
    for (int p = 0; p < BANK_PARTITIONS; p++) {
        struct table *committed = &state.committed[p];
        if (has_mishap(10)) {
            TELL("its offset on partition %d is reset", p);
            bank_note_jump(p);
            *committed =
                (struct table){ chance() >> 16 | 1, between(0, committed->next), committed->own };
        }
        state.tables[p] = *committed;
        state.tables[p].own = MIN(committed->own, state.own_committed[p]);
    }
}

/* The two partitions of a pair go in one request, but each can be refused. */
static void commit(void)
{
    state.committed_us = world.now_us;
    for (int p = 0; p < BANK_PARTITIONS; p++) {
        if (!has_mishap(8))
            state.committed[p] = state.tables[p];
        if (!has_mishap(8))
            state.own_committed[p] = state.tables[p].own;
    }
}

static void take_turn(void *context)
{
    later(MS(between(1, 60)), take_turn, NULL);
    send_outbox();
    if (state.outbox->len == 0 && world.now_us - state.committed_us > MS(COMMIT_MS))
        commit();
    for (int64_t left = between(1, RECORDS_A_TURN); left > 0; left--) {
        int32_t p = (int32_t)between(0, BANK_PARTITIONS - 1);
        struct table *table = &state.tables[p];
        const struct partition *own = partition_find(OWN, p);
        if (table->own < partition_high(own) && one_in(2))
            read_own(table, &((struct entry *)own->entries->pdata[table->own])->record);
        else if (table->next < bank_postings(p)->len)
            read_source(table, bank_postings(p)->pdata[table->next]);
    }
    if (!world.is_gentle && has_mishap(150))
        restart();
}

void bank_consumer_begin(int64_t until_us)
{
    state = (struct consumer_state){ until_us, .outbox = keep_list() };
    topic_create(OWN, BANK_PARTITIONS, (const char *const[]){ "retention.ms", "-1", NULL });
    for (int p = 0; p < BANK_PARTITIONS; p++)
        state.tables[p] = state.committed[p] = (struct table){ chance() >> 16 | 1 };
    later(0, take_turn, NULL);
}
