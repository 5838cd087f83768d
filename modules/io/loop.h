/* The loop, the clocks and chance. */
#ifndef IO_LOOP_H
#define IO_LOOP_H

#include <stddef.h>

#include "base/clock.h"

/* A function that the loop calls when asked: on its next turn, or after a delay.
 * Long work does one slice and asks again, so that everything else gets a turn in between. */
struct task {
    void (*run)(void *context);
    void *context;
    _Alignas(max_align_t) char watchers[96]; /* The loop's own. */
};

void task_init(struct task *task, void (*run)(void *context), void *context);

void task_soon(struct task *task);

/* Replaces an earlier task_after. Running for either reason cancels both. */
void task_after(struct task *task, int64_t delay_ms);

/* Call it before the task's memory goes. */
void task_stop(struct task *task);

/* Ends the loop after this turn. */
void loop_break(void);

/* The longest turn so far, from waking to going back to sleep. */
int64_t loop_longest_stall_us(void);

/* For timeouts and pacing. It never steps, and is never 0. */
int64_t clock_steady_us(void);

static inline int64_t clock_steady_ms(void)
{
    return clock_steady_us() / 1000;
}

/* The machine's wall clock, which may be wrong. Due times go by cluster/clock_guard.h. */
int64_t clock_system_ms(void);

/* 52 bits, which every JSON reader keeps exact, and never 0. */
int64_t random_id(void);

#endif
