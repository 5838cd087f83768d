/* A failed record that arrives as itself, with its details in headers: the plain form, and the
 * dead letters of other frameworks. Both become a wrapper by the same rules. */
#ifndef WIRE_PLAIN_FORM_H
#define WIRE_PLAIN_FORM_H

#include "wire/wrapper.h"

#define NEVER_RETRY_HEADER "retryd-never-retry"
#define SCHEDULE_ID_HEADER "retryd-schedule-id"
#define CANCEL_HEADER "retryd-cancel"

/* What the headers say. */
struct forward {
    struct record origin; /* Its topic is the target. Only the coordinates are used. */
    struct slice group;
    struct slice error_type;
    struct slice error_message;
    const struct delays *delays; /* The policy to start; NULL to take none. */
    const char *request_id_header;
    /* Optional: the names to leave out, then NULL. One that ends in "*" is a prefix. */
    const char *const *dropped_headers;
    bool loses_state; /* retryd-state will not come back, so a retry would be repeated for ever. */
    bool keeps_timestamp; /* Its timestamp may be that of the record that failed. */
    bool never_retries, is_unavailable;
    struct slice dependency;
    int64_t patience_ms;
};

/* Fails on a header that is meant for retryd and would have no effect: one that it does not know,
 * one that is misspelt, or one of the plain form on a record that is not in that form. */
MUST_CHECK int forward_check_headers(const struct record *record, struct error *err);

/* The schedule id that the record cancels; absent if it is no cancel, or a faulty one. */
struct slice forward_cancelled_id(const struct record *record);

/* Starts a wrapper for `record` with no failure and no option taken. */
void forward_wrap(struct wrapper *wrapper, const struct record *record,
                  const struct forward *forward);

/* Starts a wrapper for the failure of `record`: on the next option of the policy in its
 * retryd-state, on the first of forward->delays, behind a gate, or with a dead_reason.
 * Returns 1 if it started the policy, 0 if not, and -1 if the state cannot be read. */
MUST_CHECK int forward_fail(struct wrapper *wrapper, const struct record *record,
                            const struct forward *forward, int64_t now_ms, struct error *err);

#endif
