/* Faults that strike a process, its disk, its clock or its network. */
#include "disk.h"
#include "faults.h"
#include "group.h"
#include "history.h"
#include "names.h"
#include "process.h"
#include "producer.h"

/* Long enough for a takeover, or else so short that the return races it. */
static int64_t away_ms(void)
{
    return one_in(2) ? SESSION_MS + between(0, 3000) : between(0, SESSION_MS);
}

static int64_t absence(struct fault *fault)
{
    struct host *host = fault->host;
    if (fault->step == 0) {
        fault->kind->end(host);
        return 0;
    }
    if (host->engine)
        return FAULT_AGAIN;
    if (fault->step == 1) {
        if (fault->kind->meanwhile)
            fault->kind->meanwhile(host);
        return fault->kind->end == process_stop ? between(0, 3000) : away_ms();
    }
    process_start(host);
    return FAULT_OVER;
}

static void wipe(struct host *host)
{
    disk_wipe(disk_of(host));
}

static void wipe_and_kill(struct host *host)
{
    if (one_in(2))
        wipe(host);
    process_kill(host);
}

static void damage(struct host *host)
{
    disk_damage(disk_of(host));
}

static void cut_power(struct host *host)
{
    disk_cut_power(disk_of(host));
}

static void back_up(struct host *host)
{
    disk_back_up(disk_of(host));
}

static void restore(struct host *host)
{
    disk_restore(disk_of(host));
}

static int64_t back_up_while_open(struct fault *fault)
{
    back_up(fault->host);
    return FAULT_MISSED;
}

/* The first host's turn moves the time for all. */
static void pass_days(struct host *host)
{
    if (host->index > 0)
        return;
    world.now_us += MS(one_in(2) ? 2 * DAY_MS : 8 * DAY_MS);
    brokers_clean();
}

static int64_t delete_offsets(struct fault *fault)
{
    if (fault->step == 0) {
        EACH (host)
            process_stop(host);
        return 0;
    }
    EACH (host) {
        if (host->engine)
            return FAULT_AGAIN;
    }
    if (!coordinator_delete_offsets())
        return FAULT_AGAIN;
    TELL("the group's offsets are deleted");
    EACH (host) {
        if (fault->kind->meanwhile)
            fault->kind->meanwhile(host);
        process_start(host);
    }
    return FAULT_OVER;
}

/* Only the progress topic then knows what was done and released, and no node can mark its end. */
static int64_t start_afresh_forbidden(struct fault *fault)
{
    if (brokers.forbidden) {
        brokers.forbidden = NULL;
        return FAULT_OVER;
    }
    int64_t next = delete_offsets(fault);
    if (next != FAULT_OVER)
        return next;
    brokers.forbidden = PROGRESS;
    TELL("nodes may not write to %s", PROGRESS);
    return between(1000, 12000);
}

static int64_t freeze(struct fault *fault)
{
    if (fault->step > 0)
        return FAULT_OVER;
    int64_t length_ms = away_ms();
    fault->host->frozen_until_us = world.now_us + MS(length_ms);
    return length_ms + 1;
}

static int64_t fail_disk(struct fault *fault)
{
    disk_of(fault->host)->state = fault->step > 0 ? DISK_WORKS : one_in(3) ? DISK_FAILS : DISK_FULL;
    return fault->step > 0 ? FAULT_OVER : between(100, 7000);
}

static int64_t cut_off(struct fault *fault)
{
    struct host *host = fault->host;
    enum link link = fault->step > 0 ? LINK_UP : one_in(3) ? LINK_DEAF : LINK_CUT;
    int64_t only = link != LINK_UP && one_in(2) ? between(0, BROKERS - 1) : -1;
    for (int broker = 0; broker < BROKERS; broker++)
        host->links[broker] = only < 0 || only == broker ? link : LINK_UP;
    host->deaf_since_us = world.now_us;
    TELL("its links are %d %d %d (1: no replies, 2: cut)", host->links[0], host->links[1],
         host->links[2]);
    return fault->step > 0 ? FAULT_OVER : away_ms();
}

static int64_t step_clock(struct fault *fault)
{
    int64_t size_ms = one_in(3) ? 3 * SECOND_MS : one_in(2) ? 10 * MINUTE_MS : 2 * HOUR_MS;
    fault->host->clock_step_ms = fault->step > 0 ? 0 : one_in(2) ? size_ms : -size_ms;
    TELL("its clock is wrong by %" PRId64 " ms", fault->host->clock_step_ms);
    return fault->step > 0 ? FAULT_OVER : between(500, 7000);
}

static int64_t slow_down(struct fault *fault)
{
    fault->host->is_slow = fault->step == 0;
    return fault->step > 0 ? FAULT_OVER : between(2000, 12000);
}

static int64_t fail_producer(struct fault *fault)
{
    producers_fail(fault->host);
    return FAULT_OVER;
}

const struct fault_kind host_faults[] = {
    { "restart", absence, 5, PROCESS | GENTLE, 0, process_stop, back_up },
    { "restart with an empty disk", absence, 2, PROCESS | GENTLE | STORE, LOG, process_stop, wipe },
    { "restart with an old copy", absence, 2, PROCESS | GENTLE | STORE, LOG, process_stop,
      restore },
    { "kill", absence, 5, PROCESS, 0, process_kill },
    { "delete the store", absence, 3, PROCESS | STORE, LOG, wipe_and_kill, wipe },
    { "corrupt the store", absence, 2, PROCESS | STORE, LOG, process_kill, damage },
    { "stop, and corrupt the store", absence, 2, PROCESS | STORE, LOG, process_stop, damage },
    { "kill, and restore an old copy", absence, 2, PROCESS | STORE, LOG, process_kill, restore },
    { "power cut", absence, 4, PROCESS | STORE, LOG, process_kill, cut_power },
    { "copy the open store", back_up_while_open, 3, DISK | GENTLE },
    { "delete the offsets", delete_offsets, 1, ALL_PROCESSES | GENTLE },
    { "delete the offsets and all stores", delete_offsets, 1, ALL_PROCESSES | GENTLE | STORE, LOG,
      .meanwhile = wipe },
    { "start afresh, and forbid the progress topic", start_afresh_forbidden, 1,
      ALL_PROCESSES | STORE | RIGHTS, LOG | RIGHTS | CLOCK, .meanwhile = wipe },
    { "days without any node", delete_offsets, 1, ALL_PROCESSES | GENTLE, LOG,
      .meanwhile = pass_days },
    { "freeze", freeze, 4, PROCESS | HINDERS },
    { "full or failing disk", fail_disk, 3, DISK | HINDERS },
    { "cut off", cut_off, 4, NETWORK | HINDERS },
    { "step the clock", step_clock, 3, CLOCK | GENTLE },
    { "slow machine", slow_down, 2, CLOCK | HINDERS },
    { "fatal producer error", fail_producer, 3, NETWORK },
    { NULL },
};
