/* The records that a wrapper becomes: a redelivery, a dead letter or a replay. */
#ifndef WIRE_OUTGOING_H
#define WIRE_OUTGOING_H

#include "wire/wrapper.h"

enum {
    STATE_HEADER_MAX = 8191,
    OUTGOING_KEY_MAX = 16 * 1024, /* A longer key is in the wrapper only, so that it still fits. */
};

/* On a dead letter that retryd has copied forward: when it died, in epoch milliseconds. */
#define DIED_AT_HEADER "retryd-died-at"

/* Reusable space. `record` borrows from it and from the wrapper until either changes. */
struct outgoing {
    struct record record;
    GArray *headers;
    GString *bytes;
    GString *text;
    char attempt[12];
    char replays[12];
    char died_at[24];
    char check[320];
    char key_hash[20];
};

void outgoing_init(struct outgoing *out);
void outgoing_clear(struct outgoing *out);

/* The original, for its target, with the retryd-* headers. It must be sent with its timestamp,
 * now_ms, which retryd-check repeats. */
void outgoing_redelivery(struct outgoing *out, const struct wrapper *wrapper, int64_t now_ms);

/* Borrows the value. */
void outgoing_add_header(struct outgoing *out, const char *name, struct slice text);

/* The wrapper, for a retry topic. An ordered one's key takes it to the others of its key. */
void outgoing_waiting(struct outgoing *out, const struct wrapper *wrapper, const char *topic);

/* The wrapper, which has its dead_reason, with readable headers. */
void outgoing_dead_letter(struct outgoing *out, const struct wrapper *wrapper, const char *topic);

/* The same for one that is copied forward, with the bytes that it has and its time of death. */
void outgoing_dead_copy(struct outgoing *out, const struct wrapper *wrapper, struct slice bytes,
                        const char *topic, int64_t died_ms);

/* What goes on a retry topic to replay a dead letter, optionally to another target. Changes the
 * wrapper. What was MALFORMED goes back as it stands, unless it has been given a target, and fails
 * if it names none. What was scheduled and REFUSED waits for its time. */
MUST_CHECK int outgoing_replay(struct outgoing *out, struct wrapper *wrapper,
                               const char *retry_topic, const char *target, int64_t now_ms,
                               struct error *err);

/* Marks a wrapper as a dead letter by retryd's own decision, with the cause as its last failure.
 * One with attempt 0 is left with no delay: set what remains of its wait, if anything does. */
void wrapper_condemn(struct wrapper *wrapper, enum dead_reason reason, const char *cause,
                     int64_t now_ms);

/* Leaves of an ordered record only its place, which the consumer finishes without a call. */
void wrapper_make_marker(struct wrapper *wrapper);

/* Whether resolving this dead letter would leave its key blocked. `replayed_to` is absent for a
 * discard. */
bool outgoing_needs_marker(const struct wrapper *letter, struct slice replayed_to);

/* Starts a wrapper that holds `record` whole, as a MALFORMED dead letter. */
void wrapper_init_malformed(struct wrapper *wrapper, const struct record *record, const char *cause,
                            int64_t now_ms);

/* Replaces the contents of `out` with "TYPE: MESSAGE" of the last failure. */
void wrapper_last_error(const struct wrapper *wrapper, GString *out);

#endif
