/* What retryd asks of a consumer with a delivery, and the answer. clients/README.md has the
 * consumer's side. */
#ifndef WIRE_RECEIPT_H
#define WIRE_RECEIPT_H

#include "wire/wrapper.h"

#define RECEIPT_HEADER "retryd-receipt"
#define UNAVAILABLE_HEADER "retryd-unavailable"
#define DONE_HEADER "retryd-done"

enum { RECEIPT_TEXT_BYTES = 352 };

/* The token says all of it, so any owner of the partition understands an answer. */
struct receipt {
    int64_t gate_id, key_id; /* 0 for none. */
    int64_t offset, after;   /* Of an ordered record; `after` is -1 unless it is a follower. */

    /* In the answer. */
    bool is_unavailable;
    int64_t done; /* Or ABSENT. */
};

/* Both are the same on every instance, and positive. */
int64_t receipt_gate_id(struct slice group, struct slice dependency);
int64_t receipt_key_id(const struct wrapper *ordered);

/* The one for a delivery of this wrapper, through this gate if any. */
struct receipt receipt_for(const struct wrapper *wrapper, int64_t gate_id);

/* The header's value, which asks for the answer on this partition of a retry topic. */
void receipt_format(const struct receipt *receipt, const char *topic, int32_t partition,
                    char text[RECEIPT_TEXT_BYTES]);

/* Reads an answer: one by itself, or on a record that is forwarded in the plain form. Returns false
 * if the record has none that can be read. */
bool receipt_read(struct receipt *receipt, const struct record *record);

/* Whether the record is meant as an answer and nothing else. A redelivery that is forwarded without
 * a target is not, though it may be a tombstone. */
bool receipt_is_alone(const struct record *record);

#endif
