/* How many of the records that wait for a dependency may be on their way. Times are the steady
 * clock's.
 *
 * Shut, it lets one through as a probe: after 1 s, doubling to every 5 s, and only when the last is
 * answered. Each success widens the window of unanswered deliveries by one, so it doubles with each
 * round trip. Each failure halves it. From half the width at which it last failed it grows by only
 * one a round trip, so that a dependency which is recovering is not overrun again and again. */
#ifndef RULES_GATE_H
#define RULES_GATE_H

#include <stdbool.h>
#include <stdint.h>

enum { GATE_WINDOW_MAX = 1000 };

struct gate {
    int window; /* 1 is shut. */
    int unanswered;
    int threshold, credit;
    bool is_failing; /* The last news was a failure. */
    int probe_gap_ms, silence_ms;
    int64_t probe_ms; /* When shut, nothing goes before this. */
    int64_t heard_ms; /* What is unanswered is forgotten silence_ms after this. */
};

/* It starts shut. */
void gate_init(struct gate *gate, int64_t now_ms);

static inline bool gate_is_shut(const struct gate *gate)
{
    return gate->window == 1;
}

/* How long until a record may go, unless a receipt comes first; 0 if one may now. */
int64_t gate_wait_ms(const struct gate *gate, int64_t now_ms);

/* A record goes; and one that was taken has not arrived. */
void gate_take(struct gate *gate, int64_t now_ms);
void gate_give_back(struct gate *gate);

/* A receipt. Returns false, having changed nothing, if no delivery was waiting for one. */
bool gate_answer(struct gate *gate, bool is_up, int64_t now_ms);

/* A record that did not come through the gate has found the dependency unavailable. */
void gate_note_failure(struct gate *gate, int64_t now_ms);

/* Lets the next record go at once. */
void gate_probe_now(struct gate *gate);

#endif
