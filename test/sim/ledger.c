#include "ledger.h"

#include "bank.h"
#include <libdeflate.h>

#include "history.h"

/* A fetch, after a seek to the witness and a seek back, on the slowest network. */
enum { HEARING_MS = 1500 };

struct ledger ledger;

void ledger_begin(void)
{
    ledger = (struct ledger){ keep_list(), keep_list(), keep_list() };
}

struct item *item_add(void)
{
    struct item *item = keep(sizeof *item);
    *item = (struct item){ keep_text("k%u", ledger.items->len), .id = "", .debts = keep_list(),
                           .letters = keep_list() };
    g_ptr_array_add(ledger.items, item);
    return item;
}

struct item *item_by_key(struct slice key)
{
    guint index = 0;
    for (size_t i = 1; i < key.size; i++)
        index = index * 10 + (guint)(key.data[i] - '0');
    struct item *item = index < ledger.items->len ? ledger.items->pdata[index] : NULL;
    return item && slice_is(key, item->key) ? item : NULL;
}

struct item *item_by_id(const char *id)
{
    for (guint i = 0; i < ledger.items->len; i++) {
        struct item *item = ledger.items->pdata[i];
        if (g_str_equal(item->id, id))
            return item;
    }
    return NULL;
}

enum target target_named(struct slice topic)
{
    enum target target = WIDE;
    while (target < TARGETS && !slice_is(topic, target_names[target]))
        target++;
    return target;
}

struct debt *debt_find(const struct item *item, int64_t replays, int64_t attempt)
{
    for (guint i = 0; item && i < item->debts->len; i++) {
        struct debt *debt = item->debts->pdata[i];
        if (debt->replays == replays && debt->attempt == attempt)
            return debt;
    }
    return NULL;
}

struct debt *debt_ask(struct item *item, int64_t replays, int64_t attempt, int64_t delay_ms,
                      const struct record *record)
{
    struct debt *debt = debt_find(item, replays, attempt);
    if (!debt) {
        debt = keep(sizeof *debt);
        *debt = (struct debt){ item, replays, attempt, record->timestamp_ms + delay_ms,
                               .sources = keep_list() };
        g_ptr_array_add(item->debts, debt);
        g_ptr_array_add(ledger.debts, debt);
    }
    debt->asked++;
    history.retries++;
    g_ptr_array_add(debt->sources, partition_find(record->topic.data, record->partition));
    TELL("%s (%" PRId64 "/%" PRId64 ") is on %s [%" PRId64 "] at %" PRId64 ", for %s in %" PRId64
         " ms",
         item->key, replays, attempt, record->topic.data, record->partition, record->offset,
         target_names[item->target], delay_ms);
    return debt;
}

struct letter *letter_find(const char *name)
{
    for (guint i = 0; i < ledger.letters->len; i++) {
        struct letter *letter = ledger.letters->pdata[i];
        if (g_str_equal(letter->name, name))
            return letter;
    }
    return NULL;
}

void letter_add(struct item *item, int64_t replays, struct slice value)
{
    uint32_t crc = libdeflate_crc32(0, item->key, strlen(item->key));
    crc = libdeflate_crc32(crc, value.data, value.size);
    const char *name = keep_text("%" PRId64 "/%08" PRIx32 "/%s", replays, crc, item->id);
    TELL("%s is the dead letter %s", item->key, name);
    struct letter *letter = letter_find(name);
    if (letter) {
        letter->came_again |= letter->is_ordered;
        return;
    }
    letter = keep(sizeof *letter);
    *letter = (struct letter){ item, name, replays, slice_is(value, EDITED_VALUE) };
    g_ptr_array_add(item->letters, letter);
    g_ptr_array_add(ledger.letters, letter);
}

void ledger_note_last_copies(const struct topic *topic)
{
    bank_note_last_copies();
    for (guint i = 0; i < ledger.debts->len; i++) {
        struct debt *debt = ledger.debts->pdata[i];
        for (int p = 0; p < topic->count && debt_is_open(debt); p++)
            debt->is_last_copy |= g_ptr_array_find(debt->sources, &topic->partitions[p], NULL);
    }
}

bool ledger_has_last_copies(void)
{
    for (guint i = 0; i < ledger.debts->len; i++) {
        const struct debt *debt = ledger.debts->pdata[i];
        if (debt->is_last_copy && debt_is_open(debt))
            return true;
    }
    return bank_may_have_last_copies();
}

bool has_heard(const struct host *host, int64_t at_us)
{
    return at_us > 0 && (at_us < host->started_us ||
                         world.now_us > MAX(at_us + MS(HEARING_MS), host->hindered_until_us));
}
