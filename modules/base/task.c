#include "base/task.h"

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
    *task = (struct task){ .run = run, .context = context };
    ev_idle_init(&task->soon, on_idle);
    ev_timer_init(&task->later, on_timer, 0, 0);
    task->soon.data = task->later.data = task;

    /* At a lower priority an idle watcher would starve while any other is busy. */
    ev_set_priority(&task->soon, EV_MAXPRI);
}

void task_soon(struct task *task)
{
    ev_idle_start(EV_DEFAULT, &task->soon);
}

void task_after(struct task *task, int64_t delay_ms)
{
    ev_timer_stop(EV_DEFAULT, &task->later);
    ev_now_update(EV_DEFAULT);
    ev_timer_set(&task->later, (double)delay_ms / 1000, 0);
    ev_timer_start(EV_DEFAULT, &task->later);
}

void task_stop(struct task *task)
{
    ev_idle_stop(EV_DEFAULT, &task->soon);
    ev_timer_stop(EV_DEFAULT, &task->later);
}
