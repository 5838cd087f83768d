/* io/loop.h on the timeline. */
#include "io/loop.h"

#include "timeline.h"

struct watchers {
    struct timer timer;
    bool is_soon;
};

G_STATIC_ASSERT(sizeof(struct watchers) <= sizeof((struct task *)NULL)->watchers);

static struct watchers *watchers_of(struct task *task)
{
    return (struct watchers *)(void *)task->watchers;
}

static void fire(void *context)
{
    struct task *task = context;
    watchers_of(task)->is_soon = false;
    task->run(task->context);
}

void task_init(struct task *task, void (*run)(void *context), void *context)
{
    *task = (struct task){ .run = run, .context = context };
    watchers_of(task)->timer = (struct timer){ fire, task, world.host };
}

void task_soon(struct task *task)
{
    struct watchers *watchers = watchers_of(task);
    watchers->is_soon = true;
    timer_hasten(&watchers->timer, between(10, world.host->is_slow ? MS(1500) : 100));
}

void task_after(struct task *task, int64_t delay_ms)
{
    struct watchers *watchers = watchers_of(task);
    if (!watchers->is_soon)
        timer_set(&watchers->timer, MS(CLAMP(delay_ms, 0, 1000 * DAY_MS)) + between(10, 1000));
}

void task_stop(struct task *task)
{
    watchers_of(task)->is_soon = false;
    timer_stop(&watchers_of(task)->timer);
}

void loop_break(void)
{
    world.host->has_broken = true;
}

int64_t loop_longest_stall_us(void)
{
    return 0;
}

int64_t clock_steady_us(void)
{
    world.now_us += world.tick_us;
    return world.host->boot_us + world.now_us;
}

int64_t clock_system_ms(void)
{
    return wall_ms() + world.host->clock_step_ms;
}

int64_t random_id(void)
{
    return between(INT64_C(1) << 32, (INT64_C(1) << 52) - 1);
}
