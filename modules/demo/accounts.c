#include "demo/accounts.h"

#include <inttypes.h>

#include "demo/consumers.h"

static const char *const events[] = { "open", "credit", "debit", "close" };

enum {
    EVENT_COUNT = G_N_ELEMENTS(events),
    ALL_EVENTS = (1 << EVENT_COUNT) - 1,
    FIRST_ACCOUNT = 101,
    REMEMBERED = 512,
    RETRY_MS = 1300, /* Long enough for two later events to overtake. */
    LINGER_MS = 5000,
    GIVE_UP_MS = 30000, /* Someone may have cancelled an event. */
};

struct timeline {
    unsigned failed, saved; /* A bit for each event. */
    bool is_disordered;
    size_t count;
    struct {
        int event;
        bool is_saved;
    } calls[2 * EVENT_COUNT]; /* Each event's first failure, and its success. */
};

struct account {
    int64_t number;
    int64_t called_ms;
    struct timeline timelines[2]; /* Without order, and with. */
};

struct bookkeeper {
    struct accounts *accounts;
    bool is_ordered;
    int64_t closed, disordered;
};

struct accounts {
    struct demo *demo;
    struct bookkeeper bookkeepers[2];
    struct account latest[REMEMBERED];
    int64_t shown, last_failed; /* Numbers, or 0. */
};

static char *name_of(int64_t number)
{
    return g_strdup_printf("account-%" PRId64, number);
}

static enum department group_of(const struct bookkeeper *bookkeeper)
{
    return bookkeeper->is_ordered ? GROUP_LEDGER : GROUP_STATEMENTS;
}

void accounts_make_event(int64_t n, char **key, char **value)
{
    int64_t number = FIRST_ACCOUNT + n / EVENT_COUNT;
    *key = name_of(number);
    json_auto_t *event = json_pack("{s:I, s:i, s:s}", "account", (json_int_t)number, "sequence",
                                   (int)(n % EVENT_COUNT) + 1, "event", events[n % EVENT_COUNT]);
    *value = json_dumps(event, JSON_COMPACT);
}

static void note_call(struct bookkeeper *bookkeeper, int64_t number, int event, bool is_saved)
{
    struct accounts *accounts = bookkeeper->accounts;
    struct account *account = &accounts->latest[number % REMEMBERED];
    if (account->number < number)
        *account = (struct account){ .number = number };
    struct timeline *timeline = &account->timelines[bookkeeper->is_ordered];
    unsigned *seen = is_saved ? &timeline->saved : &timeline->failed;
    unsigned bit = 1U << event;
    if (account->number != number || *seen & bit)
        return;

    account->called_ms = clock_steady_ms();
    timeline->calls[timeline->count].event = event;
    timeline->calls[timeline->count++].is_saved = is_saved;
    timeline->is_disordered |= is_saved && timeline->saved != bit - 1;
    *seen |= bit;
    if (!is_saved) {
        accounts->last_failed = MAX(accounts->last_failed, number);
    } else if (timeline->saved == ALL_EVENTS) {
        bookkeeper->closed++;
        bookkeeper->disordered += timeline->is_disordered;
    }
}

static int book(retryd_record *record, void *context)
{
    struct bookkeeper *bookkeeper = context;
    const struct trouble *trouble = &bookkeeper->accounts->demo->trouble;
    const rd_kafka_message_t *message = retryd_record_message(record);
    json_auto_t *value =
        json_loadb(message->payload ? message->payload : "", message->len, 0, NULL);
    int64_t number = json_integer_value(json_object_get(value, "account"));
    int64_t sequence = json_integer_value(json_object_get(value, "sequence"));
    if (number < FIRST_ACCOUNT || number > INT32_MAX || sequence < 1 || sequence > EVENT_COUNT)
        return retryd_fail_permanently(record, "DeserializationError",
                                       "this is no account's event");

    int event = (int)sequence - 1;
    double luck = shop_luck((number - FIRST_ACCOUNT) * EVENT_COUNT + event);
    bool is_unlucky = retryd_record_attempt(record) == 0 && luck < trouble->failure_percent / 100.0;
    note_call(bookkeeper, number, event, !trouble->is_database_down && !is_unlucky);
    if (trouble->is_database_down)
        return retryd_fail_unavailable(record, SHOP_DATABASE, SHOP_DOWN_TYPE, SHOP_DOWN_MESSAGE);
    return is_unlucky ? retryd_fail(record, "LockTimeout", "the account's row is locked") : 0;
}

int accounts_open(struct demo *demo, struct error *err)
{
    struct accounts *accounts = demo->accounts = g_new0(struct accounts, 1);
    accounts->demo = demo;
    for (size_t i = 0; i < G_N_ELEMENTS(accounts->bookkeepers); i++) {
        struct bookkeeper *bookkeeper = &accounts->bookkeepers[i];
        *bookkeeper = (struct bookkeeper){ accounts, .is_ordered = i > 0 };
        retryd_config *config = consumers_config(demo, group_of(bookkeeper));
        retryd_config_set_delays(config, (const int64_t[]){ RETRY_MS }, 1);
        retryd_config_set_ordered(config, bookkeeper->is_ordered);
        if (consumers_add(demo, group_of(bookkeeper), config, book, bookkeeper, err) != 0)
            return -1;
    }
    return 0;
}

static bool is_worth_staying(const struct accounts *accounts)
{
    const struct account *account = &accounts->latest[accounts->shown % REMEMBERED];
    if (accounts->shown == 0 || account->number != accounts->shown)
        return false;
    int64_t idle_ms = clock_steady_ms() - account->called_ms;
    if ((account->timelines[0].saved & account->timelines[1].saved) == ALL_EVENTS)
        return idle_ms < LINGER_MS;
    return accounts->demo->trouble.is_database_down || idle_ms < GIVE_UP_MS;
}

static json_t *show_timeline(const struct bookkeeper *bookkeeper, const struct timeline *timeline)
{
    json_t *calls = json_array();
    for (size_t i = 0; i < timeline->count; i++)
        json_array_append_new(calls,
                              json_pack("{s:i, s:s, s:b}", "sequence", timeline->calls[i].event + 1,
                                        "event", events[timeline->calls[i].event], "saved",
                                        timeline->calls[i].is_saved));
    return json_pack("{s:s, s:b, s:o, s:I, s:I}", "group",
                     bookkeeper->accounts->demo->groups[group_of(bookkeeper)], "ordered",
                     bookkeeper->is_ordered, "calls", calls, "accounts",
                     (json_int_t)bookkeeper->closed, "disordered",
                     (json_int_t)bookkeeper->disordered);
}

json_t *accounts_show(struct accounts *accounts)
{
    static const struct account none;
    if (!is_worth_staying(accounts))
        accounts->shown = accounts->last_failed;
    const struct account *account = &accounts->latest[accounts->shown % REMEMBERED];
    if (account->number != accounts->shown)
        account = &none;
    g_autofree char *key = account->number ? name_of(account->number) : NULL;
    return json_pack("{s:s?, s:[o, o]}", "key", key, "timelines",
                     show_timeline(&accounts->bookkeepers[0], &account->timelines[0]),
                     show_timeline(&accounts->bookkeepers[1], &account->timelines[1]));
}
