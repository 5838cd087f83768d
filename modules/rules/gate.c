#include "rules/gate.h"

#include <glib.h>

enum {
    PROBE_GAP_MS = 1000,
    PROBE_GAP_MAX_MS = 5000,
    /* It doubles, so that probes do not pile up before a consumer that hangs or is stopped. */
    SILENCE_MS = 20000,
    SILENCE_MAX_MS = 60000,
    THRESHOLD_MIN = 8,
};

void gate_init(struct gate *gate, int64_t now_ms)
{
    *gate = (struct gate){ .window = 1,
                           .threshold = GATE_WINDOW_MAX,
                           .probe_gap_ms = PROBE_GAP_MS,
                           .silence_ms = SILENCE_MS,
                           .probe_ms = now_ms + PROBE_GAP_MS };
}

int64_t gate_wait_ms(const struct gate *gate, int64_t now_ms)
{
    if (gate->unanswered >= gate->window)
        return MAX(gate->heard_ms + gate->silence_ms - now_ms, 0);
    return gate_is_shut(gate) ? MAX(gate->probe_ms - now_ms, 0) : 0;
}

void gate_take(struct gate *gate, int64_t now_ms)
{
    if (gate->unanswered > 0 && now_ms >= gate->heard_ms + gate->silence_ms) {
        gate->unanswered = 0;
        gate->window = 1;
        gate->silence_ms = MIN(2 * gate->silence_ms, SILENCE_MAX_MS);
    }
    if (gate->unanswered++ == 0)
        gate->heard_ms = now_ms;
    if (gate_is_shut(gate)) {
        gate->probe_gap_ms = MIN(2 * gate->probe_gap_ms, PROBE_GAP_MAX_MS);
        gate->probe_ms = now_ms + gate->probe_gap_ms;
    }
}

void gate_give_back(struct gate *gate)
{
    gate->unanswered -= gate->unanswered > 0;
}

static void narrow(struct gate *gate, int64_t now_ms)
{
    if (gate_is_shut(gate))
        return;
    gate->window /= 2;
    if (!gate->is_failing)
        gate->threshold = MAX(gate->window, THRESHOLD_MIN);
    gate->is_failing = true;
    gate->probe_ms = now_ms + PROBE_GAP_MS;
}

void gate_note_failure(struct gate *gate, int64_t now_ms)
{
    /* The outage's last wrappers can arrive after the probe that ends it. So they count only once
     * the open gate has met a failure itself. */
    if (gate->threshold < GATE_WINDOW_MAX)
        narrow(gate, now_ms);
}

bool gate_answer(struct gate *gate, bool is_up, int64_t now_ms)
{
    if (gate->unanswered == 0)
        return false;
    gate->unanswered--;
    gate->heard_ms = now_ms;
    if (!is_up) {
        narrow(gate, now_ms);
        return true;
    }

    gate->is_failing = false;
    gate->probe_gap_ms = PROBE_GAP_MS;
    gate->silence_ms = SILENCE_MS;
    if (gate->window < gate->threshold || ++gate->credit >= gate->window) {
        gate->window = MIN(gate->window + 1, GATE_WINDOW_MAX);
        gate->credit = 0;
    }
    return true;
}

void gate_probe_now(struct gate *gate)
{
    gate->unanswered = MIN(gate->unanswered, gate->window - 1);
    gate->probe_ms = 0;
}
