#include "faults.h"

#include "history.h"
#include "ledger.h"
#include "mistakes.h"
#include "timeline.h"

enum { AGAIN_MS = 50, RECOVERY_MS = 3000, FAVOURED_WEIGHT = 200 };

#define WHILE_IT_LASTS (INT64_MAX / 2)

static GPtrArray *active, *kinds;
static int64_t ends_us, gap_ms;

static void note_hindrances(void)
{
    EACH (host) {
        if (host->hindered_until_us == WHILE_IT_LASTS)
            host->hindered_until_us = world.now_us + MS(RECOVERY_MS);
        for (guint i = 0; i < active->len; i++) {
            const struct fault *fault = active->pdata[i];
            if ((fault->kind->tags & HINDERS) && (!fault->host || fault->host == host))
                host->hindered_until_us = WHILE_IT_LASTS;
        }
    }
}

static void advance(void *context)
{
    struct fault *fault = context;
    int64_t result = fault->kind->step(fault);
    if (result == FAULT_OVER || result == FAULT_MISSED) {
        TELL("fault %s: %s %s", result == FAULT_OVER ? "over" : "called off", fault->kind->name,
             fault->host ? fault->host->name : "");
        history.faults += result == FAULT_OVER;
        g_ptr_array_remove(active, fault);
        note_hindrances();
        return;
    }
    fault->step += result != FAULT_AGAIN;
    later(MS(result == FAULT_AGAIN ? AGAIN_MS : result), advance, fault);
}

static bool clash(const struct fault *a, const struct fault *b)
{
    unsigned ours = a->kind->tags, theirs = b->kind->tags;
    return (a->kind->avoids & theirs) || (a->host == b->host && (ours & theirs & ONE_HOST)) ||
           ((ours & ALL_PROCESSES) && (theirs & (PROCESS | ALL_PROCESSES)));
}

static bool may_strike(const struct fault *fault)
{
    for (guint i = 0; i < active->len; i++) {
        if (clash(fault, active->pdata[i]) || clash(active->pdata[i], fault))
            return false;
    }
    return !(fault->kind->tags & STORE) || !ledger_has_last_copies();
}

static void strike(void *context)
{
    if (world.now_us >= ends_us)
        return;
    later(MS(between(0, one_in(3) ? 300 : gap_ms)), strike, NULL);
    for (int tries = 0; tries < 3; tries++) {
        struct fault fault = { kinds->pdata[between(0, kinds->len - 1)], .began_us = world.now_us };
        if (fault.kind->tags & ONE_HOST)
            fault.host = &world.hosts[between(0, world.host_count - 1)];
        if (!may_strike(&fault))
            continue;
        TELL("fault: %s %s", fault.kind->name, fault.host ? fault.host->name : "");
        g_ptr_array_add(active, memcpy(keep(sizeof fault), &fault, sizeof fault));
        note_hindrances();
        advance(active->pdata[active->len - 1]);
        return;
    }
}

/* A history that lacks some kinds has more of the others, and more of them together. */
static void add_kinds(const struct fault_kind *kind, int64_t left_out_percent)
{
    for (; kind->name; kind++) {
        int weight = mistake && g_strcmp0(mistake->fault, kind->name) == 0 ? FAVOURED_WEIGHT
                     : between(1, 100) > left_out_percent                  ? kind->weight
                                                                           : 0;
        for (int i = 0; i < weight && (!world.is_gentle || (kind->tags & GENTLE)); i++)
            g_ptr_array_add(kinds, (void *)kind);
    }
}

void faults_begin(int64_t until_us)
{
    active = keep_list();
    kinds = keep_list();
    ends_us = until_us;
    gap_ms = one_in(2) ? 2000 : 5000;
    int64_t left_out_percent = one_in(3) ? 0 : between(30, 80);
    while (kinds->len == 0) {
        add_kinds(host_faults, left_out_percent);
        add_kinds(kafka_faults, left_out_percent);
    }
    later(MS(between(0, 3000)), strike, NULL);
}

bool faults_are_over(void)
{
    return world.now_us >= ends_us && active->len == 0;
}
