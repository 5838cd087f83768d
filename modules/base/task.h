/* A function that the loop calls when asked: on its next turn, or after a delay.
 * Long work does one slice and asks again, so that everything else gets a turn in between. */
#ifndef BASE_TASK_H
#define BASE_TASK_H

#include <ev.h>
#include <stdint.h>

struct task {
    ev_idle soon;
    ev_timer later;
    void (*run)(void *context);
    void *context;
};

void task_init(struct task *task, void (*run)(void *context), void *context);

void task_soon(struct task *task);

/* Replaces an earlier task_after. Running for either reason cancels both. */
void task_after(struct task *task, int64_t delay_ms);

void task_stop(struct task *task);

#endif
