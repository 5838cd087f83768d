/* io/loop.h on libev's default loop. */
#include "io/loop.h"

#include <ev.h>

struct watchers {
    ev_idle soon;
    ev_timer later;
};

G_STATIC_ASSERT(sizeof(struct watchers) <= sizeof((struct task *)NULL)->watchers);

static struct {
    ev_check woke;
    ev_prepare sleeps;
    int64_t woke_us, longest_us;
} turns;

static void on_wake(struct ev_loop *loop, ev_check *watcher, int events)
{
    turns.woke_us = clock_steady_us();
}

static void on_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    if (turns.woke_us > 0)
        turns.longest_us = MAX(turns.longest_us, clock_steady_us() - turns.woke_us);
}

static void time_turns(void)
{
    ev_check_init(&turns.woke, on_wake);
    ev_prepare_init(&turns.sleeps, on_sleep);
    ev_set_priority(&turns.woke, EV_MAXPRI);
    ev_check_start(EV_DEFAULT, &turns.woke);
    ev_prepare_start(EV_DEFAULT, &turns.sleeps);

    /* They must not keep a loop running that has nothing else to wait for. */
    ev_unref(EV_DEFAULT);
    ev_unref(EV_DEFAULT);
}

int64_t loop_longest_stall_us(void)
{
    return turns.longest_us;
}

void loop_break(void)
{
    turns.woke_us = 0;
    ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static struct watchers *watchers_of(struct task *task)
{
    return (struct watchers *)(void *)task->watchers;
}

static void fire(struct task *task)
{
    task_stop(task);
    task->run(task->context);
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    fire(watcher->data);
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    fire(watcher->data);
}

void task_init(struct task *task, void (*run)(void *context), void *context)
{
    if (!ev_is_active(&turns.woke))
        time_turns();
    *task = (struct task){ .run = run, .context = context };
    struct watchers *watchers = watchers_of(task);
    ev_idle_init(&watchers->soon, on_idle);
    ev_timer_init(&watchers->later, on_timer, 0, 0);
    watchers->soon.data = watchers->later.data = task;

    /* At a lower priority an idle watcher would starve while any other is busy. */
    ev_set_priority(&watchers->soon, EV_MAXPRI);
}

void task_soon(struct task *task)
{
    ev_idle_start(EV_DEFAULT, &watchers_of(task)->soon);
}

void task_after(struct task *task, int64_t delay_ms)
{
    ev_timer *later = &watchers_of(task)->later;
    ev_timer_stop(EV_DEFAULT, later);
    ev_now_update(EV_DEFAULT);
    ev_timer_set(later, (double)delay_ms / 1000, 0);
    ev_timer_start(EV_DEFAULT, later);
}

void task_stop(struct task *task)
{
    ev_idle_stop(EV_DEFAULT, &watchers_of(task)->soon);
    ev_timer_stop(EV_DEFAULT, &watchers_of(task)->later);
}

int64_t clock_steady_us(void)
{
    return g_get_monotonic_time();
}

int64_t clock_system_ms(void)
{
    return g_get_real_time() / 1000;
}

int64_t random_id(void)
{
    return (int64_t)g_random_int_range(1, 1 << 20) << 32 | g_random_int();
}
