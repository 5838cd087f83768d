#include "operators.h"

#include "engine.h"
#include "history.h"
#include "ledger.h"
#include "process.h"
#include "timeline.h"

static const char *const verbs[] = { "pause",  "resume",  "cancel", "release",
                                     "replay", "discard", "edit" };

struct errand {
    struct order order;
    struct host *host;
    struct item *item;
    struct pause *pause, pause_before;
    int64_t given_us;
};

static int64_t ends_us;

static bool any_cancel(const struct item *item)
{
    for (guint i = 0; i < item->debts->len; i++) {
        if (((struct debt *)item->debts->pdata[i])->cancelled_us)
            return true;
    }
    return false;
}

static bool any_edit(const struct item *item)
{
    for (guint i = 0; i < item->letters->len; i++) {
        if (((struct letter *)item->letters->pdata[i])->edited_us)
            return true;
    }
    return false;
}

/* A command that reports success has done what it says. */
static void on_success(const struct order *order)
{
    const struct errand *errand = (const struct errand *)order;
    const struct item *item = errand->item;
    if (errand->host->is_dead || !order->subject)
        return;
    TELL("says that it did %s %s", verbs[order->kind], order->subject);
    if (order->kind == ORDER_RELEASE && item->debts->len == 1)
        ((struct debt *)item->debts->pdata[0])->released_us = errand->given_us;
    if ((order->kind == ORDER_PAUSE && errand->pause->sets == errand->pause_before.sets) ||
        (order->kind == ORDER_RESUME && errand->pause->lifts == errand->pause_before.lifts) ||
        (order->kind == ORDER_CANCEL && !any_cancel(item)) ||
        (order->kind == ORDER_EDIT && !any_edit(item)))
        blame("decision ignored", "the order to %s %s succeeds, but Kafka does not have it",
              verbs[order->kind], order->subject);
}

static void permit(struct item *item, enum order_kind kind)
{
    item->may_be_cancelled |= kind == ORDER_CANCEL;
    item->may_be_released |= kind == ORDER_RELEASE;
    item->may_be_edited |= kind == ORDER_EDIT;
    for (guint i = 0; i < item->letters->len; i++) {
        struct letter *letter = item->letters->pdata[i];
        letter->is_ordered |= kind == ORDER_REPLAY || kind == ORDER_DISCARD;
        letter->may_be_discarded |= kind == ORDER_DISCARD;
        letter->may_be_replayed |= kind == ORDER_REPLAY;
    }
}

static void hand_in(void *context)
{
    struct errand *errand = context;
    enum order_kind kind = errand->order.kind;
    TELL("is told to %s %s", verbs[kind], errand->order.subject ? errand->order.subject : "all");
    history.orders++;
    errand->given_us = world.now_us;
    if (errand->pause) {
        *(kind == ORDER_PAUSE ? &errand->pause->may_be_set : &errand->pause->may_be_lifted) = true;
        errand->pause_before = *errand->pause;
    } else if (errand->item) {
        permit(errand->item, kind);
    } else {
        for (guint i = 0; i < ledger.items->len; i++)
            permit(ledger.items->pdata[i], kind);
    }
    engine_order(errand->host->engine, &errand->order);
}

static void visit(void *context)
{
    process_call(((struct errand *)context)->host, hand_in, context);
}

static struct errand *plan(int64_t delay_ms, struct host *host, enum order_kind kind,
                           struct item *item)
{
    struct errand *errand = keep(sizeof *errand);
    *errand =
        (struct errand){ { kind, item ? item->key : NULL, EDITED_VALUE, on_success }, host, item };
    later(MS(delay_ms), visit, errand);
    return errand;
}

static struct host *any_host(void)
{
    return &world.hosts[between(0, world.host_count - 1)];
}

static void plan_pause(int64_t delay_ms, enum order_kind kind, enum target target)
{
    struct errand *errand = plan(delay_ms, any_host(), kind, NULL);
    errand->order.subject = target_names[target];
    errand->pause = &ledger.pauses[target];
}

static void act_on_waiting(void)
{
    for (int tries = 0; tries < 20 && ledger.debts->len > 0; tries++) {
        const struct debt *debt = ledger.debts->pdata[between(0, ledger.debts->len - 1)];
        if (!debt_is_open(debt) || debt->item->is_malformed)
            continue;
        enum order_kind kind = one_in(2) ? ORDER_CANCEL : ORDER_RELEASE;
        int64_t until_due_ms = debt->due_ms - wall_ms();
        bool races = until_due_ms > 0 && until_due_ms < 1000;
        plan(races ? MAX(until_due_ms + between(-60, 5), 0) : 0, any_host(), kind, debt->item);
        return;
    }
}

static void act_on_dead_letter(void)
{
    if (ledger.letters->len == 0)
        return;
    const struct letter *letter = ledger.letters->pdata[between(0, ledger.letters->len - 1)];
    for (int64_t left = between(1, 3); left > 0; left--) {
        enum order_kind kind = letter->item->is_malformed || one_in(4) ? ORDER_DISCARD
                               : one_in(3)                             ? ORDER_EDIT
                                                                       : ORDER_REPLAY;
        plan(between(0, one_in(2) ? 30 : 3000), any_host(), kind, letter->item);
    }
}

static void act(void *context)
{
    if (world.now_us + MS(3000) >= ends_us)
        return;
    later(MS(between(1, 3000)), act, NULL);
    if (one_in(5)) {
        enum target target = (enum target)between(WIDE, DOOMED);
        plan_pause(0, ORDER_PAUSE, target);
        plan_pause(MIN(between(0, 15000), (ends_us - world.now_us) / 1000), ORDER_RESUME, target);
    } else if (one_in(2)) {
        act_on_waiting();
    } else {
        act_on_dead_letter();
    }
}

void operators_begin(int64_t until_us)
{
    ends_us = until_us;
    later(MS(between(1, 3000)), act, NULL);
}

void operators_resume_all(void)
{
    for (enum target target = WIDE; target < TARGETS; target++) {
        if (ledger.pauses[target].since_us)
            plan_pause(0, ORDER_RESUME, target);
    }
}

void operators_release_all(void)
{
    EACH (host)
        plan(0, host, ORDER_RELEASE, NULL);
}
