#include "timeline.h"

static GPtrArray *heap; /* From slot 1. */
static uint64_t orders;

void timeline_begin(void)
{
    heap = keep_list();
    g_ptr_array_add(heap, NULL);
}

static bool precedes(const struct timer *a, const struct timer *b)
{
    return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static void put(struct timer *timer, guint slot)
{
    heap->pdata[slot] = timer;
    timer->slot = slot;
}

static void sift(struct timer *timer, guint slot)
{
    for (; slot > 1 && precedes(timer, heap->pdata[slot / 2]); slot /= 2)
        put(heap->pdata[slot / 2], slot);
    for (guint child; (child = 2 * slot) < heap->len; slot = child) {
        child += child + 1 < heap->len && precedes(heap->pdata[child + 1], heap->pdata[child]);
        if (!precedes(heap->pdata[child], timer))
            break;
        put(heap->pdata[child], slot);
    }
    put(timer, slot);
}

void timer_stop(struct timer *timer)
{
    if (!timer->slot)
        return;
    struct timer *last = g_ptr_array_steal_index(heap, heap->len - 1);
    if (last != timer)
        sift(last, timer->slot);
    timer->slot = 0;
}

void timer_set(struct timer *timer, int64_t delay_us)
{
    timer->at_us = world.now_us + MAX(delay_us, 0);
    timer->order = orders++;
    if (!timer->slot) {
        timer->slot = heap->len;
        g_ptr_array_add(heap, timer);
    }
    sift(timer, timer->slot);
}

void timer_hasten(struct timer *timer, int64_t delay_us)
{
    if (!timer->slot || timer->at_us > world.now_us + delay_us)
        timer_set(timer, delay_us);
}

void later(int64_t delay_us, void (*run)(void *context), void *context)
{
    struct timer *timer = keep(sizeof *timer);
    *timer = (struct timer){ run, context };
    timer_set(timer, delay_us);
}

bool timeline_step(void)
{
    if (heap->len == 1)
        return false;
    struct timer *timer = heap->pdata[1];
    struct host *host = timer->host;
    world.now_us = MAX(world.now_us, timer->at_us);
    if (host && host->frozen_until_us > world.now_us) {
        /* What was due meanwhile comes in any order. */
        timer_set(timer, host->frozen_until_us - world.now_us + between(0, 500));
        return true;
    }

    timer_stop(timer);
    world.host = host;
    timer->run(timer->context);
    world.host = NULL;
    if (host)
        host->after_turn(host);
    return true;
}

int timeline_count(const struct host *host)
{
    int count = 0;
    for (guint slot = 1; slot < heap->len; slot++)
        count += ((struct timer *)heap->pdata[slot])->host == host;
    return count;
}
