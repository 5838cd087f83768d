#include "run.h"

#include "bank_consumer.h"
#include "check.h"
#include "consumer.h"
#include "disk.h"
#include "faults.h"
#include "operators.h"
#include "process.h"
#include "producer.h"
#include "traffic.h"

enum { STEPS_MAX = 3000000, LOOK_MS = 1000, SETTLE_MS = 90000, STOP_MS = 15000 };

/* A key waits 30 s for each receipt that is lost. */
enum { BANK_EVERY = 8, BANK_SETTLE_MS = 600000 };

static int64_t steps;

static bool is_sound(void)
{
    return !*history.rule;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void pass(int64_t length_ms)
{
    bool *is_over = keep(sizeof *is_over);
    later(MS(length_ms), set_flag, is_over);
    while (is_sound() && !*is_over && timeline_step()) {
        if (++steps == STEPS_MAX)
            blame("spinning", "the loops have turned %d times", STEPS_MAX);
    }
    check_lateness();
}

/* Lets time pass until `find_problem` finds none, which must be soon. */
static void await(const char *rule, char *(*find_problem)(void), int64_t limit_ms)
{
    int64_t deadline_us = world.now_us + MS(limit_ms);
    while (is_sound()) {
        g_autofree char *problem = find_problem();
        if (!problem)
            return;
        if (world.now_us > deadline_us)
            blame(rule, "%s", problem);
        pass(LOOK_MS);
    }
}

static char *find_debt(bool includes_long_delays)
{
    operators_resume_all();
    for (guint i = 0; i < ledger.debts->len; i++) {
        const struct debt *debt = ledger.debts->pdata[i];
        bool is_long = debt->due_ms - wall_ms() > LONG_DELAY_MS / 2 && !debt_is_released(debt);
        if (debt_is_open(debt) && (includes_long_delays || !is_long))
            return g_strdup_printf("%s (%" PRId64 "/%" PRId64 ")%s never comes", debt->item->key,
                                   debt->replays, debt->attempt,
                                   debt_is_released(debt) ? ", which was released," : "");
    }
    return NULL;
}

static char *find_due_debt(void)
{
    return find_debt(false);
}

static char *find_any_debt(void)
{
    char *problem = find_debt(true);
    if (problem)
        operators_release_all();
    return problem;
}

/* A store may have a copy of what another has delivered, and only a release ends its wait. */
static char *find_disagreement(void)
{
    char *problem = find_debt(true);
    if (!problem)
        problem = producers_are_idle() ? check_views() : g_strdup("the nodes go on writing");
    if (problem && !world.is_gentle)
        operators_release_all();
    return problem;
}

static char *find_process(void)
{
    EACH (host) {
        if (host->engine)
            return g_strdup_printf("%s does not stop", host->name);
    }
    return NULL;
}

static void begin(uint64_t seed)
{
    steps = 0;
    world_begin(seed);
    TELL("seed %" PRIu64 ": %d nodes%s%s", seed, world.host_count,
         world.is_gentle ? ", clean stops only" : "",
         world.has_small_stores ? ", small stores" : "");
    timeline_begin();
    disks_begin();
    vfs_install();
    brokers_begin();
    group_begin();
    consumers_begin();
    producers_begin();
    ledger_begin();
    processes_begin();
    brokers.on_change = consumers_wake;
    brokers.on_sent = check_sent;
    brokers.on_written = check_written;

    int64_t until_us = MS(between(12000, 30000));
    traffic_begin(until_us);
    bank_begin(seed % BANK_EVERY == 0 ? until_us : 0);
    if (seed % BANK_EVERY == 0)
        bank_consumer_begin(until_us);
    operators_begin(until_us);
    faults_begin(until_us);
    EACH (host)
        process_start(host);
}

void run_history(uint64_t seed, bool is_told)
{
    history = (struct history){ is_told };
    begin(seed);
    while (is_sound() && !faults_are_over())
        pass(LOOK_MS);

    TELL("the faults are over");
    await("lost", find_due_debt, SETTLE_MS);
    await("lost", find_any_debt, SETTLE_MS);
    await("lost", bank_find_unfinished, BANK_SETTLE_MS);
    await("disagreement", find_disagreement, seed % BANK_EVERY == 0 ? BANK_SETTLE_MS : SETTLE_MS);
    EACH (host) {
        if (is_sound())
            process_stop(host);
    }
    await("failed", find_process, STOP_MS);

    history.is_told = false;
    EACH (host)
        process_discard(host);
    disks_end();
    world_end();
}
