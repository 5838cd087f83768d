#include "bank.h"

#include "engine.h"
#include "history.h"
#include "names.h"
#include "process.h"
#include "timeline.h"

enum { LOOK_MS = 3000 };

static struct bank {
    int64_t ends_us, down_us, up_us, probes;
    GPtrArray *postings[BANK_PARTITIONS];
    bool has_jumped[BANK_PARTITIONS], has_last_copies;
    bool may_have_marker[BANK_KEYS];
} bank;

GPtrArray *bank_postings(int32_t partition)
{
    return bank.postings[partition];
}

const char *bank_key_name(int key)
{
    static const char *const names[BANK_KEYS] = { BANK "0", BANK "1", BANK "2",
                                                  BANK "3", BANK "4", BANK "5" };
    return names[key];
}

static void post(void *context)
{
    if (world.now_us >= bank.ends_us)
        return;
    later(MS(between(1, one_in(2) ? 20 : 800)), post, NULL);
    struct posting *posting = keep(sizeof *posting);
    posting->key = one_in(3) ? 0 : (int)between(0, BANK_KEYS - 1);
    posting->partition = posting->key % BANK_PARTITIONS;
    posting->offset = bank.postings[posting->partition]->len;
    g_ptr_array_add(bank.postings[posting->partition], posting);
}

static void check_turn(const struct posting *posting)
{
    for (int64_t i = 0; i < posting->offset && !bank.has_jumped[posting->partition]; i++) {
        const struct posting *earlier = bank.postings[posting->partition]->pdata[i];
        if (earlier->key == posting->key && !earlier->is_finished)
            blame("misordered", "%s is tried at %" PRId64 " before %" PRId64 " is finished",
                  bank_key_name(posting->key), posting->offset, i);
    }
}

enum outcome bank_call(struct posting *posting, bool has_passed_gate)
{
    check_turn(posting);
    if (world.now_us >= bank.down_us && world.now_us < bank.up_us) {
        /* A gate that is made anew probes after a second. */
        bank.probes += has_passed_gate;
        if (world.is_gentle &&
            bank.probes > world.host_count * (world.now_us - bank.down_us) / MS(1000))
            blame("flood", "%" PRId64 " records have passed a gate that should be shut",
                  bank.probes);
        return IS_UNAVAILABLE;
    }
    if (world.now_us < bank.ends_us && one_in(8))
        return one_in(5) ? DIES : FAILS;
    posting->is_finished = true;
    return SUCCEEDS;
}

void bank_take_marker(struct posting *posting)
{
    if (!bank.may_have_marker[posting->key])
        blame("invented", "%s has a marker that nobody asked for", bank_key_name(posting->key));
    check_turn(posting);
    posting->is_finished = true;
}

void bank_note_jump(int32_t partition)
{
    bank.has_jumped[partition] = true;
}

static void on_success(const struct order *order)
{
}

static void hand_in(void *order)
{
    engine_order(world.host->engine, order);
}

static void give_order(enum order_kind kind, int key)
{
    struct order *order = keep(sizeof *order);
    *order = (struct order){ kind, bank_key_name(key), NULL, on_success };
    bank.may_have_marker[key] |= kind != ORDER_REPLAY;
    history.orders++;
    process_call(&world.hosts[between(0, world.host_count - 1)], hand_in, order);
}

static void take_look(void *view)
{
    engine_view(world.host->engine, view);
}

/* An id ends in its key. */
static void operate(void *context)
{
    later(MS(between(1, LOOK_MS)), operate, NULL);
    json_auto_t *letters = json_object(), *pauses = json_object();
    process_call(&world.hosts[between(0, world.host_count - 1)], take_look,
                 &(struct view){ 0, letters, pauses });
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (letters, name, value) {
        if (strstr(name, BANK))
            give_order(one_in(3) ? ORDER_DISCARD : ORDER_REPLAY, name[strlen(name) - 1] - '0');
    }
    if (world.now_us < bank.ends_us && one_in(6))
        give_order(ORDER_CANCEL, (int)between(0, BANK_KEYS - 1));
}

bool bank_owns(const struct record *record)
{
    return bank.ends_us > 0 &&
           (slice_contains(record->topic, slice_of(BANK)) ||
            slice_contains(record->key, slice_of(BANK)) ||
            (!slice_is(record->topic, PROGRESS) && slice_contains(record->value, slice_of(BANK))));
}

char *bank_find_unfinished(void)
{
    for (int p = 0; p < BANK_PARTITIONS && bank.ends_us > 0; p++) {
        for (guint i = 0; i < bank.postings[p]->len; i++) {
            const struct posting *posting = bank.postings[p]->pdata[i];
            if (!posting->is_finished)
                return g_strdup_printf("%s at %u is never finished", bank_key_name(posting->key),
                                       i);
        }
    }
    return NULL;
}

void bank_note_last_copies(void)
{
    bank.has_last_copies = bank.ends_us > 0;
}

bool bank_may_have_last_copies(void)
{
    return bank.has_last_copies;
}

void bank_begin(int64_t until_us)
{
    bank = (struct bank){ until_us };
    if (until_us == 0)
        return;
    bank.down_us = MS(between(0, 10000));
    bank.up_us = bank.down_us + MS(between(0, 20000));
    for (int p = 0; p < BANK_PARTITIONS; p++)
        bank.postings[p] = keep_list();
    later(0, post, NULL);
    later(0, operate, NULL);
}
