#include "cluster/clock_guard.h"

#include "base/log.h"
#include "io/loop.h"
#include "wire/decision.h"

/* Clocks that are closer than AGREE_MS agree. An answer that takes longer cannot show that, so the
 * broker is asked a few times. */
enum { AGREE_MS = 250, ASKS_MAX = 3, ASK_AGAIN_MS = 500 };

/* A clock that runs fast makes no step. */
enum { DRIFT_CHECK_MS = 600000 };

struct clock_guard {
    struct pending_send send;
    const struct config *config;
    struct producer *producer;
    void (*on_set)(void *context);
    void *context;
    int64_t offset_ms; /* The time in use, less the steady clock's. */
    bool is_set, is_asking;
    int asks;
    int64_t asked_ms, logged_ms, refusal_logged_ms;
    struct task ask;
};

/* For a time that has been read already. The two clocks tick at different moments, so this rounds
 * down: otherwise the time in use could be a millisecond ahead. */
static int64_t offset_of(int64_t time_ms)
{
    return time_ms - (clock_steady_us() + 999) / 1000;
}

static bool follows_system(const struct clock_guard *guard, int64_t system_ms)
{
    return ABS(system_ms - clock_steady_ms() - guard->offset_ms) < AGREE_MS;
}

int64_t clock_guard_now_ms(const struct clock_guard *guard)
{
    int64_t system_ms = clock_system_ms();
    return follows_system(guard, system_ms) ? system_ms : clock_steady_ms() + guard->offset_ms;
}

/* The broker's clock showed `stamp_ms` at some moment of the last `span_ms`. */
static void set_by(struct clock_guard *guard, int64_t stamp_ms, int64_t span_ms)
{
    /* A state topic without LogAppendTime leaves only the system's word. */
    int64_t system_ms = clock_system_ms();
    if (stamp_ms == ABSENT ||
        (system_ms > stamp_ms - AGREE_MS && system_ms < stamp_ms + MAX(span_ms, AGREE_MS))) {
        if (!follows_system(guard, system_ms))
            log_info("following the system's clock, which has stepped by %+.1f s",
                     (double)(offset_of(system_ms) - guard->offset_ms) / 1000);
        guard->offset_ms = offset_of(system_ms);
        return;
    }

    /* The stamp is never ahead of the broker, so the time in use moves only if it has to. */
    int64_t now_ms = clock_steady_ms() + guard->offset_ms;
    if (now_ms < stamp_ms || now_ms > stamp_ms + span_ms)
        guard->offset_ms = offset_of(stamp_ms);
    if (log_is_due(&guard->logged_ms))
        log_warn("the system's clock differs from the broker's by %+.1f s, so retryd keeps to the "
                 "broker's; mend the clock",
                 (double)(system_ms - stamp_ms) / 1000);
}

static void on_sent(struct pending_send *send)
{
    struct clock_guard *guard = (struct clock_guard *)send;
    int64_t span_ms = clock_steady_ms() - guard->asked_ms;
    int64_t stamp_ms = send->result == SEND_DONE ? send->append_time_ms : ABSENT;
    /* librdkafka's mock broker, on which the demo runs, stamps everything 1234. */
    if (stamp_ms < DAY_MS)
        stamp_ms = ABSENT;
    if (send->result != SEND_DONE) {
        if (send->result != SEND_FAILED && log_is_due(&guard->refusal_logged_ms))
            log_warn("cannot write to %s to learn the broker's time: %s; trying again",
                     guard->config->state_topic, send->problem);
        task_after(&guard->ask, ASK_AGAIN_MS);
        return;
    }
    if (stamp_ms != ABSENT && span_ms > AGREE_MS && ++guard->asks < ASKS_MAX) {
        task_soon(&guard->ask);
        return;
    }

    guard->is_asking = false;
    guard->asks = 0;
    set_by(guard, stamp_ms, span_ms);
    if (!guard->is_set) {
        guard->is_set = true;
        guard->on_set(guard->context);
    }
}

static void ask(void *context)
{
    struct clock_guard *guard = context;

    /* No topic can have this name, so lifting its pause changes nothing. */
    g_autofree char *key = decision_key(DECISION_PAUSE, ".");
    struct record record = RECORD_INIT;
    record.topic = slice_of(guard->config->state_topic);
    record.key = slice_of(key);
    guard->is_asking = true;
    guard->asked_ms = clock_steady_ms();
    producer_send(guard->producer, &record, false, &guard->send);
}

void clock_guard_start(struct clock_guard *guard)
{
    ask(guard);
}

void clock_guard_sweep(struct clock_guard *guard)
{
    bool is_stale = clock_steady_ms() - guard->asked_ms > DRIFT_CHECK_MS;
    if (guard->is_set && !guard->is_asking &&
        (is_stale || !follows_system(guard, clock_system_ms())))
        ask(guard);
}

struct clock_guard *clock_guard_new(const struct config *config, struct producer *producer,
                                    void (*on_set)(void *context), void *context)
{
    struct clock_guard *guard = g_new(struct clock_guard, 1);
    *guard = (struct clock_guard){ { .done = on_sent },         config, producer, on_set, context,
                                   offset_of(clock_system_ms()) };
    task_init(&guard->ask, ask, guard);
    return guard;
}

void clock_guard_free(struct clock_guard *guard)
{
    if (guard)
        task_stop(&guard->ask);
    g_free(guard);
}
