/* All that happens, in order of time. */
#ifndef SIM_TIMELINE_H
#define SIM_TIMELINE_H

#include "world.h"

struct timer {
    void (*run)(void *context);
    void *context;
    struct host *host; /* It runs as that host's process, and waits while that is frozen. */
    int64_t at_us;
    uint64_t order;
    guint slot; /* 0 unless it is set. */
};

void timeline_begin(void);

/* Runs the next timer. Returns false if none is set. */
bool timeline_step(void);

/* How many of a host's timers are set. */
int timeline_count(const struct host *host);

void timer_set(struct timer *timer, int64_t delay_us);

/* The same, unless it is set for sooner. */
void timer_hasten(struct timer *timer, int64_t delay_us);
void timer_stop(struct timer *timer);

/* Runs something of the world's own, once. */
void later(int64_t delay_us, void (*run)(void *context), void *context);

#endif
