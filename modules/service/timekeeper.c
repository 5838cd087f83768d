#include "service/timekeeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "core/decision.h"
#include "kafka/producer.h"

struct timekeeper {
    struct receipt receipt;
    struct service *service;
    bool is_asking;
    int64_t asked_ms, logged_ms;
};

/* How far a clock that now shows `now_ms` is from one that gave `stamp_ms` within `span_ms`. */
static int64_t distance_ms(int64_t now_ms, int64_t stamp_ms, int64_t span_ms)
{
    return MAX(MAX(stamp_ms - now_ms, now_ms - span_ms - stamp_ms), 0);
}

static void on_receipt(struct receipt *receipt)
{
    struct timekeeper *timekeeper = (struct timekeeper *)receipt;
    timekeeper->is_asking = false;
    int64_t step_ms = clock_step_ms(), now_ms = clock_wall_ms();
    if (receipt->result == SEND_FAILED || step_ms == 0)
        return;

    /* A state topic that is missing, or has no LogAppendTime, leaves only the system's word. */
    int64_t stamp_ms = receipt->result == SEND_DONE ? receipt->append_time_ms : ABSENT;
    int64_t span_ms = clock_steady_ms() - timekeeper->asked_ms;
    if (stamp_ms == ABSENT ||
        distance_ms(now_ms + step_ms, stamp_ms, span_ms) < distance_ms(now_ms, stamp_ms, span_ms)) {
        log_info("following the system's clock, which has stepped by %+.1f s",
                 (double)step_ms / 1000);
        clock_follow_step();
    } else if (log_is_due(&timekeeper->logged_ms)) {
        log_warn("the system's clock has stepped by %+.1f s and the broker's has not, so retryd "
                 "keeps to the time before; mend the clock before a restart",
                 (double)step_ms / 1000);
    }
}

void timekeeper_sweep(struct timekeeper *timekeeper)
{
    if (timekeeper->is_asking || clock_step_ms() == 0)
        return;

    /* No topic can have this name, so lifting its pause changes nothing. */
    g_autofree char *key = decision_key(DECISION_PAUSE, ".");
    struct record record = RECORD_INIT;
    record.topic = slice_of(timekeeper->service->config->state_topic);
    record.key = slice_of(key);
    timekeeper->is_asking = true;
    timekeeper->asked_ms = clock_steady_ms();
    producer_send(timekeeper->service->producer, &record, false, &timekeeper->receipt);
}

struct timekeeper *timekeeper_new(struct service *service)
{
    struct timekeeper *timekeeper = g_new0(struct timekeeper, 1);
    timekeeper->receipt.done = on_receipt;
    timekeeper->service = service;
    return timekeeper;
}

void timekeeper_free(struct timekeeper *timekeeper)
{
    g_free(timekeeper);
}
