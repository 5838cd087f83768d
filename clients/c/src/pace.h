/* How fast a consumer takes new records while its handler says that nothing can succeed.
 * clients/README.md has the rules. No I/O: times are the caller's, on the monotonic clock. */
#ifndef RETRYD_PACE_H
#define RETRYD_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* A success takes 1 off, so strain grows when over a fifth of the calls fail. */
enum { RETRYD_FAILURE_STRAIN = 4 };

/* All zero is a pace with no limit. */
struct retryd_pace {
    int halvings; /* How many steps it is below the one that has no limit. */
    bool is_rising;
    int64_t rising_since_ms;
    int strain;
    int64_t last_call_ms; /* The caller sets it as it starts one for a record of a source topic. */
};

int64_t retryd_pace_wait_ms(const struct retryd_pace *pace, int64_t now_ms);

/* Several calls have just failed. Records of the source are then set aside as they come, so
 * that a probe is not stuck behind them while each call hangs. */
static inline bool retryd_pace_is_wary(const struct retryd_pace *pace)
{
    return pace->strain >= 3 * RETRYD_FAILURE_STRAIN;
}

/* A call has said unavailable, with no name. is_new: its record had no outage. */
void retryd_pace_slow_down(struct retryd_pace *pace, bool is_new, int64_t now_ms);

/* A call has had any other outcome. */
void retryd_pace_speed_up(struct retryd_pace *pace, int64_t now_ms);

#endif
